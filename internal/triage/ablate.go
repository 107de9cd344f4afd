package triage

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
)

// Ablation is abandoned after this many removals, or after this long.
const (
	maxAblationCount = 32
	ablationTimeout  = 3 * time.Second
)

// ablate marks the events of the deviations, crashes and stops without which the traced run does
// not have its failure. It reports whether it tried all of them, and marks none otherwise.
func (t *Triage) ablate(ctx context.Context, run *executor.Result) bool {
	ctx, cancel := context.WithTimeout(ctx, ablationTimeout)
	defer cancel()
	getBudget := sync.OnceValue(func() record.Budget { return t.selectBudget(run, true) })
	var required []*report.Event
	ablationCount := 0
	for i, event := range run.Trace {
		ablated, ok := removeCause(run.History, event)
		if !ok {
			continue
		}
		if ablationCount++; ablationCount > maxAblationCount || ctx.Err() != nil {
			return false
		}
		spec := executor.RunSpec{History: &ablated, Saved: true, Budget: getBudget(), AcceptProvisional: true}
		replay := t.run(spec)
		if replay.Provisional && spec.Budget > record.FullBudget && replay.Failure.SameAs(run.Failure) {
			spec.Budget = record.FullBudget
			replay = t.run(spec)
		}
		if !replay.IsInconclusive() && !replay.Failure.SameAs(run.Failure) {
			required = append(required, &run.Trace[i])
		}
	}
	for _, event := range required {
		event.Required = true
	}
	return true
}

// removeCause returns h without the deviation, crash or stop that the event records. It reports
// false for any other event.
func removeCause(h history.History, event report.Event) (history.History, bool) {
	if position := event.Deviation; position > 0 && position <= len(h.Deviations) {
		h.Deviations = slices.Concat(h.Deviations[:position-1], h.Deviations[position:])
		return h, true
	}
	if event.Kind != record.StepEvent {
		return h, false
	}
	index := slices.IndexFunc(h.Steps, func(step history.Step) bool {
		return step.ID == event.Step && step.Target != "" && (step.Name == history.Crash || step.Name == history.Stop)
	})
	if index >= 0 {
		h.Steps = slices.Concat(h.Steps[:index], h.Steps[index+1:])
	}
	return h, index >= 0
}
