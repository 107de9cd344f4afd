package search

import (
	"time"

	"github.com/settlesim/settle/internal/executor"
)

// The runs in fresh processes end with the first of these limits.
const (
	maxColdRunCount = 100
	maxColdDuration = 5 * time.Second
)

// exploreColdStart makes more runs, each in a fresh process, if the first runs of the search did
// something that later runs cannot do, such as initializing a singleton. A race in that code can
// occur only once in a process.
func (e *explorer) exploreColdStart() {
	if e.Spawner == nil || e.FreshProcess || !e.Capabilities.ControlsRuntime || e.result.Interrupted || !e.detectInitialization() {
		return
	}
	e.FreshProcess, e.runner = true, e.Spawner
	start := time.Now()
	// Run 1 has the default schedule, and it was the first in its process.
	for number := 2; e.result.ColdRunCount < min(e.result.RunCount, maxColdRunCount) && time.Since(start) < maxColdDuration && e.ctx.Err() == nil; number++ {
		if !e.Shard.Owns(number) {
			continue
		}
		e.result.ColdRunCount++
		spec := executor.NewSearchSpec(number, e.profile)
		if run := e.runner.Run(spec); run.Failure != nil {
			e.processColdFailure(spec, &run)
			return
		}
	}
}

// processColdFailure reports the failure of a run, unless it also occurs in another process that
// has made the warm-up. Its cause is then the other process, and not the initialization.
func (e *explorer) processColdFailure(spec executor.RunSpec, run *executor.Result) {
	w := e.Spawner.Start(e.warmUp...)
	failsWhenWarm := w.Run(spec).Failure != nil
	if w.Close(); failsWhenWarm {
		e.result.ColdRunCount = 0
		e.notifyf("its first runs initialize state, and that code was not explored: %s", unexploredReason)
	} else if e.processFailure(spec.Number, run); e.result.Failure != nil {
		e.result.Failure.AddNote("It was found in a fresh process, because the first runs initialize state that later runs reuse.")
	}
}

// detectInitialization repeats the warm-up, and reports whether any of its runs has changed.
func (e *explorer) detectInitialization() bool {
	for i, spec := range e.warmUp {
		if e.stateDependent || e.runner.Run(spec).Digest != e.warmUpDigests[i] {
			return true
		}
	}
	return false
}
