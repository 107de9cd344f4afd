package record

import "github.com/settlesim/settle/internal/site"

// A FailureKind is a class of failure.
type FailureKind string

// The kinds of failure. Saved histories and result files hold their values.
const (
	Assertion      FailureKind = "assertion"      // The program called Fatalf or Errorf.
	Invariant      FailureKind = "invariant"      // A named check returned an error.
	Panic          FailureKind = "panic"          // A task panicked.
	Exit           FailureKind = "exit"           // A task called os.Exit or log.Fatal.
	Deadlock       FailureKind = "deadlock"       // Tasks wait indefinitely.
	Leak           FailureKind = "leak"           // Tasks outlived the run.
	Limit          FailureKind = "limit"          // The run exceeded a limit, which does not prove a bug.
	Stuck          FailureKind = "stuck"          // A task is blocked on external I/O.
	Race           FailureKind = "race"           // The race detector reported a data race.
	Nondeterminism FailureKind = "nondeterminism" // The failure did not repeat.
	Misuse         FailureKind = "misuse"         // The test used Settle incorrectly.
	Unsupported    FailureKind = "unsupported"    // The run needs control that its backend does not have.

	// These belong to a search, and not to one of its runs.

	Vacuous    FailureKind = "vacuous" // The search passed without testing what it was meant to.
	BadHistory FailureKind = "history" // A saved history cannot be read or replayed.
	WorkerDied FailureKind = "worker"  // A worker process died, other than by a panic.
)

// A Failure says why a run failed. Kind and Name are its identity: two runs whose
// failures have the same identity have met the same bug.
type Failure struct {
	Kind    FailureKind
	Name    string // Name is that of the check or the limit, or else lists the user's call sites.
	Message string
	Task    Task
	// Frames is the stack of the failure, without the functions that were marked as helpers.
	Frames []site.Site
	// Waits holds the tasks whose waits are the failure, as in a deadlock.
	Waits []Wait

	// Only a traced run sets Blocked, which holds the other blocked tasks if Waits is
	// empty, and Backlog, which describes the work that the fakes still held.
	Blocked []Wait
	Backlog []string

	// AtRest means that the failure is that of a check that was retried at the end of a drain.
	AtRest bool
	// Timeout means that a wall-clock timeout detected the failure, so each replay is slow.
	Timeout bool
	// Unrepeatable means that the failure damaged the process, as a goroutine does that
	// spins and cannot be stopped. Its run should be replayed once at most.
	Unrepeatable bool
}

// SameAs reports whether f and other are both failures, and have the same identity.
func (f *Failure) SameAs(other *Failure) bool {
	return f != nil && other != nil && f.Kind == other.Kind && f.Name == other.Name
}

// StackOverflow is the name of the panic of a task whose stack has overflowed. Its innermost
// frames depend on the limit, so they cannot name it.
const StackOverflow = "stack overflow"
