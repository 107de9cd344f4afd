package engine

import (
	"runtime"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/record"
)

// stallTickLimit bounds the ticks that one stall delivers. The periodic tasks are then
// descheduled too for the rest of the stall, as they could be on a loaded machine.
const stallTickLimit = 2000

// clock is the simulated time of a run. It advances only when no task is runnable.
type clock struct {
	start, now time.Time
	tickCount  int   // It counts the advances of the clock.
	pointCount int   // It counts the scheduling points since the run last settled or the clock advanced.
	stallWait  *Wait // It is nil unless a task is stalled.
	// pollingIsFutile means that no timer is left to end the polling of a task.
	pollingIsFutile bool
}

// A tickRequest is what a settling task has asked of the clock.
type tickRequest struct {
	wait   *Wait // It is nil if the task only waits for the others to settle, or has had its result.
	limit  time.Time
	result TickResult
}

// Settle lets the other tasks run until each has ended, blocked or been paused. The clock
// does not advance, unless a task was stalled.
func (r *Run) Settle() { r.settle(nil, time.Time{}) }

// MayHaveTimers reports whether a timer is pending, or the backend cannot tell.
func (r *Run) MayHaveTimers() bool {
	r.backend.Enter()
	defer r.backend.Leave()
	return r.mayHaveTimers()
}

func (r *Run) mayHaveTimers() bool { return r.runtime == nil || r.runtime.HasTimers() }

// settle makes a tick of the wait, if that is not nil, and settles. It does not return if
// the run fails meanwhile, except to a cleanup.
func (r *Run) settle(wait *Wait, limit time.Time) TickResult {
	c := r.Root().BeginTaskCall("")
	defer c.End()
	t := c.task
	if a := &r.atomic; a.depth > 0 {
		r.Abort(record.Failure{Kind: record.Misuse, Name: a.description, Message: a.description + " must not take steps or wait for other tasks"})
	}
	r.backend.Claim(t)
	if !r.isDecided() || t == r.teardown.cleanupTask {
		r.tasks.setState(t, Settling)
		t.request = tickRequest{wait: wait, limit: limit, result: Exhausted}
		r.backend.Suspend(t)
	}
	if r.isDecided() && t != r.teardown.cleanupTask {
		runtime.Goexit()
	}
	c.Fence()
	t.settleCount++
	return t.request.result
}

// passTime is what the controller does when no task is runnable. It reports whether the run continues.
func (r *Run) passTime() bool {
	switch settling := r.tasks.settling; {
	case r.atomic.depth > 0 && !r.isDecided():
		r.handleBlockedSection()
	case len(r.tasks.stalled) > 0:
		r.passStall()
	case len(settling) > 0 && r.atomic.depth == 0:
		request := &settling[len(settling)-1].request
		request.result = request.wait.advance(request.limit)
		request.wait = nil
	default:
		return r.awaitTasks()
	}
	return true
}

// passStall advances the clock toward the end of the first stall.
func (r *Run) passStall() {
	c := &r.clock
	if c.stallWait == nil {
		c.stallWait = r.newWait(WaitLimits{IdleTicks: stallTickLimit, Ticks: stallTickLimit, skipIsRealistic: true})
	}
	first, result := slices.MinFunc(r.tasks.stalled, func(a, b *Task) int { return a.deadline.Compare(b.deadline) }), ReachedLimit
	if first.deadline.After(c.now) {
		if result = c.stallWait.advance(first.deadline); result == TaskWoke {
			r.backend.Collect()
		}
	}
	if first.state == Stalled && (!first.deadline.After(c.now) || result == Exhausted) {
		r.tasks.setState(first, Ready)
		c.stallWait = nil
	}
}

// advanceClock lets time pass until a task wakes or the clock reaches limit, which may be
// zero, and records the new time. Unless skipTo is zero, the clock jumps there first.
func (r *Run) advanceClock(limit, skipTo time.Time) (woke bool) {
	c := &r.clock
	before := c.now
	woke = r.failOnOldLockCycle() || !skipTo.IsZero() && r.runtime.JumpClock(skipTo) || r.backend.AdvanceClock(limit)
	if !woke && limit.IsZero() {
		c.now = before // The time for which the backend went on waiting is no part of the run.
		// A task that still polls now runs until it ends or exceeds the limit on scheduling points.
		c.pollingIsFutile = r.tasks.wakePollers()
		return c.pollingIsFutile
	}
	c.now, c.pointCount, c.pollingIsFutile = time.Now(), 0, false
	c.tickCount++
	r.tasks.pollersAreDue = true
	r.log.digest = r.log.digest.Add(uint64(c.now.UnixNano()))
	return woke
}
