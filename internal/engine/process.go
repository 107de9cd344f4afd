package engine

import (
	"context"
	"slices"
)

// A Process is one incarnation of a named group of tasks that stop or crash together. A
// restart makes a new Process of the same name.
type Process struct {
	run      *Run
	name     string
	index    int
	ctx      context.Context
	cancel   context.CancelFunc
	stopping bool
	dead     bool
	onCrash  []func()
	// unboundFake names a fake that the process's tasks have called through a handle of the root process.
	unboundFake string
}

// NewProcess returns a process with no tasks.
func (r *Run) NewProcess(name string) *Process {
	r.backend.Enter()
	defer r.backend.Leave()
	return r.addProcess(name)
}

func (r *Run) addProcess(name string) *Process {
	p := &Process{run: r, name: name, index: len(r.processes), stopping: r.teardown.cleanupTask != nil}
	r.processes = append(r.processes, p)
	return p
}

func (r *Run) hasCrashed() bool {
	return slices.ContainsFunc(r.processes, func(p *Process) bool { return p.dead })
}

// Name returns the name of the process.
func (p *Process) Name() string { return p.name }

// Index returns the number of the process in its run, in order of creation, from 0.
func (p *Process) Index() int { return p.index }

// Run returns the run that the process is part of.
func (p *Process) Run() *Run { return p.run }

// IsAlive reports whether the process has not crashed.
func (p *Process) IsAlive() bool {
	p.run.backend.Enter()
	defer p.run.backend.Leave()
	return !p.dead
}

// Context returns a context that is cancelled when the process is stopped or crashes, or the run ends.
func (p *Process) Context() context.Context {
	p.run.backend.Enter()
	defer p.run.backend.Leave()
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
	c := p.BeginTaskCall("")
	defer c.End()
	p.run.backend.Claim(c.task)
	c.Fence()
	return p.run.spawn(p, name, f)
}

// Do calls f as a part of the process, so that the goroutines which f starts belong to it.
func (p *Process) Do(f func()) {
	c := p.BeginTaskCall("")
	c.End()
	defer c.task.moveTo(c.task.moveTo(p))
	f()
}

// moveTo puts the calling task in process p, and returns the one that it was in.
func (t *Task) moveTo(p *Process) (previous *Process) {
	r := p.run
	r.backend.Enter()
	defer r.backend.Leave()
	previous, t.process = t.process, p
	if r.runtime != nil {
		r.runtime.SetProcess(t)
	}
	return previous
}

// OnCrash has f called when the process crashes, as if inside a call.
func (p *Process) OnCrash(f func()) {
	p.run.backend.Enter()
	defer p.run.backend.Leave()
	p.onCrash = append(p.onCrash, f)
}

// Stop asks the process to end gracefully: it cancels the context and resumes the paused
// tasks of the process. They can go on using fakes.
func (p *Process) Stop() {
	r := p.run
	r.backend.Enter()
	defer r.backend.Leave()
	p.cancelContext()
	for _, t := range r.AppendPaused(nil) {
		if t.process == p {
			t.Resume()
		}
	}
}

func (p *Process) cancelContext() {
	p.stopping = true
	if p.cancel != nil {
		p.cancel()
	}
}

// Crash ends the process. Nothing that its tasks do from now on reaches a fake, and none
// of their deferred functions runs. If the caller is one of them, Crash does not return.
func (p *Process) Crash() {
	r := p.run
	c := r.Root().BeginTaskCall("")
	defer c.End()
	r.backend.Claim(c.task)
	if p == r.Root() {
		panic("settle: the root process cannot crash; put the code in a process of its own")
	}
	if p.dead {
		return
	}
	p.dead = true
	r.killTasks(func(t *Task) bool { return t.process == p && t != c.task })
	// A goroutine that the cancellation starts, as context.AfterFunc does, must belong to the dead process.
	previous := c.task.moveTo(p)
	p.cancelContext()
	c.task.moveTo(previous)
	if r.runtime != nil {
		r.runtime.FinishCrash(p)
	}
	for _, f := range p.onCrash {
		f()
	}
	c.Fence()
}

func (r *Run) killTasks(shouldKill func(*Task) bool) {
	for _, t := range r.tasks.selectLive(shouldKill) {
		if !t.dead {
			t.dead = true
			r.backend.Kill(t)
		}
	}
}
