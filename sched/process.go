package sched

import "context"

// A Process is a named group of tasks that stop or crash together. It lives
// once: a restart is a new Process of the same name.
type Process struct {
	run      *Run
	name     string
	index    int // in Run.processes
	ctx      context.Context
	cancel   context.CancelFunc
	stopping bool
	dead     bool
	onCrash  []func()
	unbound  string // a fake that its tasks have called through a handle of the root process
}

// NewProcess returns a process with no tasks.
func (r *Run) NewProcess(name string) *Process {
	r.machine.enter()
	defer r.machine.leave()
	return r.newProcess(name)
}

func (r *Run) newProcess(name string) *Process {
	p := &Process{run: r, name: name, index: len(r.processes), stopping: r.cleaner != nil}
	r.processes = append(r.processes, p)
	return p
}

// Name returns the name of the process.
func (p *Process) Name() string { return p.name }

// Run returns the run that the process is part of.
func (p *Process) Run() *Run { return p.run }

// Alive reports whether the process has not crashed.
func (p *Process) Alive() bool {
	p.run.machine.enter()
	defer p.run.machine.leave()
	return !p.dead
}

// Context returns a context that is cancelled when the process is stopped or
// crashes, or the run ends.
func (p *Process) Context() context.Context {
	p.run.machine.enter()
	defer p.run.machine.leave()
	if p.ctx == nil {
		p.ctx, p.cancel = context.WithCancel(context.Background())
		if p.stopping {
			p.cancel()
		}
	}
	return p.ctx
}

// Go starts a task of the process. The caller keeps running.
func (p *Process) Go(name string, f func()) *Task {
	c := p.begin("")
	defer c.End()
	p.run.machine.claim(c.task)
	c.fence()
	return p.run.spawn(p, name, f)
}

// Do calls f as a part of the process, so that the goroutines which f starts
// belong to it.
func (p *Process) Do(f func()) {
	c := p.begin("")
	c.End()
	defer c.task.moveTo(c.task.moveTo(p))
	f()
}

// moveTo puts the calling task in process p, and returns the one it was in.
func (t *Task) moveTo(p *Process) *Process {
	t.run.machine.enter()
	defer t.run.machine.leave()
	p, t.process = t.process, p
	t.run.machine.rehome(t)
	return p
}

// OnCrash has f called when the process crashes, as if inside a call. A fake
// uses it to roll back transactions and to drop connections.
func (p *Process) OnCrash(f func()) {
	p.run.machine.enter()
	defer p.run.machine.leave()
	p.onCrash = append(p.onCrash, f)
}

// Stop asks the process to end gracefully: it cancels its context and resumes
// its paused tasks. They can go on using fakes.
func (p *Process) Stop() {
	r := p.run
	r.machine.enter()
	defer r.machine.leave()
	p.stop()
	for _, t := range r.Paused(nil) {
		if t.process == p {
			t.Resume()
		}
	}
}

func (p *Process) stop() {
	p.stopping = true
	if p.cancel != nil {
		p.cancel()
	}
}

// Crash ends the process where it stands. Nothing that its tasks do from now on
// reaches a fake. Under full control they are destroyed. At the plain level each
// is unwound, with its defers, at its next point. If the caller is one of them,
// Crash does not return.
func (p *Process) Crash() {
	r := p.run
	c := r.root.begin("")
	defer c.End()
	r.machine.claim(c.task)
	if p == r.root {
		panic("settle: the root process cannot crash; put the code in a process of its own")
	}
	if p.dead {
		return
	}
	p.dead, r.crashed = true, true
	for _, t := range r.living(func(t *Task) bool { return t.process == p && t != c.task }) {
		r.kill(t)
	}
	// What the cancellation starts, as context.AfterFunc does, is born dead.
	home := c.task.moveTo(p)
	p.stop()
	c.task.moveTo(home)
	r.machine.finishCrash(p)
	for _, f := range p.onCrash {
		f()
	}
	c.fence()
}

func (r *Run) kill(t *Task) {
	if t.dead {
		return
	}
	t.dead = true
	r.machine.kill(t)
}
