package full

import (
	"slices"
	"time"

	"github.com/settlesim/settle/internal/engine"
)

// This file deals with the goroutines and channels that belong to the test process and not to the run.

// These bound the real time that an external goroutine gets to end a task's wait.
const (
	beforeAdvanceTimeout  = 100 * time.Millisecond // The clock is about to advance.
	beforeDeadlockTimeout = time.Second            // No task is known to wait on an external channel.
)

// awaitExternalWakeup lets an external goroutine end a wait, before simulated time runs
// ahead of it or the wait is called a deadlock. It reports whether a task woke. Waits that
// nothing ended are not given real time again.
func (b *backend) awaitExternalWakeup(limit time.Time) (woke bool) {
	waits := b.simulation.GetExternalWaitKey()
	isLastResort := limit.IsZero() && !b.HasTimers()
	if waits == 0 && !isLastResort || b.port.IsDecided() || b.port.Current() != nil {
		return false
	}
	key := waits << 1
	if isLastResort {
		key++
	}
	timeout := b.port.WatchdogTimeout()
	wokeBefore, known := b.factory.externalWakes[key]
	switch {
	case wokeBefore:
	case known:
		return false
	case !isLastResort:
		timeout = min(timeout, beforeAdvanceTimeout)
	case waits == 0:
		timeout = min(timeout, beforeDeadlockTimeout)
	}
	woke = b.simulation.WaitForExternalWakeup(timeout)
	b.factory.externalWakes[key] = woke || isLastResort && wokeBefore
	b.pollWakeups()
	return woke
}

// isIdleGlobal reports whether t belongs to the test process, so that its wait is no fault of the run.
func (b *backend) isIdleGlobal(t *engine.Task) bool {
	if b.port.IsCleanedUp() {
		return b.simulation.IsGlobal(getG(t))
	}
	return b.simulation.IsAttached(getG(t)) && b.simulation.Describe(getG(t)).IsExternal
}

// releaseGlobalGoroutines ends the run's wait for the goroutines that belong to the test
// process, such as the idle workers of a package-level pool, once no other is left.
func (b *backend) releaseGlobalGoroutines() {
	if !b.port.IsCleanedUp() || slices.ContainsFunc(b.port.LiveTasks(), func(t *engine.Task) bool {
		return t.State() != engine.Blocked || !b.simulation.IsGlobal(getG(t))
	}) {
		return
	}
	outcome := b.port.Outcome()
	for _, t := range b.port.SelectTasks(func(*engine.Task) bool { return true }) {
		if !b.simulation.IsAttached(getG(t)) {
			outcome.Survivors = append(outcome.Survivors, b.describeWait(t))
		}
		b.port.MarkEnded(t)
	}
}
