package engine

import (
	"time"
	"unsafe"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// A State says what a task is doing.
type State uint8

// The states of a task.
const (
	Blocked  State = iota // It waits on a channel, a lock or a timer.
	Waiting               // It is in [Call.Wait] with no deadline, so only another task can wake it.
	Ready                 // It is runnable.
	Running               // It is the one task that executes.
	Paused                // It is suspended until it is resumed.
	Stalled               // It is suspended until its deadline.
	Polling               // It is suspended until another task has run or the clock has advanced.
	Settling              // It waits until no other task is runnable, and perhaps for a tick.
	Ended
)

// A Task is a goroutine that the scheduler controls.
type Task struct {
	// The candidate comes first, for taskOf. The other fields that a switch touches
	// follow it, so that they share cache lines.
	candidate  record.Candidate
	prev, next *Task // These link it into the ready queue or the list of paused tasks.
	lastTick   int   // This is clock.tickCount when it last ran.
	// Handle belongs to the backend.
	Handle int32
	state  State
	syncOp record.SyncOp // It is fakeOp at a call on a fake.

	atPoint       bool // It is running, and waits for the decision at its scheduling point.
	dead          bool // It must not reach a fake again.
	started       bool
	returned      bool
	unmanaged     bool // Settle did not start it.
	exitUntracked bool // The backend will not report its exit.
	hasPolled     bool

	busyPointCount int // It counts the scheduling points since the task last blocked or wrote.
	// lockedPointCount counts those of them in a row at which it held a lock while another task was paused.
	lockedPointCount int

	occurrences occurrenceCounts
	stack       site.Stack // This is the stack of its scheduling point, in a traced run.

	process   *Process
	body      func()
	id        record.TaskID
	liveIndex int

	deadline    time.Time // It ends a stall, or a wait in a fake.
	request     tickRequest
	settleCount int
	fakeWait
}

// taskOf returns the task of which c is the first field.
func taskOf(c *record.Candidate) *Task { return (*Task)(unsafe.Pointer(c)) }

// ID returns the task's name.
func (t *Task) ID() record.TaskID { return t.id }

// Record returns the task as a value. The task may be nil.
func (t *Task) Record() record.Task {
	if t == nil {
		return record.Task{}
	}
	return record.Task{TaskID: t.id, Process: t.process.name}
}

// Serial returns the task's number in order of creation, from 1, or 0 if it is not yet registered.
func (t *Task) Serial() int { return t.candidate.Serial }

// Process returns the process that the task belongs to.
func (t *Task) Process() *Process { return t.process }

// SetProcess moves an unmanaged task to a process.
func (t *Task) SetProcess(p *Process) { t.process = p }

// State returns what the task is doing.
func (t *Task) State() State { return t.state }

// IsUnmanaged reports whether the program started the task with a go statement.
func (t *Task) IsUnmanaged() bool { return t.unmanaged }

// IsAtPoint reports whether the task is running and waits for the decision at its scheduling point.
func (t *Task) IsAtPoint() bool { return t.atPoint }

// IsSpinning reports whether the task's scheduling point is a call of runtime.Gosched.
func (t *Task) IsSpinning() bool { return t.syncOp == record.GoschedOp }

// IsDead reports whether the task has been selected to end, by a crash or by the teardown.
func (t *Task) IsDead() bool { return t.dead }

// MarkDead notes that the task must not reach a fake again.
func (t *Task) MarkDead() { t.dead = true }

// MarkStarted notes that the task's goroutine has run.
func (t *Task) MarkStarted() { t.started = true }

// MarkReturned notes that the task's function has returned.
func (t *Task) MarkReturned() { t.returned = true }

// RunBody calls the task's function, and turns a panic into a failure of the run. The caller has not entered.
func (t *Task) RunBody() (returned bool) {
	defer func() {
		if value := recover(); value != nil {
			t.process.run.Fail(NewPanicFailure(value, site.Capture()))
		}
	}()
	t.body()
	return true
}

// DescribeWait returns the task's wait. The reason and the frames come from the backend,
// and the reason is replaced if the scheduler or a fake holds the task.
func (t *Task) DescribeWait(reason string, frames []site.Site) record.Wait {
	w := record.Wait{Task: t.Record(), Reason: reason, Frames: frames, Asleep: reason == "sleep" || !t.deadline.IsZero()}
	switch {
	case t.state == Paused:
		w.Reason, w.InFake = "paused before "+t.candidate.Op.String(), t.syncOp == fakeOp
	case t.inWait:
		w.Reason, w.InFake = t.candidate.Op.String(), true
	case t.state == Polling:
		w.Reason = "polling"
	case t.state == Stalled:
		w.Reason, w.InFake = "stalled", t.syncOp == fakeOp
	}
	return w
}

// A Status is the state of a task at one moment.
type Status struct {
	State       State
	SettleCount int  // It counts how often the task has waited for the others to settle.
	Crashed     bool // A crash has ended it, or will.
	Returned    bool // Its function has returned.
	AwaitsInput bool // It waits, with no deadline, on a signal that is ForWork.
}

// Status returns what the task is doing. It enters by itself.
func (t *Task) Status() Status {
	r := t.process.run
	r.backend.Enter()
	defer r.backend.Leave()
	return Status{
		State: t.state, SettleCount: t.settleCount, Crashed: t.dead && !t.returned, Returned: t.returned,
		AwaitsInput: t.state == Waiting && t.signal != nil && t.signal.ForWork,
	}
}

// Resume makes a paused task runnable, and does nothing to any other. It enters by itself.
func (t *Task) Resume() {
	r := t.process.run
	r.backend.Enter()
	defer r.backend.Leave()
	if t.state == Paused {
		r.recordEvent(entry{kind: record.ResumeEvent, task: t})
		r.tasks.setState(t, Ready)
	}
}
