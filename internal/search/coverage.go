package search

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/strategy"
)

func (r *Result) isMostlyInconclusive() bool { return r.InconclusiveCount*2 > r.RunCount }

// listUnreached returns the counters of a class that stayed at zero.
func (r *Result) listUnreached(class executor.CounterClass) (counters []executor.Counter) {
	for _, counter := range r.ListCounters(class) {
		if r.Counts[counter] == 0 {
			counters = append(counters, counter)
		}
	}
	return counters
}

func (r *Result) hasRunNoCommand() bool {
	unreachedCount := len(r.listUnreached(executor.Commands))
	return unreachedCount > 0 && unreachedCount == len(r.ListCounters(executor.Commands))
}

// checkCoverage fails a search whose runs passed without testing what they were meant to.
func (e *explorer) checkCoverage() {
	r := &e.result
	unreachedConditions := r.listUnreached(executor.Conditions)
	switch {
	case r.Interrupted && e.Duration == 0:
		e.fail(record.Limit, "go test's -timeout is near, and only %s of %d are made; ask for fewer, or for more time",
			report.FormatCount(r.RunCount, "run"), e.RunCount)
	case r.Interrupted && errors.Is(e.ctx.Err(), context.DeadlineExceeded) && !e.hasMinimumRuns() && e.FirstRun == nil:
		e.fail(record.Limit, "go test's -timeout left time for only %s; give a longer -timeout, or a shorter -sim.time", report.FormatCount(r.RunCount, "run"))
	case r.Interrupted:
		e.notifyf("stopped early, after %s, for an interrupt or for go test's -timeout", report.FormatCount(r.RunCount, "run"))
	case r.Enumeration != nil && e.RunCountIsDefault && r.RunCount == e.RunCount && !r.Enumeration.Complete:
		e.fail(record.Limit, "there are more than %d histories within the bounds.\n"+
			"Narrow the bounds, give the scenario a StateKey, or allow more with sim.Runs or -sim.time.", e.RunCount)
	case r.Enumeration != nil && e.Bounds.Steps == 0 && len(r.ListCounters(executor.Commands)) > 0:
		e.fail(record.Vacuous, "the bounds allow no step, so no command was run; set Bounds.Steps")
	case r.isMostlyInconclusive():
		e.fail(record.Limit, "%d of %d runs were inconclusive, so a pass would mean little.\n%s", r.InconclusiveCount, r.RunCount, r.explainInconclusiveRuns())
	case r.hasRunNoCommand() && (r.RunCount >= strategy.WarmUpRunCount || r.Enumeration != nil && !e.Shard.IsPartial()):
		e.fail(record.Vacuous, "no command was run in %s; check the preconditions of %q",
			report.FormatCount(r.RunCount, "run"), r.ListCounters(executor.Commands))
	case len(unreachedConditions) > 0 && !e.Shard.IsPartial():
		var message strings.Builder
		for _, condition := range unreachedConditions {
			fmt.Fprintf(&message, "no run of %d reached the condition %q\n", r.RunCount, condition.Name)
		}
		e.fail(record.Vacuous, "%sChange the commands or their arguments so that some do, or make more runs.", &message)
	case r.TimeLimited:
		e.notifyf("stopped after %v and %s of the default %d; sim.Runs or -sim.time asks for more",
			time.Since(e.startTime).Round(time.Second), report.FormatCount(r.RunCount, "run"), e.RunCount)
	}
}

func (r *Result) explainInconclusiveRuns() string {
	if r.UndecidedCheck != "" {
		return fmt.Sprintf("The check %q reached its bound without a result.", r.UndecidedCheck)
	}
	return "In each, something that cannot wait, such as a precondition or a state key, needed a lock that a suspended task held."
}
