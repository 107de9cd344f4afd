// Package simtest holds the two halves of a test of a finder, for Settle's own
// tests: it finds the bug, and it is quiet on the fix.
package simtest

import (
	"os"
	"testing"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// Soak returns full if SETTLE_SOAK is set, and otherwise sample.
func Soak(sample, full int) int {
	if os.Getenv("SETTLE_SOAK") != "" {
		return full
	}
	return sample
}

// Finds searches with seed 1, unless an option says otherwise, and returns the
// result. It fails the test unless that is a failure of the given kind.
func Finds(t *testing.T, kind sched.Kind, scenario func(*sim.Sim), options ...sim.Option) sim.Result {
	t.Helper()
	r := sim.Search(t, scenario, append([]sim.Option{sim.Seed(1)}, options...)...)
	if r.Failure == nil || r.Failure.Kind != kind {
		t.Fatalf("seed %d: expected a failure of kind %s, got:\n%s", r.Seed, kind, r.Text)
	}
	return r
}

// Passes makes that many runs with seed 1, unless an option says otherwise, and
// fails the test if one fails.
func Passes(t *testing.T, runs int, scenario func(*sim.Sim), options ...sim.Option) sim.Result {
	t.Helper()
	r := sim.Search(t, scenario, append([]sim.Option{sim.Seed(1), sim.Runs(runs)}, options...)...)
	if r.Failure != nil {
		t.Fatalf("seed %d: expected a pass, got:\n%s", r.Seed, r.Text)
	}
	return r
}

// GetRun returns the engine's side of a run.
func GetRun(s *sim.Sim) *engine.Run { return (*engine.Process)(s.Root().Sched()).Run() }

// PlainOnly skips a test of the plain level under full control.
func PlainOnly(t *testing.T) {
	t.Helper()
	if sched.Control() != sched.Plain {
		t.Skip("it is about the plain level of control")
	}
}

// FullOnly skips a test that needs full control under plain control.
func FullOnly(t testing.TB) {
	t.Helper()
	if sched.Control() != sched.Full {
		t.Skip("it needs full control")
	}
}
