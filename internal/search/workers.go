package search

import (
	"fmt"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/record"
)

// sampleInWorkers makes the runs from that number on in worker processes.
func (e *explorer) sampleInWorkers(number int) {
	if !e.mayStart(number) {
		return
	}
	workers := make([]*executor.Worker, e.WorkerCount)
	for i := range workers {
		workers[i] = e.Spawner.Start(e.warmUp...)
	}
	closeWorkers := func() {
		for _, w := range workers {
			w.CloseInput() // The processes then exit in parallel.
		}
		for _, w := range workers {
			w.Close()
		}
	}
	defer closeWorkers()

	var pending []executor.BatchSpec
	size, sentCount := batchSize(1), 0
	for receivedCount := 0; ; receivedCount++ {
		for ; len(pending) < executor.MaxPendingBatches*len(workers) && e.mayStart(number); sentCount++ {
			spec := e.newBatchSpec(number, size)
			workers[sentCount%len(workers)].SendBatch(spec)
			pending, number = append(pending, spec), spec.Last+1
		}
		if len(pending) == 0 {
			return
		}
		spec, batch := pending[0], workers[receivedCount%len(workers)].ReceiveBatch()
		if batch.Failed != nil {
			closeWorkers()
			if batch.Failed.Crashed {
				e.locateCrash(spec, batch.Failed.Failure)
				return
			}
		}
		if !e.merge(batch) {
			return
		}
		pending, size = pending[1:], size.adapt(spec, batch.Elapsed)
	}
}

// locateCrash repeats, one at a time, the runs of the batch in which a worker process died.
func (e *explorer) locateCrash(spec executor.BatchSpec, crash *record.Failure) {
	if e.ctx.Err() == nil {
		w := e.Spawner.Start(e.warmUp...)
		defer w.Close()
		if !e.merge(executor.RunBatch(w, spec)) {
			return
		}
	}
	e.reportCrash(spec.Last, fmt.Sprintf("in one of the runs from %d to %d, and not when they were repeated", spec.First, spec.Last), crash)
}

// reportCrash fails the search for a worker process that died, unless an interrupt killed it.
func (e *explorer) reportCrash(number int, when string, crash *record.Failure) {
	if e.result.Interrupted = e.ctx.Err() != nil; e.result.Interrupted {
		return
	}
	e.fail(crash.Kind, "a worker process died %s (seed %d): %s", when, e.Seed, crash.Message)
	e.result.Failure.RunNumber = number
	e.result.Failure.Report.ReplayCommand = e.newTriage(e.runner, e.profile).FormatSeedCommand(number, "-sim.workers=2")
}
