package search

import (
	"context"
	"fmt"
	"time"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/strategy"
	"github.com/settlesim/settle/internal/triage"
)

// An explorer holds the state of one search for new failures.
type explorer struct {
	Search
	ctx    context.Context
	runner executor.Executor
	result Result
	// profile is that of the warm-up. The runs of the warm-up, and their digests, follow.
	profile       strategy.ScenarioProfile
	warmUp        []executor.RunSpec
	warmUpDigests []uint64
	// dependency, unless it is empty, says how the runs in one process affect each other.
	dependency string
	// poolSites holds the sites whose survivors have been found not to leak.
	poolSites map[string]bool

	startTime, lastProgressTime time.Time
}

// explore makes new runs, until one fails or the runs or the time are used up.
func (s *Search) explore(ctx context.Context) Result {
	e := &explorer{Search: *s, ctx: ctx, result: s.newResult(), poolSites: map[string]bool{}, startTime: time.Now(), lastProgressTime: time.Now()}
	if e.RunCount > 0 && e.RunCount <= e.Shard.Index && e.Bounds == nil {
		e.Shard = strategy.Shard{} // A shard that owns none of the few runs makes them all.
	}
	switch first := e.FirstRun; {
	case e.Bounds != nil:
		e.runner = e.Local
		e.enumerate()
	case first != nil && first.Failure != nil:
		e.FreshProcess, e.runner = true, e.Spawner
		e.mergeRun(1, &executor.RunSpec{}, first)
	default:
		e.sample()
	}
	if e.result.Unexplored {
		e.notifyf("it was not explored: %s", unexploredReason)
		e.result.Statistics = executor.Statistics{RunCount: 1}
	} else if e.result.Failure == nil {
		e.checkCoverage()
	}
	e.result.Elapsed = time.Since(e.startTime)
	return e.result
}

const unexploredReason = "a run that passes here fails in a process of its own. Does the test rely on what another test has set up?"

// freshProcessDivisor divides the default number of runs when each needs a process of its own.
const freshProcessDivisor = 10

// sample makes a random search. It starts again in fresh processes if runs depend on each other.
func (e *explorer) sample() {
	var release func()
	e.runner, release = e.openExecutor()
	defer release()
	if e.makeRandomRuns(); e.result.Failure != nil || e.result.Unexplored {
		return
	}
	if !e.needsFreshProcesses() {
		e.exploreColdStart()
		return
	}
	e.notifyf("runs depend on each other: %s\nEach run now gets a fresh process, which is slower.", e.dependency)
	if e.RunCountIsDefault {
		e.RunCount, e.startTime = max(e.RunCount/freshProcessDivisor, e.Shard.Index+1), time.Now()
	}
	e.FreshProcess, e.runner, e.result = true, e.Spawner, e.newResult()
	e.profile, e.warmUp, e.warmUpDigests = strategy.ScenarioProfile{}, nil, nil
	e.makeRandomRuns()
}

func (e *explorer) needsFreshProcesses() bool {
	return e.dependency != "" && !e.FreshProcess && e.Spawner != nil && e.Bounds == nil
}

func (e *explorer) makeRandomRuns() {
	number := 1
	for ; number <= strategy.WarmUpRunCount; number++ {
		if !e.mayStart(number) {
			return
		}
		spec := executor.NewSearchSpec(number, e.profile)
		run := e.runner.Run(spec)
		if number == 1 && e.Isolated {
			e.startTime = time.Now() // A slow TestMain in the worker must not use up the time of the search.
		}
		if e.Shard.Owns(number) && !e.mergeRun(number, &spec, &run) {
			return
		}
		e.profile.Merge(run.Profile)
		e.warmUp, e.warmUpDigests = append(e.warmUp, spec), append(e.warmUpDigests, run.Digest)
	}
	if e.WorkerCount > 1 && !e.FreshProcess {
		e.sampleInWorkers(number)
		return
	}
	for size := batchSize(1); e.mayStart(number); {
		spec := e.newBatchSpec(number, size)
		batch := executor.RunBatch(e.runner, spec)
		if !e.merge(batch) {
			return
		}
		number, size = spec.Last+1, size.adapt(spec, batch.Elapsed)
	}
}

// A batchSize is the number of runs in a batch, those of other shards included. It has no effect
// on the result.
type batchSize int

