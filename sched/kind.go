package sched

import (
	"github.com/settlesim/settle/internal/control"
	"github.com/settlesim/settle/internal/engine/full"
	"github.com/settlesim/settle/internal/record"
)

// A Kind is a class of failure.
type Kind = record.FailureKind

// The kinds of failure of a run.
const (
	Assertion      = record.Assertion      // The test called Fatalf or Errorf.
	Invariant      = record.Invariant      // A named check returned an error.
	Panic          = record.Panic          // A task panicked.
	Exit           = record.Exit           // A task called os.Exit or log.Fatal.
	Deadlock       = record.Deadlock       // Tasks wait indefinitely.
	Leak           = record.Leak           // Tasks outlived the run.
	Limit          = record.Limit          // The run exceeded a limit, which does not prove a bug.
	Stuck          = record.Stuck          // A task is blocked on external I/O.
	Race           = record.Race           // The race detector reported a data race.
	Nondeterminism = record.Nondeterminism // The failure did not repeat.
	Misuse         = record.Misuse         // The test used Settle incorrectly.
	Unsupported    = record.Unsupported    // The run needs full control, and does not have it.
)

// A Level says how much of a program the scheduler controls.
type Level = record.Level

// The levels of control.
const (
	Plain = record.Plain // The test binary has the stock runtime.
	Full  = record.Full  // The test binary has the patched runtime.
)

// Control returns the level of this test binary.
func Control() Level {
	control.RecordCacheInput()
	if full.Available() {
		return Full
	}
	return Plain
}
