package engine

import (
	"cmp"
	"time"
	"unsafe"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// A Port is a run as its backend sees it.
type Port Run

func (p *Port) run() *Run { return (*Run)(p) }

// Attach gives the run its backend. The runtime may be nil.
func (p *Port) Attach(backend Backend, runtime Runtime) { p.backend, p.runtime = backend, runtime }

// Control schedules the run's tasks until the run is over. It must be called inside the
// bubble, as if after Enter.
func (p *Port) Control() { p.run().control() }

// Finish marks the run as over, so that its fakes can no longer be used.
func (p *Port) Finish() { p.run().finish() }

// Abandon fails a run whose goroutines are stuck, and marks it as over.
func (p *Port) Abandon(f record.Failure) {
	p.teardown.abandoned = true
	p.Fail(f, nil)
	p.Finish()
}

// Fail makes f the failure of the run, unless its outcome is decided. The task may be nil.
func (p *Port) Fail(f record.Failure, t *Task) { p.run().fail(f, t) }

// ExceedLimit is Fail for a limit. It also ends a teardown that is in progress.
func (p *Port) ExceedLimit(f record.Failure) { p.run().exceedLimit(f, nil) }

// Outcome returns the outcome so far, for the backend to complete.
func (p *Port) Outcome() *record.Outcome { return &p.outcome }

// Seed returns the seed of the program's own randomness.
func (p *Port) Seed() uint64 { return p.config.Seed }

// Budget returns the budget of the run.
func (p *Port) Budget() record.Budget { return p.config.Budget }

// PointLimit returns [record.Limits.Points], reduced to the run's budget.
func (p *Port) PointLimit() int { return p.limits.Points }

// WatchdogTimeout returns [record.Limits.WatchdogTimeout], reduced to the run's budget. It may be called without entering.
func (p *Port) WatchdogTimeout() time.Duration { return p.limits.WatchdogTimeout }

// CPUTimeout returns the CPU time that a task may use between two scheduling points, reduced to the run's budget.
func (p *Port) CPUTimeout() time.Duration {
	return scaleLimit(cmp.Or(p.config.Limits.WatchdogTimeout, defaultCPUTimeout), p.config.Budget, record.MinimalBudget)
}

// NeedsSites reports whether [Port.SetPoint] must be given a call site.
func (p *Port) NeedsSites() bool { return p.config.NeedsSites }

// IsDecided reports whether the run has failed or has been discarded.
func (p *Port) IsDecided() bool { return p.run().isDecided() }

// IsOver reports whether the run has finished or has been abandoned.
func (p *Port) IsOver() bool { return p.teardown.over }

// IsAbandoned reports whether [Port.Abandon] has been called.
func (p *Port) IsAbandoned() bool { return p.teardown.abandoned }

// IsAtomic reports whether an atomic section is in progress, in which no task is switched.
func (p *Port) IsAtomic() bool { return p.atomic.depth > 0 }

// IsCleanedUp reports whether the cleanups have returned, so that the run only waits for its last tasks.
func (p *Port) IsCleanedUp() bool { return p.teardown.isCleanedUp() }

// HasCrashed reports whether a process of the run has crashed.
func (p *Port) HasCrashed() bool { return p.run().hasCrashed() }

// Process returns the process whose [Process.Index] is index. The root process has index 0.
func (p *Port) Process(index int) *Process { return p.processes[index] }

// Current returns the running task, or nil.
func (p *Port) Current() *Task { return p.tasks.current }

// ReadyQueue returns the task that has been runnable for the longest time, and the number of runnable tasks.
func (p *Port) ReadyQueue() (oldest *Task, length int) {
	return p.tasks.ready.head, p.tasks.ready.length
}

// LiveTasks returns the tasks that have not ended, in no particular order. The slice
// changes when a task starts or ends.
func (p *Port) LiveTasks() []*Task { return p.tasks.live }

// SelectTasks returns the tasks that have not ended and that satisfy keep, the oldest first.
func (p *Port) SelectTasks(keep func(*Task) bool) []*Task { return p.tasks.selectLive(keep) }

// NewUnmanagedTask returns a task for a goroutine that Settle did not start. It takes
// part in the run once it is registered.
func (p *Port) NewUnmanagedTask(process *Process, exitTracked, started bool) *Task {
	return &Task{process: process, unmanaged: true, exitUntracked: !exitTracked, started: started}
}

// Register names an unmanaged task after the function that holds its go statement. Tasks
// must be registered in an order that is the same whenever the run is repeated.
func (p *Port) Register(t *Task, name string) { p.run().register(t, name) }

// MarkWoken notes that a task can run again, even if only to end.
func (p *Port) MarkWoken(t *Task) { p.tasks.wake(t) }

// MarkBlocked notes that a task waits for something other than the scheduler.
func (p *Port) MarkBlocked(t *Task) { p.tasks.block(t) }

// MarkSettling notes that the running task waits until no other task is runnable.
func (p *Port) MarkSettling(t *Task) { p.tasks.setState(t, Settling) }

// MarkEnded notes that the goroutine of a task has exited, or will never run again.
func (p *Port) MarkEnded(t *Task) { p.tasks.finish(t) }

// UpdateClock notes that the bubble's clock has moved while the controller was waiting.
func (p *Port) UpdateClock() { p.clock.now = time.Now() }

// SetPoint notes that the calling task has reached one of Go's own operations. The object
// and the call site are as in [record.Candidate].
func (p *Port) SetPoint(t *Task, op record.SyncOp, object unsafe.Pointer, private bool, callSite uint64) {
	c := &t.candidate
	t.syncOp, c.Op, c.Object, c.Private, c.Site = op, syncOps[op].op, object, private, callSite
	if p.log.tracing {
		t.stack = p.run().capturePointStack()
	}
}

// ChargePoint counts a scheduling point of t, at which nothing is decided, against the limit.
func (p *Port) ChargePoint(t *Task) { p.run().chargePoint(t) }

// MarkAtPoint notes that the running task waits for the decision at its scheduling point.
func (p *Port) MarkAtPoint(t *Task) { t.atPoint = true }

// Decide selects the next task and makes it the running one. It returns nil if the
// controller has to act first. The running task, if there is one, must be at a scheduling point.
func (p *Port) Decide() *Task { return p.run().decide() }

// NameGoroutine returns the name of a task whose go statement is at creator.
func NameGoroutine(creator site.Site) string {
	if creator.Func == "" {
		return "goroutine"
	}
	return "go " + creator.ShortFunc()
}