// adapt returns the size at which a batch should take a few hundredths of a second.
func (size batchSize) adapt(previous executor.BatchSpec, elapsed time.Duration) batchSize {
	const target = 30 * time.Millisecond
	return max(1, min(2*size, batchSize(target*time.Duration(previous.Last-previous.First+1)/max(elapsed, 1))))
}

func (e *explorer) newBatchSpec(first int, size batchSize) executor.BatchSpec {
	return executor.BatchSpec{First: first, Last: min(first+int(size)-1, e.getLastRunNumber()), Shard: e.Shard, Profile: e.profile}
}

func (e *explorer) mergeRun(number int, spec *executor.RunSpec, run *executor.Result) bool {
	var batch executor.Batch
	batch.Add(number, spec, run)
	return e.merge(batch)
}

const (
	minProgressInterval = 2 * time.Second
	// A search in which most runs are inconclusive ends after this many of them.
	maxInconclusiveCount = 100
)

// merge adds a batch to the result, and reports whether the search continues.
func (e *explorer) merge(batch executor.Batch) bool {
	if !e.examineSurvivals(batch.Survivals) {
		return false
	}
	// A task that had to be abandoned after a timeout is a dependency by itself.
	if batch.Dependency != "" && e.dependency == "" && !e.FreshProcess && (batch.Failed == nil || !batch.Failed.Failure.Timeout) {
		if e.dependency = batch.Dependency; e.needsFreshProcesses() {
			return false
		}
		e.notifyf("runs may depend on each other: %s", e.dependency)
	}
	if len(batch.External) > 0 && len(e.result.External) == 0 {
		e.Notify(explainExternal(batch.External))
	}
	e.result.Merge(batch.Statistics)
	for _, runDigest := range batch.Digests {
		e.result.Digest = e.result.Digest.Add(runDigest)
	}
	if batch.Failed != nil {
		e.processFailure(batch.Last, batch.Failed)
		return false
	}
	if e.Duration > 0 && !e.RunCountIsDefault && time.Since(e.lastProgressTime) >= max(minProgressInterval, e.Duration/50) {
		e.lastProgressTime = time.Now()
		e.notifyf("%v of %v: %s pass", time.Since(e.startTime).Round(time.Second), e.Duration, report.FormatCount(e.result.RunCount, "run"))
	}
	return e.result.InconclusiveCount < maxInconclusiveCount || !e.result.isMostlyInconclusive()
}

// examineSurvivals reports whether all the goroutines that survived their runs belong to pools.
func (e *explorer) examineSurvivals(survivals []executor.Survival) bool {
	for _, survival := range survivals {
		if e.poolSites[survival.Site] {
			continue
		}
		e.result.TimeToFailure = time.Since(e.startTime)
		if e.result.Failure = e.newTriage(e.runner, e.profile).ProcessSurvival(e.ctx, survival); e.result.Failure != nil {
			e.result.RunCount = survival.Number
			return false
		}
		e.poolSites[survival.Site] = true
	}
	return true
}

func (e *explorer) processFailure(number int, run *executor.Result) {
	e.result.TimeToFailure = time.Since(e.startTime)
	// A failure in another process counts only if the run that passed in this one passes there too.
	if first := e.FirstRun; first != nil && first.Failure == nil {
		baseline := e.Spawner.Run(executor.RunSpec{History: &first.History, Budget: first.Budget})
		if e.result.Unexplored = baseline.Failure != nil && e.ctx.Err() == nil; e.result.Unexplored {
			return
		}
	}
	t := e.newTriage(e.runner, e.profile)
	found := triage.Finding{Result: *run, RunNumber: number}
	if !e.FreshProcess && len(e.warmUp) > 0 {
		found.PassedRuns = e.warmUp[:1:1]
		if previous := number - max(e.Shard.Count, 1); previous > strategy.WarmUpRunCount {
			found.PassedRuns = append(found.PassedRuns, executor.NewSearchSpec(previous, e.profile))
		}
	}
	if !run.Crashed {
		e.result.Failure = t.Process(e.ctx, found)
	} else if !t.Isolated {
		e.reportCrash(number, fmt.Sprintf("in run %d", number), run.Failure)
	}
	if e.result.Failure == nil && t.Isolated {
		e.dependency = fmt.Sprintf("run %d fails only after other runs in the same process", number)
	}
}

// fail ends the search with a failure that has no history.
func (e *explorer) fail(kind record.FailureKind, format string, args ...any) {
	e.result.Failure = triage.NewFailure(kind, format, args...)
	e.result.Failure.RunNumber = e.result.RunCount
}
