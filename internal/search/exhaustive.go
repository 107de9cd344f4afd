package search

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/strategy"
	"github.com/settlesim/settle/internal/triage"
)

// An Enumeration says how far an exhaustive search got.
type Enumeration struct {
	Bounds strategy.Bounds
	// Complete means that every history within the bounds, or within the shard's part of them, was run.
	Complete bool
	// Omissions describes the choices that even a complete search does not enumerate.
	Omissions []string
}

func (e *explorer) enumerate() {
	e.profile = e.ProbeScenario()
	source := &strategy.Enumeration{Profile: e.profile, Bounds: *e.Bounds, Shard: e.Shard}
	enumeration := &Enumeration{Bounds: *e.Bounds}
	e.result.Enumeration = enumeration
	for number := 1; e.mayStart(number); number = e.result.RunCount + 1 {
		spec := executor.RunSpec{Source: source, Profile: e.profile}
		run := e.runner.Run(spec)
		// A run that failed hides the histories that extend it, so every shard that meets one reports it.
		if (source.IsOwned() || run.Failure != nil) && !e.mergeRun(number, &spec, &run) {
			return
		}
		if source.HasDiverged() && !run.Discarded {
			e.fail(record.Nondeterminism, "run %d made the same choices as the run before and was offered different ones, "+
				"so the histories cannot be enumerated.\n%s", number, triage.DescribeNondeterminism(e.Capabilities))
			return
		}
		if !source.Advance() {
			enumeration.Complete = e.result.InconclusiveCount == 0
			break
		}
	}
	enumeration.Omissions = e.listOmissions(source)
	if enumeration.Complete && e.result.RunCount == 0 {
		e.Shard = strategy.Shard{} // A shard that owns none of the few histories runs them all.
		e.enumerate()
	}
}

func (e *explorer) listOmissions(source *strategy.Enumeration) (omissions []string) {
	quote := func(labels []string) string { return `"` + strings.Join(labels, `", "`) + `"` }
	complete, partial := source.ListArguments()
	if partial != nil {
		omissions = append(omissions, fmt.Sprintf("all but %s of %s", report.FormatCount(e.Bounds.Values, "value"), quote(partial)))
	}
	if complete != nil {
		omissions = append(omissions, fmt.Sprintf("any value of %s that %d samples of its generator did not show", quote(complete), strategy.SampleCount))
	}
	if slices.ContainsFunc(e.result.ListCounters(executor.Steps), func(c executor.Counter) bool { return c.Name == history.AdvanceTime }) {
		omissions = append(omissions, "advances other than by round durations and around the nearest deadlines")
	}
	if !e.profile.HasSteps && e.Bounds.Faults > 0 {
		omissions = append(omissions, "stalls other than the longest")
	}
	if source.PrunedCount > 0 {
		omissions = append(omissions, fmt.Sprintf("what follows %s whose key had been seen", report.FormatCount(source.PrunedCount, "state")))
	}
	if e.Capabilities.ControlsRuntime {
		return append(omissions, "other orders of maps, selects and timer ties, and other random numbers")
	}
	return append(omissions, "switches at channels, locks and atomics, and the orders of maps and selects")
}
