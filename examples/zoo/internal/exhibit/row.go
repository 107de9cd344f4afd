package exhibit

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/settlesim/settle/sim"
)

// BaselineRuns is the least number of runs that a baseline gets.
const BaselineRuns = 1000

// A Baseline looks for a bug without Settle's scheduler, until it has made
// [BaselineRuns] runs and used the real time. It returns the run that found it, from
// 1, and the time until then. The run is 0 if none did.
type Baseline func(t *testing.T, seed uint64, limit time.Duration) (run int, elapsed time.Duration)

func unscheduled(scenario func(*sim.Sim), bug Bug) Baseline {
	return func(t *testing.T, seed uint64, limit time.Duration) (int, time.Duration) {
		for runs := BaselineRuns; ; runs *= 2 {
			start := time.Now()
			r := sim.Search(t, scenario, bug.with(sim.Seed(seed), sim.Runs(runs), sim.Strategy("none"))...)
			if r.Failure != nil {
				return r.Failure.Run, r.Failure.Elapsed
			}
			if time.Since(start) >= limit {
				return 0, 0
			}
		}
	}
}

// printRow prints the bug's row of the table, given its failures on seeds 1 and up.
func printRow(t *testing.T, scenario func(*sim.Sim), bug Bug, failures []*sim.Failure) {
	baseline := bug.Baseline
	if baseline == nil {
		baseline = unscheduled(scenario, bug)
	}
	var runs, before, after []int
	var times []time.Duration
	for _, f := range failures {
		runs, times = append(runs, f.Run), append(times, f.Elapsed)
		before = append(before, f.FoundSteps+f.FoundFaults+f.FoundSwitches)
		after = append(after, len(f.Steps)+f.Faults+f.Switches)
	}
	inTime, inRuns, limit := 0, 0, slices.Max(times)
	for i := range failures {
		run, elapsed := baseline(t, uint64(i+1), limit)
		if run > 0 && elapsed <= limit {
			inTime++
		}
		if run > 0 && run <= BaselineRuns {
			inRuns++
		}
	}
	fmt.Printf("| %s | %d / %d | %.1f / %.1f | %d → %d | %d | %d |\n", bug.Title,
		median(runs), slices.Max(runs), median(times).Seconds()*1e3, slices.Max(times).Seconds()*1e3,
		median(before), median(after), inTime, inRuns)
}

func median[N int | time.Duration](values []N) N {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
