package sim

import (
	"fmt"
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/record"
)

// idleTickLimit is the number of ticks in a row without progress after which the system counts
// as idle. A run with a reduced budget then skips ticks, and workers no longer run at each.
const idleTickLimit = 64

// A goal does the work that is possible at the present instant. It then says whether it has
// been reached, and otherwise how far the clock may advance. A zero limit is none.
type goal func() (limit time.Time, reached bool)

// A waitResult says why runUntil returned.
type waitResult uint8

const (
	goalReached waitResult = iota
	truncated              // The wait has used up its ticks.
	blocked                // The goal set no limit, and no task will ever wake.
)

// runUntil is the one loop through which the scenario layer passes simulated time. It checks the
// invariants at each instant at which a task wakes, except during the cleanups.
func (s *Sim) runUntil(wait *engine.Wait, g goal) waitResult {
	for { // The wait bounds the ticks, and each goal's limits reach a fixed instant in doubling strides.
		limit, reached := g()
		if reached {
			return goalReached
		}
		switch wait.Tick(limit) {
		case engine.TaskWoke:
			if s.stage != finished {
				s.checkInvariants()
			}
		case engine.NoTimers:
			return blocked
		case engine.Exhausted:
			return truncated
		}
	}
}

// newDrainWait begins a wait that sim.DrainLimit bounds.
func (s *Sim) newDrainWait() *engine.Wait {
	return s.run.NewWait(engine.WaitLimits{IdleTicks: idleTickLimit, Ticks: s.settings.drainLimit, Option: "DrainLimit", ExactTicks: engine.ExactTickLimit})
}

// newRetryWait is newDrainWait for a check that fails. It mostly lasts until the horizon, so it never gets every tick.
func (s *Sim) newRetryWait() *engine.Wait {
	limit := s.settings.drainLimit
	return s.run.NewWait(engine.WaitLimits{IdleTicks: idleTickLimit, Ticks: limit, Option: "DrainLimit", ExactTicks: 10 * limit})
}

// earliest returns the earlier of two instants, where zero is none.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// minIdlePeriod is the simulated time without progress that precedes rest. It lets a retry
// loop run, whose timer is periodic, and gives a worker a later instant to look at.
const minIdlePeriod = time.Minute

// quiescence decides when the timers of a wait allow rest.
type quiescence struct {
	wait       *engine.Wait
	idlePeriod time.Duration
	// awaitsTimers means that the pending timers must fire too, as [engine.Wait.ScanTimers] says.
	awaitsTimers bool
	nextScan     time.Time
}

func (s *Sim) newQuiescence(wait *engine.Wait, awaitsTimers bool) quiescence {
	q := quiescence{wait: wait, idlePeriod: s.settings.getRest(), awaitsTimers: awaitsTimers && s.settings.rest == 0}
	if q.awaitsTimers {
		wait.ScanTimers() // A timer that is armed again from here on is periodic.
	}
	return q
}

// getDeadline returns the instant before which the system is not at rest. A scan visits
// every timer, so it is repeated only at doubling intervals.
func (q *quiescence) getDeadline() time.Time {
	idleSince, _ := q.wait.GetIdleness()
	now, idleEnd := time.Now(), idleSince.Add(q.idlePeriod)
	if !q.awaitsTimers || idleEnd.After(now) {
		return idleEnd
	}
	if !q.nextScan.After(now) {
		if last := q.wait.ScanTimers(); last.After(now) {
			q.nextScan = earliest(last, engine.NextStride(q.wait.Start()))
		}
	}
	if q.nextScan.After(idleEnd) {
		return q.nextScan
	}
	return idleEnd
}

// WaitUntilIdle lets the tasks that outlast the scenario finish their work: it passes time
// as a drain does, but runs no worker and no check. A fake calls it in a cleanup, before it
// closes what those tasks may still use.
func (s *Sim) WaitUntilIdle() {
	if s.run.HasFailed() || !s.run.MayHaveTimers() {
		return
	}
	q := s.newQuiescence(s.newDrainWait(), true)
	s.runUntil(q.wait, func() (time.Time, bool) {
		deadline := q.getDeadline()
		if !s.run.Capabilities().ControlsRuntime && s.run.HasOtherTasks() { // Their timers cannot be seen.
			deadline = q.wait.Start().Add(engine.Horizon)
		}
		return deadline, !deadline.After(time.Now()) || s.run.HasFailed()
	})
}

// busyConsumerTimeout is how long DrainBacklog waits for a consumer to take another item.
const busyConsumerTimeout = time.Hour

// DrainBacklog is a drain of one fake. Without faults, it calls deliver until that returns
// false, and passes time while the backlog has work that a consumer may yet take. If that
// exceeds [DrainLimit], the run fails with the hint.
func (s *Sim) DrainBacklog(deliver func() bool, getBacklog func() Backlog, hint string) {
	defer s.run.SetMode(s.run.SetMode(0))
	s.Settle()
	wait, workLeft := s.newDrainWait(), s.getWorkLimit(getBacklog().Items)
	s.runUntil(wait, func() (time.Time, bool) {
		for ; deliver(); workLeft-- {
			if wait.MarkProgress(); workLeft == 0 {
				b := getBacklog()
				s.run.Abort(record.Failure{Kind: record.Limit, Name: "drain " + b.Name, Message: fmt.Sprintf(
					"%s does not drain within DrainLimit=%d deliveries: backlog=%d. %s", b.Name, s.settings.drainLimit, b.Items, hint)})
			}
		}
		b := getBacklog()
		if !b.Next.IsZero() {
			return b.Next, false
		}
		idleSince, _ := wait.GetIdleness()
		return idleSince.Add(busyConsumerTimeout), b.Items == 0 || time.Since(idleSince) >= busyConsumerTimeout
	})
}
