package engine

import (
	"fmt"
	"math/bits"
	"time"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// Horizon is how far a wait looks into the future for something other than ticks.
const Horizon = 48 * time.Hour

// ExactTickLimit is the usual value of [WaitLimits.ExactTicks]. A day under a ticker of 10 ms is within it.
const ExactTickLimit = 10_000_000

// maxExtraTicks bounds the wakeups of a wait beyond its limit. Only timers that are not periodic cause those.
const maxExtraTicks = 10_000_000

// A Wait is one stretch of simulated time that the run spends waiting, such as a drain or
// an advance. It delivers each timer wakeup, which is called a tick, until it reaches a
// limit. From then on it skips the ticks of periodic timers in doubling strides, as if
// their goroutines had been descheduled, and that makes the outcome provisional.
//
// A timer is periodic if it was armed after the wait had seen another timer with the same
// call stack and a similar duration.
type Wait struct {
	run    *Run
	limits WaitLimits
	start  time.Time

	tickCount     int
	idleTickCount int // It counts the ticks since lastProgress.
	lastProgress  time.Time
	progressCount int // It is the run's count as of lastProgress.

	firstSeen map[timerKey]time.Time
	// firstSkip is nil until the wait has skipped a tick.
	firstSkip *skip
}

// WaitLimits say when a [Wait] begins to skip ticks.
type WaitLimits struct {
	// IdleTicks bounds the ticks in a row without progress, under a budget smaller than the full one.
	IdleTicks int
	// Ticks bounds all ticks. Option names the option of package sim that sets it, if there is one.
	Ticks  int
	Option string
	// ExactTicks replaces Ticks under [record.ExactBudget], if it is greater.
	ExactTicks int
	// skipIsRealistic means that a skip is a behaviour of the program, and does not make the outcome provisional.
	skipIsRealistic bool
}

type timerKey struct {
	callPath      uint64
	durationClass int
}

// A skip records the state of a run before a wait first skipped a tick.
type skip struct {
	at             time.Time
	tickCount      int // It is that of the wait.
	clockTickCount int
	wasProvisional bool
}

// A TickResult says how a call of [Wait.Tick] ended.
type TickResult uint8

// The results of a tick.
const (
	TaskWoke     TickResult = iota // A task woke, and the run has settled again.
	ReachedLimit                   // The clock is at the limit, and no task woke.
	NoTimers                       // There is no limit, and no task will ever wake by itself.
	Exhausted                      // The wait has used up its ticks, and the clock has not moved.
)

// NewWait begins a wait.
func (r *Run) NewWait(limits WaitLimits) *Wait {
	r.backend.Enter()
	defer r.backend.Leave()
	r.writes.resetHeartbeats(r.clock.tickCount)
	return r.newWait(limits)
}

func (r *Run) newWait(limits WaitLimits) *Wait {
	if r.config.Budget == record.ExactBudget {
		limits.Ticks = max(limits.Ticks, limits.ExactTicks)
	}
	if r.config.Budget <= record.FullBudget {
		limits.IdleTicks = limits.Ticks
	}
	return &Wait{run: r, limits: limits, start: r.clock.now, lastProgress: r.clock.now, progressCount: r.writes.progressCount}
}

// NewTaskWait begins a wait for tasks to end.
func (r *Run) NewTaskWait() *Wait { return r.NewWait(r.getTaskWaitLimits()) }

// getTaskWaitLimits allows many idle ticks, since a task that only sleeps and computes makes no progress that the run can see.
func (r *Run) getTaskWaitLimits() WaitLimits {
	return WaitLimits{IdleTicks: DefaultTickLimit / 50, Ticks: r.limits.Ticks, Option: "TickLimit", ExactTicks: ExactTickLimit}
}

// Tick advances the clock to the first instant at which a task wakes, or to limit if none
// wakes before, and then settles. A zero limit is none. The run must have settled.
func (w *Wait) Tick(limit time.Time) TickResult {
	if !limit.IsZero() && !limit.After(time.Now()) {
		return ReachedLimit
	}
	return w.run.settle(w, limit)
}

// advance is what the controller does for a tick.
func (w *Wait) advance(limit time.Time) TickResult {
	r := w.run
	w.observeWrites()
	var skipTo time.Time
	switch {
	case w.tickCount < w.limits.Ticks && (w.idleTickCount < w.limits.IdleTicks || r.runtime == nil):
	case r.runtime == nil || w.tickCount-w.limits.Ticks > maxExtraTicks:
		w.explainLimit("A ticker", "used up")
		return Exhausted
	case limit.IsZero() && w.firstSkip != nil && r.clock.now.Sub(w.firstSkip.at) >= Horizon && !w.hasOneShotTimer():
		return Exhausted
	default:
		skipTo = w.planSkip(limit)
	}
	switch {
	case r.advanceClock(limit, skipTo):
		w.tickCount++
		w.idleTickCount++
		return TaskWoke
	case limit.IsZero():
		return NoTimers
	}
	return ReachedLimit
}

// planSkip returns the instant to which the clock may jump, or zero if that would skip no tick.
func (w *Wait) planSkip(limit time.Time) time.Time {
	r := w.run
	target := NextStride(w.start)
	if !limit.IsZero() && limit.Before(target) {
		target = limit
	}
	var fastest record.Timer
	r.runtime.VisitTimers(func(t record.Timer) (visitLater bool) {
		if !t.When.Before(target) {
			return false
		}
		if !w.classifyTimer(t) {
			target = t.When
			return false
		}
		if fastest.When.IsZero() || t.Duration() < fastest.Duration() {
			fastest = t
		}
		return true
	})
	if fastest.When.IsZero() || !fastest.When.Before(target) {
		return time.Time{}
	}
	if w.firstSkip == nil && !w.limits.skipIsRealistic {
		w.firstSkip = &skip{at: r.clock.now, tickCount: w.tickCount, clockTickCount: r.clock.tickCount, wasProvisional: r.outcome.Provisional}
		r.markProvisional()
		if w.IsAtLimit() {
			w.explainLimit(fmt.Sprintf("The timer of %v at %v", fastest.Duration(), site.Stack{fastest.Site}.Frames()[0]), "had its ticks skipped after")
		}
	}
	return target
}

// explainLimit adds a note on the wait's limit to any failure that follows.
func (w *Wait) explainLimit(subject, verb string) {
	note := fmt.Sprintf("%s %s %d wakeups, in %v of simulated time.", subject, verb, w.tickCount, w.run.clock.now.Sub(w.start))
	if w.limits.Option != "" {
		note += fmt.Sprintf(" If the system needs more of them, raise sim.%s.", w.limits.Option)
	}
	w.run.failure.note = note
}

// NextStride returns the instant that is as far in the future as since is in the past, and at least a second.
func NextStride(since time.Time) time.Time {
	return time.Now().Add(max(time.Since(since), time.Second))
}

// classifyTimer notes that the wait has seen a pending timer, and reports whether that is periodic.
func (w *Wait) classifyTimer(t record.Timer) (periodic bool) {
	key := timerKey{t.CallPath, bits.Len64(uint64(t.Duration()))}
	firstSeen, seen := w.firstSeen[key]
	if !seen {
		if w.firstSeen == nil {
			w.firstSeen = map[timerKey]time.Time{}
		}
		w.firstSeen[key] = w.run.clock.now
	}
	return seen && t.ArmedAt.After(firstSeen)
}

func (w *Wait) hasOneShotTimer() (found bool) {
	w.run.runtime.VisitTimers(func(t record.Timer) bool {
		found = found || !w.classifyTimer(t)
		return !found
	})
	return found
}

// ScanTimers returns when the last of the timers is due that must fire before the system is
// at rest: those within the horizon that are not periodic, or have not fired since the last
// progress. It returns zero if there is none, or if the backend cannot see timers.
func (w *Wait) ScanTimers() (last time.Time) {
	r := w.run
	if r.runtime == nil {
		return last
	}
	r.backend.Enter()
	defer r.backend.Leave()
	w.observeWrites()
	horizon := w.start.Add(Horizon)
	r.runtime.VisitTimers(func(t record.Timer) (visitLater bool) {
		if t.When.After(horizon) {
			return false
		}
		if (!w.classifyTimer(t) || !t.ArmedAt.After(w.lastProgress)) && t.When.After(last) {
			last = t.When
		}
		return true
	})
	return last
}

func (w *Wait) observeWrites() {
	if count := w.run.writes.progressCount; count != w.progressCount {
		w.progressCount = count
		w.MarkProgress()
	}
}

// MarkProgress notes that the system has done useful work. A write does that by itself, unless it is a heartbeat.
func (w *Wait) MarkProgress() { w.lastProgress, w.idleTickCount = w.run.clock.now, 0 }

// GetIdleness returns when the system last made progress, and how often tasks have woken since.
func (w *Wait) GetIdleness() (since time.Time, tickCount int) {
	w.run.backend.Enter()
	defer w.run.backend.Leave()
	w.observeWrites()
	return w.lastProgress, w.idleTickCount
}

// Start returns when the wait began.
func (w *Wait) Start() time.Time { return w.start }

// IsAtLimit reports whether the wait has had all the ticks that its limits allow.
func (w *Wait) IsAtLimit() bool { return w.tickCount >= w.limits.Ticks }

// HasSkipped reports whether the wait has skipped a tick.
func (w *Wait) HasSkipped() bool { return w.firstSkip != nil }

// MeasureTicks returns how often tasks woke before the first skip, and in how much time.
func (w *Wait) MeasureTicks() (count int, duration time.Duration) {
	if w.firstSkip != nil {
		return w.firstSkip.tickCount, w.firstSkip.at.Sub(w.start)
	}
	return w.tickCount, time.Since(w.start)
}

// DismissSkips declares that the run would have failed in the same way at the wait's limit,
// so that the ticks skipped after it leave the outcome as it was. Ticks that a reduced
// budget has skipped before the limit still count.
func (w *Wait) DismissSkips() {
	r := w.run
	r.backend.Enter()
	defer r.backend.Leave()
	if w.firstSkip != nil && r.config.Budget == record.FullBudget {
		r.outcome.Provisional = w.firstSkip.wasProvisional
	}
}
