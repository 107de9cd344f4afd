package exhibit

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

const (
	allSeeds, sampleSeeds = 20, 3
	allRuns, sampleRuns   = 10_000, 500 // of a fixed twin
)

// A Bug says what a search must find.
type Bug struct {
	Title string // in the table
	Kind  sched.Kind
	Says  string // a part of the failure's name or message
	// Shrunk is the shrunk history, as shapeOf writes it. Where there are several
	// ways to the bug that shrinking cannot turn into each other, it lists them all.
	Shrunk []string
	// Larger lists the histories above the least at which shrinking is known to stop.
	// Fewer than a quarter of the 20 seeds may end at one.
	Larger  []string
	Options []sim.Option
	// Kept, unless empty, is the file of a history that must go on failing.
	Kept string
	// Rare means that a default search misses it on some seeds. Only Kept is asserted.
	Rare bool
	// Baseline makes the search that the table compares with. Nil means the same
	// scenario with no scheduling.
	Baseline Baseline
}

// Twins asserts that the faulty program has the bug, and that the fixed one passes.
func Twins(t *testing.T, scenario func(s *sim.Sim, fixed bool), bug Bug) {
	t.Run("faulty", func(t *testing.T) { Found(t, func(s *sim.Sim) { scenario(s, false) }, bug) })
	t.Run("fixed", func(t *testing.T) { Quiet(t, func(s *sim.Sim) { scenario(s, true) }, bug.Options...) })
}

// Found asserts that a default search finds the bug on every seed, shrinks it to the
// expected history, and that this history replays.
func Found(t *testing.T, scenario func(*sim.Sim), bug Bug) {
	t.Helper()
	if mode() == "check" {
		sim.Check(t, scenario, bug.Options...)
		return
	}
	if bug.Kept != "" || bug.Rare {
		kept, err := os.ReadFile(bug.Kept)
		if err != nil {
			t.Fatal(err)
		}
		simtest.Finds(t, bug.Kind, scenario, bug.with(sim.Replay(kept))...)
	}
	if bug.Rare {
		return
	}
	seeds := simtest.Soak(sampleSeeds, allSeeds)
	if mode() == "table" {
		seeds = allSeeds
	}
	var failures []*sim.Failure
	larger := 0
	for seed := 1; seed <= seeds; seed++ {
		r := simtest.Finds(t, bug.Kind, scenario, bug.with(sim.Seed(uint64(seed)))...)
		f := r.Failure
		if shape := shapeOf(t, f); slices.Contains(bug.Larger, shape) {
			larger++
		} else if !slices.Contains(bug.Shrunk, shape) {
			t.Errorf("seed %d: shrunk to %q, want one of %q:\n%s", seed, shape, bug.Shrunk, r.Text)
		}
		if seed == 1 {
			t.Logf("\n%s", r.Text)
		}
		if !strings.Contains(f.Name+"\n"+f.Message, bug.Says) {
			t.Errorf("seed %d: the failure does not say %q:\n%s", seed, bug.Says, r.Text)
		}
		simtest.Finds(t, bug.Kind, scenario, bug.with(sim.Replay(f.History))...)
		failures = append(failures, f)
	}
	if larger >= allSeeds/4 {
		t.Errorf("shrinking stopped above the least history on %d seeds", larger)
	}
	if mode() == "table" && bug.Title != "" {
		printRow(t, scenario, bug, failures)
	}
}

// Quiet asserts that the scenario passes.
func Quiet(t *testing.T, scenario func(*sim.Sim), options ...sim.Option) {
	t.Helper()
	if mode() != "" {
		t.Skip("only the faulty programs are asked for")
	}
	simtest.Passes(t, simtest.Soak(sampleRuns, allRuns), scenario, options...)
}

func (b Bug) with(options ...sim.Option) []sim.Option { return slices.Concat(b.Options, options) }

func mode() string {
	if flag.Lookup("sim.replay").Value.String()+os.Getenv("SIM_REPLAY") != "" {
		return "check"
	}
	return os.Getenv("ZOO")
}
