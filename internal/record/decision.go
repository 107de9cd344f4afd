package record

import "unsafe"

// A Candidate is a runnable task as a [Strategy] sees it.
type Candidate struct {
	// Op is the operation at the task's latest scheduling point.
	Op Op
	// Object is the channel, lock or atomic variable that Op touches, or nil if it is unknown.
	Object unsafe.Pointer
	// Site identifies the call site of Op. It is 0 unless the run was asked for call sites.
	Site uint64
	// Priority and Position belong to the strategy. Both start at 0.
	Priority uint64
	Position int
	// Serial numbers the tasks of a run in order of creation, from 1.
	Serial int
	// Private means that Object is on the task's own stack, so no other task can touch it.
	Private bool
}

// A Strategy selects the task that runs next. It only selects: the engine records the
// result, and a plan overrides it. A strategy serves one run.
type Strategy interface {
	// Add says that the task is runnable, until Remove says that it is not.
	Add(*Candidate)
	Remove(*Candidate)
	// Pick returns one of the runnable tasks. There are at least two.
	Pick(Decision) *Candidate
}

// A Decision is the occasion on which a [Strategy] selects a task.
type Decision struct {
	// Current is at a scheduling point. It is nil if the previous task blocked or ended.
	Current *Candidate
	// Default is the task that runs unless the decision is a switch.
	Default *Candidate
	// Starved means that Default has been skipped very often, or that Current is
	// spinning. The strategy must then let other tasks than Current make progress.
	Starved bool
	// Alternatives lists the runnable tasks other than Default.
	Alternatives Alternatives
}

// Alternatives lists tasks in an order that is the same whenever a run is repeated.
type Alternatives interface {
	Len() int
	At(index int) *Candidate
}

// A Question asks a [Chooser] whether to pause a task, stall it or inject a fault.
type Question struct {
	Kind        DeviationKind
	Op          Op
	Occurrence  int // Occurrence counts Op in this task during this step, from 1.
	OptionCount int // OptionCount is at least 2.

	// Probability is that of a fault, and OnByDefault means that the user did not ask for it.
	Probability float64
	OnByDefault bool
	// Frequent means that Op is one of Go's own operations, and that each of those is a
	// scheduling point, so they far outnumber the calls on fakes.
	Frequent bool
}

// A Chooser answers each question with a number below its OptionCount. Zero is always
// the default: nothing happens.
type Chooser interface {
	Choose(Question) int
}

// A PointObserver is shown every scheduling point of one run.
type PointObserver interface {
	ObservePoint(*Candidate)
}
