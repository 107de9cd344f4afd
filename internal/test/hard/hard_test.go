package hard

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

var table = flag.Bool("table", false, "print the median runs to each bug, for each strategy")

const (
	seeds = 10
	limit = 2000
)

// runsToBug returns the runs that each seed needed, in order; limit+1 if none did.
func runsToBug(t *testing.T, p program, options ...sim.Option) []int {
	var runs []int
	for seed := range uint64(seeds) {
		r := sim.Search(t, func(s *sim.Sim) { p.run(s, false) },
			append(options, sim.Seed(seed), sim.Runs(limit), sim.ShrinkTime(time.Nanosecond), sim.NeedsFullControl())...)
		if r.Failure == nil {
			r.Runs = limit + 1
		}
		runs = append(runs, r.Runs)
	}
	slices.Sort(runs)
	return runs
}

func TestDefaultSearchFindsEach(t *testing.T) {
	for _, p := range programs() {
		t.Run(p.name, func(t *testing.T) {
			runs := runsToBug(t, p)
			require.LessOrEqual(t, runs[seeds*9/10-1], limit, "runs to the bug: %v", runs)
			simtest.Finds(t, "assertion", func(s *sim.Sim) { p.run(s, false) }, sim.Runs(limit))
			simtest.Passes(t, simtest.Soak(1000, 10_000), func(s *sim.Sim) { p.run(s, true) })
		})
	}
}

func TestTable(t *testing.T) {
	if !*table {
		t.Skip("it runs only with -table")
	}
	strategies := []string{"random", "sticky", "pct1", "pct2", "pct3", "pct4", "pos", "hold"}
	fmt.Printf("| Bug | default | its worst seed | %s |\n|%s\n", strings.Join(strategies, " | "), strings.Repeat("---|", len(strategies)+3))
	show := func(runs int) string {
		if runs > limit {
			return "none"
		}
		return fmt.Sprint(runs)
	}
	for _, p := range programs() {
		runs := runsToBug(t, p)
		cells := []string{p.name, show(runs[seeds/2]), show(runs[seeds-1])}
		for _, strategy := range strategies {
			cells = append(cells, show(runsToBug(t, p, sim.Strategy(strategy))[seeds/2]))
		}
		fmt.Printf("| %s |\n", strings.Join(cells, " | "))
	}
}
