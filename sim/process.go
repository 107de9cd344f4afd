package sim

import (
	"context"
	"slices"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/sched"
)

// A Process is one incarnation of a named part of the system. A restart makes a new
// Process, and only what is in the fakes survives. Bind fakes to it with their For methods,
// so that a crash disconnects them.
type Process struct {
	sim      *Sim
	tasks    *engine.Process
	booting  bool
	stopping bool
	crashed  bool
	onStop   []func()
}

// A processSpec is what all incarnations of one named process share.
type processSpec struct {
	name              string
	boot              func(*Process)
	mayCrash, mayStop bool
	current           *Process
}

// A ProcessOption says what the search may do to a process.
type ProcessOption func(*processSpec)

// MayCrash lets the search crash the process, wherever its tasks are, and restart it.
func MayCrash() ProcessOption { return func(p *processSpec) { p.mayCrash = true } }

// MayStop lets the search stop the process gracefully, wherever its tasks are, and restart
// it once they have ended.
func MayStop() ProcessOption { return func(p *processSpec) { p.mayStop = true } }

// Process declares a process and calls boot, which builds its production code. Every
// restart calls boot again. It must return: start anything that keeps running with
// [Process.Loop] or [Process.Go].
func (s *Sim) Process(name string, boot func(*Process), options ...ProcessOption) {
	spec := &processSpec{name: name, boot: boot}
	for _, option := range options {
		option(spec)
	}
	switch {
	case name == "" || boot == nil:
		s.Misusef("a process needs a name and a function")
	case name == s.root.Name():
		s.Misusef("%q is the name of the root process; give this one another", name)
	case slices.ContainsFunc(s.declared.processes, func(other *processSpec) bool { return other.name == name }):
		s.Misusef("the process %q is declared twice", name)
	}
	s.declared.processes = append(s.declared.processes, spec)
	s.declareAwaitsStop()
	s.addProcessActions(spec)
	p := s.newIncarnation(spec)
	p.tasks.Do(func() { p.runBoot(boot) })
}

func (s *Sim) addProcessActions(spec *processSpec) {
	// To end a process matters most while one of its tasks is in the middle of an operation.
	scaleWeight := func() float64 {
		if slices.ContainsFunc(s.steps.paused, func(t *engine.Task) bool { return t.Process() == spec.current.tasks }) {
			return 10
		}
		return 1
	}
	if spec.mayCrash {
		s.addAction(&action{
			Name: history.Crash, Target: spec.name, Weight: 0.1, scaleWeight: scaleWeight,
			Ready: func() bool { return !spec.current.crashed },
			Do:    func(*Step) { spec.current.crash() },
		})
	}
	if spec.mayStop {
		s.addAction(&action{
			Name: history.Stop, Target: spec.name, Weight: 0.1, scaleWeight: scaleWeight,
			Ready: func() bool { return spec.current.Up() },
			Do:    func(*Step) { spec.current.stop() },
		})
	}
	if spec.mayCrash || spec.mayStop {
		s.declared.needsSteps = true
		s.addAction(&action{
			Name: history.Restart, Target: spec.name, Weight: 0.5,
			Ready: func() bool { return spec.current.isDown() },
			Do:    func(*Step) { s.restart(spec) },
		})
	}
}

// ProcessNamed returns the latest incarnation of a process; the root process is "test". It
// is a misuse if none has been declared by that name.
func (s *Sim) ProcessNamed(name string) *Process {
	defer s.lock().End()
	if name == s.root.Name() {
		return s.root
	}
	return s.getProcessSpec(name).current
}

func (s *Sim) getProcessSpec(name string) *processSpec {
	for _, spec := range s.declared.processes {
		if spec.name == name {
			return spec
		}
	}
	s.Misusef("there is no process %q", name)
	return nil
}

func (s *Sim) newIncarnation(spec *processSpec) *Process {
	spec.current = &Process{sim: s, tasks: s.run.NewProcess(spec.name), booting: true}
	return spec.current
}

func (s *Sim) restart(spec *processSpec) {
	spec.current.crash() // The unmanaged goroutines of a process that has stopped end with it.
	p := s.newIncarnation(spec)
	p.startJob("start "+spec.name, func() { p.runBoot(spec.boot) })
}

func (p *Process) runBoot(boot func(*Process)) {
	boot(p)
	defer p.sim.lock().End()
	p.booting = false
}

func (p *Process) crash() {
	p.crashed = true
	p.tasks.Crash()
}

func (p *Process) stop() {
	p.stopping = true
	p.tasks.Stop()
	if len(p.onStop) > 0 {
		p.startJob("stop "+p.Name(), p.shutDown)
	}
}

func (p *Process) shutDown() {
	for len(p.onStop) > 0 {
		f := p.onStop[len(p.onStop)-1]
		p.onStop = p.onStop[:len(p.onStop)-1]
		f()
	}
}

// isDown reports whether the process has crashed, or has stopped and the tasks that Settle started in it have ended.
func (p *Process) isDown() bool {
	return p.crashed || p.stopping && !slices.ContainsFunc(p.sim.run.ListTasks(), func(t *engine.Task) bool {
		return t.Process() == p.tasks && !t.IsUnmanaged()
	})
}

// Name returns the name of the process.
func (p *Process) Name() string { return p.tasks.Name() }

// Sim returns the run that the process is part of.
func (p *Process) Sim() *Sim { return p.sim }

// Sched returns the process as the scheduler sees it. A fake makes its calls on that.
func (p *Process) Sched() *sched.Process { return (*sched.Process)(p.tasks) }

// Up reports whether the process has booted, and has not been stopped or crashed.
func (p *Process) Up() bool {
	defer p.sim.lock().End()
	return !p.booting && p.Running()
}

// Running is Up, or still booting. What a process has begun to listen on reaches it then.
func (p *Process) Running() bool { return !p.stopping && !p.crashed }

// Context returns a context that is cancelled when the process is stopped or crashes, or the run ends.
func (p *Process) Context() context.Context { return p.tasks.Context() }

// Go starts a task of the process, which may run for as long as the process does.
func (p *Process) Go(name string, f func()) { p.tasks.Go(name, f) }

// Job starts a task of the process that has to end before the system is at rest, such as
// the handler of one message.
func (p *Process) Job(name string, f func()) *sched.Task { return (*sched.Task)(p.startJob(name, f)) }

func (p *Process) startJob(name string, f func()) *engine.Task {
	t := p.tasks.Go(name, f)
	defer p.sim.lock().End()
	p.sim.work.jobs = append(p.sim.work.jobs, t)
	return t
}

// OnStop has f called when the process is stopped gracefully, or at the end of the run,
// after its context is cancelled. Use it for a Close or a Shutdown. A crash skips it. The
// last function added is called first.
func (p *Process) OnStop(f func()) {
	if len(p.onStop) == 0 {
		p.sim.Cleanup(func() {
			if !p.crashed {
				p.tasks.Do(p.shutDown)
			}
		})
	}
	p.onStop = append(p.onStop, f)
}
