// Package planted holds the test that the examples put each planted bug to.
package planted

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/settlesim/settle/sim"
)

// seeds is how many seeds, from 1, must each find a bug.
const seeds = 20

// Check requires a default search of the faulty scenario to fail on every seed, and
// the fixed one to pass each history found. The shrunk failure must match minimum,
// a regular expression for text such as:
//
//	compare: "it matches": create, cancel; faults 0, switches 1
func Check(t *testing.T, faulty, fixed func(*sim.Sim), minimum string) {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs searches of the default length")
	}
	t.Parallel()
	want := regexp.MustCompile("^(?:" + minimum + ")$")
	for seed := uint64(1); seed <= seeds; seed++ {
		found := sim.Search(t, faulty, sim.Seed(seed))
		f := found.Failure
		if f == nil {
			t.Errorf("seed %d missed the bug: %s", seed, found.Text)
			continue
		}
		got := fmt.Sprintf("%s: %s; faults %d, switches %d", f.Name, strings.Join(f.Steps, ", "), f.Faults, f.Switches)
		t.Logf("seed %d: found in run %d, shrunk in %d: %s", seed, f.Run, f.ShrinkRuns, got)
		if !want.MatchString(got) {
			t.Errorf("seed %d: got %s\nwant %s\n%s", seed, got, minimum, found.Text)
		}
		if replay := sim.Search(t, fixed, sim.Replay(f.History)); replay.Failure != nil {
			t.Errorf("seed %d: the fix fails the history:\n%s", seed, replay.Text)
		}
	}
}
