package engine

import (
	"context"
	"time"
)

// A Signal wakes the calls that wait on it. The zero value is ready to use.
type Signal struct {
	// ForWork says that to wait on it is to wait for input, as a receive from an empty
	// queue does. A worker that waits so does not keep a drain from ending.
	ForWork bool

	waiters []*Task
}

// fakeWait is the part of a task that says how a fake holds it.
type fakeWait struct {
	inWait bool          // It is in [Call.Wait].
	signal *Signal       // It waits on this, if that is not nil.
	wakeup chan struct{} // A value here ends its wait.
	// guardDone releases the task from its scheduling point when it is closed. See [Process.CallGuarded].
	guardDone       <-chan struct{}
	crashErrorCount int
}

// WaiterCount returns the number of calls that wait on s.
func (s *Signal) WaiterCount() int { return len(s.waiters) }

// Wake ends the wait of every call that waits on s.
func (s *Signal) Wake() {
	for _, t := range s.waiters {
		t.signal = nil
		t.InterruptWait()
	}
	s.waiters = s.waiters[:0]
}

// InterruptWait ends the task's [Call.Wait], if it is in one.
func (t *Task) InterruptWait() {
	if t.inWait && len(t.wakeup) == 0 {
		t.wakeup <- struct{}{}
	}
}

// GuardDone returns the channel whose closing must release the task from its scheduling point, or nil.
func (t *Task) GuardDone() <-chan struct{} { return t.guardDone }

// Wait lets other tasks run until s is woken, the deadline passes or ctx ends, and
// returns the error of ctx. The signal may be nil and the deadline zero.
func (c Call) Wait(ctx context.Context, s *Signal, deadline time.Time) error {
	r, t := c.process.run, c.task
	if err := c.getWaitError(ctx); err != nil {
		return err
	}
	if t.wakeup == nil {
		t.wakeup = make(chan struct{}, 1)
	}
	if s != nil {
		s.waiters = append(s.waiters, t)
	}
	var expired <-chan time.Time
	if !deadline.IsZero() {
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		expired = timer.C
	}
	t.inWait, t.deadline, t.signal = true, deadline, s
	done, guardDone := r.getDone(ctx), c.getGuardDone()
	t.guardDone = guardDone
	r.backend.Block(t, func() {
		select {
		case <-t.wakeup:
		case <-expired:
		case <-done:
		case <-guardDone:
		}
	})
	t.guardDone = nil
	t.endWait()
	c.Fence()
	return c.getWaitError(ctx)
}

// getWaitError fails the waits of a discarded run, so that their callers unlock what they hold.
func (c Call) getWaitError(ctx context.Context) error {
	if c.process.run.outcome.Discarded {
		return context.Canceled
	}
	if err := c.getGuardError(); err != nil {
		return err
	}
	return ctx.Err()
}

func (t *Task) endWait() {
	if !t.inWait {
		return
	}
	if s := t.signal; s != nil {
		s.waiters = removeTask(s.waiters, t)
	}
	t.inWait, t.deadline, t.signal = false, time.Time{}, nil
	if len(t.wakeup) > 0 {
		<-t.wakeup
	}
}
