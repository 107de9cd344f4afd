package record

// A Level says how much of a program the scheduler controls.
type Level string

// The levels of control. Saved histories and result files hold their values.
const (
	Plain Level = "plain" // The program runs on the stock runtime.
	Full  Level = "full"  // The program runs on the patched runtime.
)

// Capabilities say what a backend can do. Code above the backend consults these, and
// uses the level only as a label.
type Capabilities struct {
	Level Level
	// ControlsRuntime means that every goroutine is a task, that each of Go's synchronization
	// operations is a scheduling point, and that the seed decides map order, select and random numbers.
	ControlsRuntime bool
	// DestroysTasks means that a crash ends a task wherever it is, and releases its locks.
	DestroysTasks bool
}

// A CheckExclusion keeps a run from evaluating a check that would block on a suspended task.
type CheckExclusion struct {
	Check string
	// From is the number of the first evaluation, among those of all checks, to which it applies.
	From int
	// Holder identifies the task that holds the lock, and its position in the code. It is
	// 0 if the check blocked on something else, and then stands for any paused task.
	Holder uint64
}

// An Outcome is what happened in a run. It shares no memory with the engine.
type Outcome struct {
	// Failure is the first failure, or nil.
	Failure *Failure
	// Discarded means that the run proves nothing, because a check blocked on a task that
	// the scheduler had suspended. If Exclusion is set, the run is worth repeating with it.
	Discarded bool
	Exclusion *CheckExclusion
	// Provisional means that the budget may have decided the result. A failure then
	// counts only if it repeats under [Budget.Escalate].
	Provisional bool

	// Digest is that of the run's decisions and events, in order.
	Digest uint64
	// Deviations, given as a plan, repeat the run. A run that passed has them only if it kept its events.
	Deviations []Deviation
	// Unmatched is the part of the plan that the run did not reach.
	Unmatched []Deviation
	Events    []Event

	// PointCount counts the scheduling points, and DecisionCount those moments at
	// which more than one task was runnable.
	PointCount, DecisionCount int

	// Dependency describes the package-level state, if any, through which the run and
	// others in the same process affect each other.
	Dependency string
	// Survivors holds the goroutines that the run started and left alive, because
	// package-level state reaches them. They belong to a pool, or else they leak.
	Survivors []Wait
	// ProbableCause names package-level state that a failed run used. If the failure does
	// not repeat, that state is the likely reason.
	ProbableCause string
}
