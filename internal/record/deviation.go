package record

import "github.com/settlesim/settle/internal/digest"

// An Op names an operation or a fault. Saved histories refer to it, so it must not hold
// values that vary between runs.
type Op struct {
	On   string // On is the fake, as the user named it. It is empty for Go's own operations.
	Name string
}

// String returns "fake: name", or the name alone for one of Go's own operations.
func (op Op) String() string {
	if op.On == "" {
		return op.Name
	}
	return op.On + ": " + op.Name
}

// Hash returns a digest of op that is the same in every process.
func (op Op) Hash() uint64 { return uint64(digest.Sum(0).Text(op.On).Text(op.Name)) }

// A DeviationKind is a way in which a decision can differ from the default.
type DeviationKind string

// The kinds of deviation. Saved histories hold their values.
const (
	Switch DeviationKind = "switch" // Another task than the default runs.
	Pause  DeviationKind = "pause"  // The task is suspended until it is resumed.
	Stall  DeviationKind = "stall"  // The task is suspended while time passes.
	Inject DeviationKind = "fault"  // A fake injects a fault.
)

// A Deviation is a decision that was not the default. It is anchored by step, task,
// operation and occurrence, so it keeps its meaning when other steps and tasks change.
type Deviation struct {
	Step       int
	Task       TaskID
	Op         Op  // Op is the scheduling point, or the fault.
	Occurrence int // Occurrence counts Op in this task during this step, from 1.

	Kind  DeviationKind
	To    TaskID // To is the task that a switch runs.
	Value int64  // Value is the option of a fault, or the nanoseconds of a stall.
}
