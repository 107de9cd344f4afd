package engine

import (
	"fmt"
	"slices"

	"github.com/settlesim/settle/internal/record"
)

// A task that polls without ever blocking would keep the run from settling, and the clock
// from advancing. So after many scheduling points it counts as blocked. It polls again
// whenever another task has run or the clock has advanced.

// pollQuantum is the number of scheduling points that a polling task passes each time.
const pollQuantum = 1000

// getPollThreshold returns the scheduling points that a task may pass without blocking or
// writing before it counts as polling. It cannot be told from a long computation, so that
// makes the outcome provisional.
func (c *Config) getPollThreshold(pointLimit int) int {
	switch c.Budget {
	case record.ExactBudget:
		return pointLimit / 2
	case record.FullBudget:
		return min(pointLimit/2, 200*pollQuantum)
	}
	return min(pointLimit/2, 10*pollQuantum)
}

// suspendIfPolling is called at each scheduling point of t beyond the threshold.
func (r *Run) suspendIfPolling(t *Task) {
	if r.atomic.depth > 0 || r.isDecided() || r.runtime != nil && r.runtime.HoldsLock(t) {
		return
	}
	if r.clock.pollingIsFutile || len(r.tasks.settling) == 0 && !r.mayHaveTimers() {
		t.busyPointCount = 0
		return
	}
	t.busyPointCount = max(r.pollThreshold-pollQuantum, 0)
	if !t.hasPolled {
		t.hasPolled = true
		r.markProvisional()
		r.failure.note = fmt.Sprintf("The task %v passed %d scheduling points without blocking, so it was taken to be polling, and time moved on. "+
			"If it was computing, raise sim.PointLimit.", t.Record(), r.pollThreshold)
	}
	r.tasks.setState(t, Polling)
}

// resumeIfPollingUnderLock ends the oldest generated pause once t has held a lock for
// pollQuantum points. Such a task cannot be suspended as polling, and it may be waiting
// for the paused one, which a real machine would run again.
func (r *Run) resumeIfPollingUnderLock(t *Task) {
	paused := r.tasks.paused.head
	if paused == nil || r.deviations.mode&AllowPauses == 0 || r.atomic.depth > 0 || r.runtime == nil || !r.runtime.HoldsLock(t) {
		t.lockedPointCount = 0
	} else if t.lockedPointCount++; t.lockedPointCount > pollQuantum {
		t.lockedPointCount = 0
		r.recordEvent(entry{kind: record.ResumeEvent, task: paused})
		r.tasks.setState(paused, Ready)
	}
}

// wakePollers makes the polling tasks runnable, and reports whether there were any.
func (tt *taskTable) wakePollers() bool {
	pollers := slices.Clone(tt.polling)
	for _, t := range pollers {
		tt.setState(t, Ready)
	}
	tt.pollersAreDue = false
	return len(pollers) > 0
}
