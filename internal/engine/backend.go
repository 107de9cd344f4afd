package engine

import (
	"time"

	"github.com/settlesim/settle/internal/record"
)

// A BackendFactory gives each run a backend of one level of control.
type BackendFactory interface {
	Capabilities() record.Capabilities
	// Execute attaches a new backend to the port, and calls [Port.Control] inside a fresh bubble. It
	// returns when the run is over or has been abandoned.
	Execute(*Port)
	Close()
}

// A Backend runs and suspends the goroutines of one run. It makes no decision.
type Backend interface {
	// Enter gives the caller the state of the run, and returns the calling task, or nil if
	// the caller is not known to be one. Calls nest. Any goroutine may call Enter and Leave.
	Enter() *Task
	Leave()
	// Yield offers a scheduling point that belongs to no fake. The caller has not entered.
	Yield()

	// Collect reports to the port which tasks have blocked or woken.
	Collect()
	// Resume runs the task, and returns to the controller when no task is running.
	Resume(*Task)
	// AdvanceClock lets time pass until a task wakes or the clock reaches limit. A zero
	// limit means for as long as any task might wake.
	AdvanceClock(limit time.Time) (woke bool)
	// InterruptAdvance makes a call of AdvanceClock that is in progress return.
	InterruptAdvance()
	// DescribeWaits says where the tasks are that have not ended. It is slow.
	DescribeWaits() []record.Wait
	// HasUntrackedGoroutines reports whether goroutines may be alive whose exit the backend cannot see.
	HasUntrackedGoroutines() bool

	// Start makes the goroutine of a new task, which calls [Task.RunBody] when it is first resumed.
	Start(*Task)
	// Adopt makes a task in the process of a caller that Enter did not know.
	Adopt(*Process) *Task
	// Claim returns once the calling task is the running one, without offering a scheduling point.
	Claim(*Task)
	// Suspend has the scheduler decide, and returns when the calling task runs again. The
	// task is at a scheduling point, or else in the state [Settling].
	Suspend(*Task)
	// Block leaves, calls wait, which blocks, enters again and claims.
	Block(task *Task, wait func())
	// Kill ends a dead task that is not the caller.
	Kill(*Task)
	// KillCaller ends the caller, whose task may be nil, and does not return. If crashed
	// is set, none of the caller's deferred functions runs.
	KillCaller(task *Task, crashed bool)
}

// A Runtime is what a backend adds that controls the Go runtime.
type Runtime interface {
	// Describe says where a task is that is not running, and who holds the lock that it waits for.
	Describe(*Task) (stack []uintptr, holders []*Task)
	HoldsLock(*Task) bool
	// CanPause reports whether the task may be paused at its scheduling point.
	CanPause(*Task) bool
	// SetProcess makes the goroutines and timers that the calling task starts from now on part of its process.
	SetProcess(*Task)
	// FinishCrash follows the calls of Kill for the tasks of a crashed process, and the cancellation of its context.
	FinishCrash(*Process)
	// IgnoreAccesses implements [Run.IgnoreAccesses].
	IgnoreAccesses()
	// HasTimers reports whether any timer is pending.
	HasTimers() bool
	// VisitTimers calls visit for the pending timers. If that returns false, timers that
	// are due later may be left out.
	VisitTimers(visit func(record.Timer) (visitLater bool))
	// JumpClock sets the clock, and fires all timers that are due by then. It reports whether a task woke.
	JumpClock(to time.Time) (woke bool)
}
