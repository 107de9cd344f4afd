package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/record"
)

// A phase says how far a run is on the way to its end.
type phase uint8

const (
	executing  phase = iota // The first task has not returned.
	cleaningUp              // The first task has returned, and nothing has failed.
	aborting                // The outcome is decided, and the remaining tasks are being ended.
)

// Once the outcome is decided, the tasks get these limits within which to end by
// themselves, so that they release what they hold. Then they are killed.
const (
	abortPointLimit = 10_000
	abortTickLimit  = 100
	abortTimeLimit  = time.Minute
)

// crashGracePeriod is the simulated time that untracked goroutines get to end after a
// crash. Those that remain may belong to the dead process, so they are no leak.
const crashGracePeriod = 10 * time.Second

// teardown brings a run to its end.
type teardown struct {
	phase       phase
	cleanups    []func()
	cleanupTask *Task
	wait        *Wait // It is the wait for the first task, the cleanups or the last tasks to end.
	// limitExceeded means that a limit was exceeded while aborting, and that the tasks have yet to be killed.
	limitExceeded      bool
	limitExceededCount int
	over               bool
	abandoned          bool // The goroutines of the run are stuck, and were left behind.
}

func (t *teardown) isCleanedUp() bool { return t.cleanupTask != nil && t.cleanupTask.state == Ended }

// Cleanup has f called when the run ends, after the contexts are cancelled. The last function added is called first.
func (r *Run) Cleanup(f func()) {
	r.backend.Enter()
	defer r.backend.Leave()
	r.teardown.cleanups = append(r.teardown.cleanups, f)
}

// CleanupLast has f called after every function that is given to [Run.Cleanup].
func (r *Run) CleanupLast(f func()) {
	r.backend.Enter()
	defer r.backend.Leave()
	r.teardown.cleanups = slices.Insert(r.teardown.cleanups, 0, f)
}

// needsTeardownStep reports whether stepTeardown has work, which must come before any other decision.
func (r *Run) needsTeardownStep() bool {
	if r.isDecided() {
		return r.teardown.phase != aborting || r.teardown.limitExceeded
	}
	return r.teardown.phase == executing && r.tasks.main.state == Ended
}

// stepTeardown moves the run to its next phase, if that is due.
func (r *Run) stepTeardown() {
	td := &r.teardown
	switch {
	case !r.needsTeardownStep():
		return
	case td.limitExceeded:
		// The cleanups get a second attempt, without the other tasks.
		td.limitExceeded, td.wait = false, nil
		td.limitExceededCount++
		r.killTasks(func(t *Task) bool { return t != td.cleanupTask || td.limitExceededCount > 1 })
		return
	case r.isDecided():
		td.phase, r.atomic.depth, r.clock.pointCount = aborting, 0, 0
		r.limits.Points = abortPointLimit
		r.killTasks(func(t *Task) bool { return !t.started && t != td.cleanupTask })
		for _, t := range slices.Clone(r.tasks.settling) {
			r.tasks.setState(t, Ready)
		}
	default:
		td.phase = cleaningUp
	}
	r.deviations.mode, td.wait = 0, nil
	for _, t := range r.tasks.selectLive(func(t *Task) bool { return t.state == Paused || t.state == Stalled || t.state == Polling }) {
		r.tasks.setState(t, Ready)
	}
	if td.cleanupTask == nil {
		td.cleanupTask = r.spawn(r.Root(), "cleanup", r.cleanUp)
	}
}

// exceedLimit fails the run. If the run is already aborting, it has the remaining tasks killed.
func (r *Run) exceedLimit(f record.Failure, t *Task) {
	r.teardown.limitExceeded = r.teardown.phase == aborting
	r.fail(f, t)
}

func (r *Run) cleanUp() {
	r.backend.Enter()
	for _, p := range r.processes {
		p.cancelContext()
	}
	hasWork := len(r.tasks.live) > 1 || len(r.teardown.cleanups) > 0
	r.backend.Leave()
	if hasWork {
		r.Settle()
	}
	r.runCleanups()
}

// runCleanups continues with the next cleanup even if one panics or calls Fatalf.
func (r *Run) runCleanups() {
	r.backend.Enter()
	cleanups := r.teardown.cleanups
	if len(cleanups) == 0 {
		r.backend.Leave()
		return
	}
	r.teardown.cleanups = cleanups[:len(cleanups)-1]
	r.backend.Leave()
	defer r.runCleanups()
	cleanups[len(cleanups)-1]()
}

// awaitTasks lets time pass while no task is runnable and none is settling. It reports whether the run continues.
func (r *Run) awaitTasks() bool {
	td := &r.teardown
	hasTracked := slices.ContainsFunc(r.tasks.live, func(t *Task) bool { return !t.exitUntracked && !t.dead })
	if !hasTracked && r.tasks.trackedCount == 0 && !r.backend.HasUntrackedGoroutines() || td.limitExceededCount > 1 {
		return false
	}
	if td.wait == nil {
		td.wait = r.newWait(r.getTaskWaitLimits())
	}
	var limit time.Time
	if r.isDecided() {
		limit = r.clock.now.Add(abortTimeLimit)
	} else if !hasTracked && r.hasCrashed() {
		limit = r.clock.now.Add(crashGracePeriod)
	}
	now, sum, result := r.clock.now, r.log.digest, Exhausted
	if !r.isDecided() || td.wait.tickCount < abortTickLimit {
		result = td.wait.advance(limit)
	}
	switch {
	case result == TaskWoke:
	case !hasTracked:
		// The backend finds what remains when the bubble ends. Time in which nothing woke is no part of the run.
		r.clock.now, r.log.digest = now, sum
		return false
	case r.isDecided():
		td.limitExceeded = td.phase == aborting
	default:
		r.fail(td.wait.diagnose(result == Exhausted, []*Task{cmp.Or(td.cleanupTask, r.tasks.main)}), nil)
	}
	return true
}

// finish marks the run as over.
func (r *Run) finish() {
	if !r.isDecided() {
		r.sealOutcome()
	}
	r.teardown.over = true
}
