package triage

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/shrink"
)

const defaultShrinkTime = 30 * time.Second

// minimize returns a traced run of the smallest history that fails as the finding does. If the
// failure does not repeat, it returns the finding as a failure of the kind nondeterminism.
func (t *Triage) minimize(ctx context.Context, f *Failure, found *Finding) executor.Result {
	conclusiveBudget := min(found.Budget, record.FullBudget)
	confirmBudget := conclusiveBudget
	if isExpensive(&found.Result) {
		confirmBudget = t.selectBudget(&found.Result, false)
	}
	confirmed, problem := t.confirm(f, found, confirmBudget)
	if problem != "" {
		return markNondeterministic(f, found, problem)
	}
	if confirmBudget == conclusiveBudget && confirmed.Digest != found.Digest {
		f.AddNote("It fails every time, but not always by the same events. " + report.DescribeFirstDifference(found.Trace, confirmed.Trace) +
			"\n" + DescribeNondeterminism(t.Capabilities) + formatProbableCause(found))
	}
	shrinkBudget := confirmBudget
	if !isExpensive(&found.Result) {
		shrinkBudget = t.selectBudget(&found.Result, false)
	}

	ctx, cancel := context.WithTimeout(ctx, cmp.Or(t.ShrinkTime, defaultShrinkTime))
	defer cancel()
	// Shrinking under a small budget is much quicker, but may end at a history that fails only under it.
	for _, budget := range slices.Compact([]record.Budget{shrinkBudget, min(shrinkBudget, record.FullBudget)}) {
		smallest, runCount := shrink.Shrink(confirmed.History, func(h history.History, m shrink.Mutation) shrink.Result {
			run := t.run(executor.RunSpec{History: &h, Mutation: m, MutationSeed: t.Seed, Budget: budget, AcceptProvisional: true})
			return shrink.Result{Fails: run.Failure.SameAs(found.Failure), History: run.History, OptionCount: run.OptionCount}
		}, func() bool { return ctx.Err() != nil })
		f.ShrinkRunCount += runCount
		timedOut := ctx.Err() != nil
		if verified, ok := t.verify(smallest, found.Failure, conclusiveBudget); ok {
			if timedOut {
				f.AddNote("Shrinking ran out of time, so a shorter history may fail too.")
			}
			return verified
		}
	}
	verified, ok := t.verify(confirmed.History, found.Failure, conclusiveBudget)
	if !ok {
		return markNondeterministic(f, found, t.describeMismatch(found, &verified))
	}
	return verified
}

// isExpensive reports whether the run may have had to exhaust a limit in order to fail.
func isExpensive(run *executor.Result) bool {
	return run.Budget == record.ExactBudget || run.Failure.Name == record.StackOverflow ||
		slices.Contains([]record.FailureKind{record.Deadlock, record.Leak, record.Limit, record.Stuck}, run.Failure.Kind)
}

// selectBudget returns the smallest budget under which the failure of the run repeats. It reduces
// the watchdog timeout only if every replay would otherwise have to wait for it.
func (t *Triage) selectBudget(run *executor.Result, saved bool) record.Budget {
	budgets := []record.Budget{record.ShrinkBudget}
	if run.Failure.Timeout {
		budgets[0] = record.MinimalBudget
	}
	if run.Budget == record.ExactBudget {
		budgets = append(budgets, record.FullBudget)
	}
	for _, budget := range budgets {
		if t.run(executor.RunSpec{History: &run.History, Saved: saved, Budget: budget, AcceptProvisional: true}).Failure.SameAs(run.Failure) {
			return budget
		}
	}
	return min(run.Budget, record.FullBudget)
}

// verify replays the bytes that would be saved for h. It returns a traced replay and true if they
// fail as expected, and otherwise a replay that did not.
func (t *Triage) verify(h history.History, expected *record.Failure, budget record.Budget) (replay executor.Result, ok bool) {
	candidates := []history.History{h.Renumber()}
	if bySeeds, changed := replaceValuesWithSeeds(h.Renumber()); changed {
		candidates = append(candidates, bySeeds)
	}
	for _, candidate := range candidates {
		decoded, err := history.Decode(history.Encode(candidate))
		if err != nil {
			decoded = candidate // It exceeds the limits of a file, and its failure must still be reported.
		}
		if replay, ok = t.replayRepeatedly(executor.RunSpec{History: &decoded, Saved: true, Budget: budget}, expected); ok {
			copyReferencedValues(candidate, replay.History)
			replay.History = candidate
			break
		}
	}
	return replay, ok
}

// replaceValuesWithSeeds stores every argument as its seed. That reproduces a failure for which
// an equal value is not enough, as when a generator returns a map that the model shares.
func replaceValuesWithSeeds(h history.History) (_ history.History, changed bool) {
	for _, step := range h.Steps {
		for i := range step.Args {
			changed = changed || step.Args[i].JSON != nil
			step.Args[i].JSON = nil
		}
	}
	return h, changed
}

// copyReferencedValues has h print the arguments that come from earlier steps as they were in the
// traced run, because they may be random identifiers.
func copyReferencedValues(h, traced history.History) {
	for i, step := range traced.Steps[:min(len(traced.Steps), len(h.Steps))] {
		for _, arg := range step.Args {
			isCounterpart := func(a history.Arg) bool { return a.Label == arg.Label && (a.Ref != nil || a.Repeated) }
			if j := slices.IndexFunc(h.Steps[i].Args, isCounterpart); j >= 0 && arg.Printed != "" {
				h.Steps[i].Args[j].Printed = arg.Printed
			}
		}
	}
}
