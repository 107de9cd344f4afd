package search

import (
	"context"
	"fmt"
	"time"

	"github.com/settlesim/settle/internal/digest"
	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/strategy"
	"github.com/settlesim/settle/internal/triage"
)

// Settings say how much to search, and where.
type Settings struct {
	Seed uint64
	// RunCount and Duration end the search, whichever comes first. Zero means no limit.
	RunCount int
	Duration time.Duration
	// RunCountIsDefault means that the user asked for neither of the two.
	RunCountIsDefault bool
	// Deadline, unless it is zero, interrupts a search with a Duration once it has made some runs.
	Deadline time.Time

	WorkerCount  int
	Shard        strategy.Shard
	FreshProcess bool
	// Bounds is set for an exhaustive search.
	Bounds *strategy.Bounds

	ShrinkTime    time.Duration
	ReplayOptions triage.ReplayOptions
}

// A Search looks for a failure of one scenario.
type Search struct {
	Settings
	Check        executor.CheckID
	Capabilities record.Capabilities
	// Local makes runs in this process.
	Local executor.Executor
	// Isolated means that the scenario may run only once in this process, so that the search makes
	// its runs in a worker process. If FirstRun is set, it is that one run, and Local is not used.
	Isolated bool
	FirstRun *executor.Result
	// Spawner is nil if the search cannot start worker processes, and Store if it saves nothing.
	Spawner *executor.Spawner
	Store   *triage.Store
	// Notify is given what the user should see at once, even if the search passes.
	Notify func(message string)

	// stateDependent means that the replays of a saved history differed from each other.
	stateDependent bool
	// processed holds the failures that RunInput has returned, by kind and name.
	processed map[[2]string]*triage.Failure
}

// A Result is what a search or a replay found.
type Result struct {
	executor.Statistics
	Name    string
	Level   record.Level
	Seed    uint64
	Shard   strategy.Shard
	Digest  digest.Sum // Digest combines the digests of all runs, in order.
	Failure *triage.Failure
	// Interrupted means that the context ended the search early.
	Interrupted bool
	// Unexplored means that the search was abandoned, because a run that passes in this process fails in any other.
	Unexplored bool
	// TimeLimited means that the scenario was too slow for the default number of runs.
	TimeLimited bool
	// ColdRunCount counts the runs that were made in fresh processes, in addition to RunCount.
	ColdRunCount int
	// Enumeration is set by an exhaustive search.
	Enumeration *Enumeration
	// TimeToFailure does not include the time for shrinking, and Elapsed does.
	TimeToFailure, Elapsed time.Duration
}

func (s *Search) newResult() Result {
	return Result{Name: s.Check.String(), Level: s.Capabilities.Level, Seed: s.Seed, Shard: s.Shard}
}

func (s *Search) notifyf(format string, args ...any) { s.Notify(fmt.Sprintf(format, args...)) }

// newTriage returns a triage that makes its runs on runner.
func (s *Search) newTriage(runner executor.Executor, profile strategy.ScenarioProfile) *triage.Triage {
	t := &triage.Triage{
		Check: s.Check, Capabilities: s.Capabilities, Executor: runner, Spawner: s.Spawner, Store: s.Store,
		Profile: profile, Seed: s.Seed, Shard: s.Shard, ShrinkTime: s.ShrinkTime,
	}
	if s.Spawner != nil && runner != executor.Executor(s.Spawner) {
		t.Fallback, t.Isolated = s.Spawner, s.Isolated
	}
	return t
}

// openExecutor returns the executor that the settings ask for, and a function that releases it.
func (s *Search) openExecutor() (runner executor.Executor, release func()) {
	switch {
	case s.FreshProcess:
		return s.Spawner, func() {}
	case s.Isolated:
		w := s.Spawner.Start()
		return w, w.Close
	}
	return s.Local, func() {}
}

// localFirst makes its first run in this process, and all later runs elsewhere.
type localFirst struct{ next, later executor.Executor }

func (l *localFirst) Run(spec executor.RunSpec) executor.Result {
	runner := l.next
	l.next = l.later
	return runner.Run(spec)
}

// Run replays the saved histories, and makes new runs if they all pass.
func (s *Search) Run(ctx context.Context) Result {
	if result := s.ReplaySaved(ctx); result.Failure != nil {
		return result
	}
	return s.explore(ctx)
}

// ReplaySaved replays the histories in the store, up to the first that fails.
func (s *Search) ReplaySaved(ctx context.Context) Result {
	result := s.newResult()
	if s.Store == nil {
		return result
	}
	paths, err := s.Store.ListPaths()
	if err != nil {
		result.Failure = triage.NewFailure(record.BadHistory, "cannot list the saved histories: %v", err)
	}
	for _, path := range paths {
		if result.Failure == nil {
			result = s.ReplayFile(ctx, path)
		}
	}
	return result
}

// ReplayFile replays the history in a file.
func (s *Search) ReplayFile(ctx context.Context, path string) Result {
	h, err := triage.LoadHistory(path)
	if err != nil {
		result := s.newResult()
		result.Failure = triage.NewFailure(record.BadHistory, "%v\nFix the file, or delete it.", err)
		result.Failure.Path = path
		return result
	}
	return s.replay(ctx, h, path)
}

// ReplayData replays a history that is given as the contents of its file.
func (s *Search) ReplayData(ctx context.Context, data []byte) Result {
	h, err := history.Decode(data)
	if err != nil {
		result := s.newResult()
		result.Failure = triage.NewFailure(record.BadHistory, "cannot read the history: %v", err)
		return result
	}
	return s.replay(ctx, h, "")
}

func (s *Search) replay(ctx context.Context, h history.History, path string) Result {
	start := time.Now()
	runner, release := s.openExecutor()
	defer release()
	if s.Isolated && s.FirstRun == nil {
		runner = &localFirst{next: s.Local, later: runner}
	}
	replay := s.newTriage(runner, strategy.ScenarioProfile{}).Replay(ctx, h, path, s.ReplayOptions)
	s.stateDependent = s.stateDependent || replay.StateDependent
	for _, notice := range replay.Notices {
		s.Notify(notice)
	}
	result := s.newResult()
	if result.External = replay.External; len(result.External) > 0 {
		s.Notify(explainExternal(result.External))
	}
	result.RunCount, result.Digest, result.Failure, result.Elapsed = 1, result.Digest.Add(replay.Digest), replay.Failure, time.Since(start)
	return result
}

// ProbeScenario makes the run in which every choice is the default, and returns its profile.
func (s *Search) ProbeScenario() (profile strategy.ScenarioProfile) {
	profile.Merge(s.Local.Run(executor.RunSpec{Source: &strategy.Bytes{}, Budget: record.SearchBudget}).Profile)
	return profile
}

// RunInput makes the run that a fuzzer's input describes. A failure is shrunk and saved only if its
// identity is new, because the fuzzer goes on to try many variations of the input.
func (s *Search) RunInput(ctx context.Context, input *strategy.Bytes) Result {
	run := s.Local.Run(executor.RunSpec{Source: input, Budget: record.SearchBudget})
	result := s.newResult()
	if result.RunCount = 1; run.Failure == nil {
		return result
	}
	if s.processed == nil {
		s.processed = map[[2]string]*triage.Failure{}
	}
	identity := [2]string{string(run.Failure.Kind), run.Failure.Name}
	if s.processed[identity] == nil {
		s.processed[identity] = s.newTriage(s.Local, input.Profile).Process(ctx, triage.Finding{Result: run, RunNumber: 1})
	}
	result.Failure = s.processed[identity]
	return result
}
