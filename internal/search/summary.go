package search

import (
	"fmt"
	"strings"
	"time"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/report"
)

// FormatDigest returns the digest as the summary and the result file show it.
func (r *Result) FormatDigest() string { return fmt.Sprintf("%016x", uint64(r.Digest)) }

// FormatSummary says what a search that passed has covered.
func (r *Result) FormatSummary() string {
	var b strings.Builder
	passedCount := r.RunCount - r.InconclusiveCount
	if e := r.Enumeration; e == nil {
		fmt.Fprintf(&b, "%s pass in %v (seed %d, %s control, digest %s)\n",
			report.FormatCount(passedCount, "run"), r.Elapsed.Round(time.Millisecond), r.Seed, r.Level, r.FormatDigest())
	} else {
		scope := fmt.Sprintf("of up to %s, %s and %s", report.FormatCount(e.Bounds.Steps, "step"),
			report.FormatCount(e.Bounds.Switches, "switch"), report.FormatCount(e.Bounds.Faults, "fault"))
		if r.Shard.IsPartial() {
			scope += " in shard " + r.Shard.String()
		}
		if e.Complete {
			fmt.Fprintf(&b, "all %d pass: every history %s (%s control)\n", passedCount, scope, r.Level)
		} else {
			fmt.Fprintf(&b, "NOT EXHAUSTIVE: only %d of the histories %s were run (%s control)\n", passedCount, scope, r.Level)
		}
		for _, omission := range e.Omissions {
			fmt.Fprintf(&b, "  not enumerated: %s\n", omission)
		}
	}
	r.writeCounts(&b)
	if r.ColdRunCount > 0 {
		fmt.Fprintf(&b, "  cold start: %s in fresh processes, because the first runs initialize state\n", report.FormatCount(r.ColdRunCount, "more run"))
	}
	if r.InconclusiveCount > 0 {
		fmt.Fprintf(&b, "  discarded:  %s. %s\n", report.FormatCount(r.InconclusiveCount, "run"), r.explainInconclusiveRuns())
	}
	if r.TruncatedDrainCount > 0 {
		fmt.Fprintf(&b, "  truncated:  %s\n", report.FormatCount(r.TruncatedDrainCount, "drain"))
	}
	if len(r.External) > 0 {
		fmt.Fprintf(&b, "  NOT SIMULATED: %s\n", strings.Join(r.External, ", "))
	}
	return b.String()
}

// explainExternal returns the notice about network operations that were not simulated.
func explainExternal(operations []string) string {
	return "not simulated: " + strings.Join(operations, ", ") + "\nWhat is outside the run has no faults and keeps its state, so runs may not repeat. " +
		"Start the server inside the scenario, or call simnet.New to make such an operation an error."
}

func (r *Result) writeCounts(b *strings.Builder) {
	var unreached []string
	for _, class := range []executor.CounterClass{executor.Commands, executor.Steps, executor.Faults, executor.Conditions} {
		var counts []string
		for _, counter := range r.ListCounters(class) {
			counts = append(counts, fmt.Sprintf("%s %d", counter, r.Counts[counter]))
		}
		if counts != nil {
			fmt.Fprintf(b, "  %-11s %s\n", class+":", strings.Join(counts, ", "))
		}
		for _, counter := range r.listUnreached(class) {
			unreached = append(unreached, counter.String())
		}
	}
	if unreached != nil {
		fmt.Fprintf(b, "  NEVER HAPPENED: %s\n", strings.Join(unreached, ", "))
	}
}
