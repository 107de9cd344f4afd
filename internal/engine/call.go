package engine

import (
	"context"
	"errors"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// ErrCrashed is the error of a guarded call whose process has crashed.
var ErrCrashed = errors.New("settle: the process has crashed")

// maxCrashErrors bounds how often a crashed task is given ErrCrashed before it is ended inside a guarded call.
const maxCrashErrors = 1000

// A Call is one operation on a fake. Package sched documents what it means to the fake.
type Call struct {
	process *Process
	task    *Task // It is nil if a goroutine that is not a task began the call without a scheduling point.
	fake    string
	// guard is set if a library holds a mutex across the call, which it needs when guard ends.
	guard context.Context
}

// Call offers the scheduling point op, and then begins a call on behalf of the process.
func (p *Process) Call(op record.Op) Call {
	c := p.BeginTaskCall(op.On)
	c.OfferPoint(op.Name)
	return c
}

// CallGuarded is Call for a caller that holds a mutex, which another goroutine needs when guard ends.
func (p *Process) CallGuarded(guard context.Context, op record.Op) (Call, error) {
	c := p.enterAsTask(op.On)
	c.guard = guard
	c.Fence()
	if err := c.getGuardError(); err != nil {
		return c, err
	}
	c.OfferPoint(op.Name)
	return c, c.getGuardError()
}

// BeginCall begins a call without offering a scheduling point.
func (p *Process) BeginCall(fake string) Call {
	c := Call{process: p, task: p.run.backend.Enter(), fake: fake}
	c.Fence()
	return c
}

// BeginGuardedCall is BeginCall for a caller that holds a library's mutex.
func (p *Process) BeginGuardedCall(fake string) Call {
	c := Call{process: p, task: p.run.backend.Enter(), fake: fake, guard: context.Background()}
	c.Fence()
	return c
}

// BeginTaskCall is BeginCall for a caller that has to be a task.
func (p *Process) BeginTaskCall(fake string) Call {
	c := p.enterAsTask(fake)
	c.Fence()
	return c
}

func (p *Process) enterAsTask(fake string) Call {
	r := p.run
	c := Call{process: p, task: r.backend.Enter(), fake: fake}
	if r.teardown.over && !r.teardown.abandoned {
		r.backend.Leave()
		panic("settle: a fake was used after its run ended; make each fake inside the function given to sim.Check")
	}
	if c.task == nil {
		c.task = r.backend.Adopt(p)
	}
	return c
}

// ExternalCallerMessage is the value with which [Backend.Adopt] panics if the caller is outside the bubble.
const ExternalCallerMessage = "settle: a fake was called by a goroutine that was started outside sim.Check"

// End ends the call.
func (c Call) End() { c.process.run.backend.Leave() }

// Task returns the task that makes the call, or nil.
func (c Call) Task() *Task { return c.task }

// Run returns the run that the call is part of.
func (c Call) Run() *Run { return c.process.run }

// Fence ends the caller, and does not return, if the caller or the process that it acts
// for has crashed. A check may read through the handles of a crashed process.
func (c Call) Fence() {
	r, t := c.process.run, c.task
	crashed := t != nil && t.process.dead || c.process.dead && r.atomic.depth == 0 && !r.teardown.over
	if !crashed && !r.teardown.abandoned && (t == nil || !t.dead) {
		return
	}
	if c.guard != nil && t != nil && !r.engine.capabilities.DestroysTasks && !r.teardown.abandoned && t.crashErrorCount < maxCrashErrors {
		// Only the library can release its mutex, so the task continues to its next unguarded call.
		t.dead = true
		t.crashErrorCount++
		return
	}
	r.backend.KillCaller(t, crashed || t != nil && t.crashErrorCount > 0)
}

// OfferPoint offers a scheduling point. Other tasks may use the fake meanwhile.
func (c Call) OfferPoint(name string) {
	r, t := c.process.run, c.task
	if c.process.index == 0 {
		t.process.unboundFake = c.fake
	}
	at := &t.candidate
	t.syncOp, at.Op, at.Object, at.Private, at.Site = fakeOp, record.Op{On: c.fake, Name: name}, nil, false, 0
	if r.log.tracing {
		t.stack = site.Capture()
	}
	t.guardDone = c.getGuardDone()
	r.backend.Suspend(t)
	t.guardDone = nil
	c.Fence()
}

func (c Call) getGuardError() error {
	switch {
	case c.guard == nil:
		return nil
	case c.task.dead:
		return ErrCrashed
	}
	return c.guard.Err()
}

func (c Call) getGuardDone() <-chan struct{} {
	if c.guard == nil {
		return nil
	}
	return c.process.run.getDone(c.guard)
}

// getDone returns ctx.Done(), or nil for the test's own context, whose channel is external to the bubble.
func (r *Run) getDone(ctx context.Context) <-chan struct{} {
	if done := ctx.Done(); done != r.engine.testDone {
		return done
	}
	return nil
}
