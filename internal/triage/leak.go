package triage

import (
	"context"
	"time"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/record"
)

// Survivors leak if their number still grows after this many repetitions of their run. The counts
// exceed the usual sizes of a pool. A slow run gets the smaller one.
const (
	maxGrowthRunCount = 1100
	minGrowthRunCount = 130
	growthTimeout     = 10 * time.Second
)

// ProcessSurvival returns nil if the goroutines that survived a run belong to a pool that starts
// once or grows to a bound. Otherwise it processes the run as a leak.
func (t Triage) ProcessSurvival(ctx context.Context, survival executor.Survival) *Failure {
	run, leaks := t.detectLeak(ctx, survival.Spec, survival.Site)
	if !leaks {
		return nil
	}
	return t.Process(ctx, Finding{Result: run, RunNumber: survival.Number})
}

// detectLeak repeats a run in one process for as long as it adds survivors at that site. If it
// never stops doing so, detectLeak returns the run as a failure, and has t treat every later run alike.
func (t *Triage) detectLeak(ctx context.Context, spec executor.RunSpec, site string) (first executor.Result, leaks bool) {
	session := t.Executor
	if t.Spawner != nil && spec.Source == nil {
		w := t.Spawner.Start()
		defer w.Close()
		session = w
	}
	spec.LeakSite = site
	if first = session.Run(spec); !first.Failure.SameAs(&record.Failure{Kind: record.Leak, Name: site}) {
		return first, false
	}
	start, repetition := time.Now(), executor.RunSpec{History: &first.History, Saved: spec.Saved, Budget: first.Budget, LeakSite: site}
	if spec.History != nil {
		repetition.History = spec.History
	}
	for count := 1; count < minGrowthRunCount || count < maxGrowthRunCount && time.Since(start) < growthTimeout; count++ {
		// A pool that replaces its workers has survivors in every run, but their number does not grow.
		// The tolerance is for goroutines that have nothing to do with the run.
		const tolerance = 16
		run := session.Run(repetition)
		if !run.Failure.SameAs(first.Failure) || run.GoroutineCount-first.GoroutineCount < count/2-tolerance || ctx.Err() != nil {
			return first, false
		}
	}
	if t.leakSite, t.Isolated = site, false; t.Fallback != nil && spec.Source == nil {
		t.Executor, t.Fallback = t.Fallback, nil // The goroutines that earlier runs leaked could affect a replay.
	}
	return first, true
}
