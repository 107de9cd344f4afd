package search

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/executor/executortest"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/strategy"
)

func newSearch(settings Settings, run executortest.Func) *Search {
	return &Search{
		Settings: settings, Check: executor.CheckID{Test: "TestShop"}, Capabilities: record.Capabilities{Level: record.Plain},
		Local: run, Notify: func(string) {},
	}
}

func newCountedRun(class executor.CounterClass, name string, value int) executor.Result {
	return executor.Result{Counts: []executor.Count{{Class: class, Name: name, Value: value}}}
}

func requireFailure(t *testing.T, result Result, kind record.FailureKind, message string) {
	t.Helper()
	require.NotNil(t, result.Failure)
	require.Equal(t, kind, result.Failure.Report.Failure.Kind)
	require.Contains(t, result.Failure.Report.Failure.Message, message)
}

func TestSearchStopsAtTheFirstFailure(t *testing.T) {
	result := newSearch(Settings{RunCount: 1000}, func(spec executor.RunSpec) executor.Result {
		result := executortest.FailIf(spec.Number >= 77 || spec.History != nil, "bug")
		result.History.Level = record.Plain
		return result
	}).Run(t.Context())
	requireFailure(t, result, record.Invariant, "")
	require.Equal(t, []int{77, 77}, []int{result.RunCount, result.Failure.RunNumber})
}

func TestEveryShardLearnsFromTheWholeWarmUpAndNoMore(t *testing.T) {
	total := 0
	for index := range 3 {
		result := newSearch(Settings{RunCount: 100, Shard: strategy.Shard{Index: index, Count: 3}}, func(spec executor.RunSpec) executor.Result {
			require.Equal(t, min(spec.Number-1, strategy.WarmUpRunCount), spec.Profile.PointCount)
			result := newCountedRun(executor.Commands, "put", spec.Number)
			result.Profile.PointCount = spec.Number
			return result
		}).Run(t.Context())
		total += result.Counts[executor.Counter{Class: executor.Commands, Name: "put"}]
	}
	require.Equal(t, 100*101/2, total)
}

func TestDigestDependsOnEveryRun(t *testing.T) {
	digests := map[string]bool{}
	for changed := range 21 {
		result := newSearch(Settings{RunCount: 20}, func(spec executor.RunSpec) (result executor.Result) {
			if spec.Number == changed {
				result.Digest = 1
			}
			return result
		}).Run(t.Context())
		digests[result.FormatDigest()] = true
	}
	require.Len(t, digests, 21)
}

func TestConditionMustBeReached(t *testing.T) {
	search := func(runCount int) Result {
		return newSearch(Settings{RunCount: runCount}, func(spec executor.RunSpec) executor.Result {
			return newCountedRun(executor.Conditions, "sold out", spec.Number/50)
		}).Run(t.Context())
	}
	requireFailure(t, search(49), record.Vacuous, `no run of 49 reached the condition "sold out"`)
	require.Nil(t, search(50).Failure)
}

func TestMostRunsMustBeConclusive(t *testing.T) {
	search := func(undecidedPerTen int) Result {
		return newSearch(Settings{RunCount: 50}, func(spec executor.RunSpec) executor.Result {
			if spec.Number%10 < undecidedPerTen {
				return executor.Result{Undecided: "register"}
			}
			return executor.Result{TruncatedDrainCount: 2}
		}).Run(t.Context())
	}
	requireFailure(t, search(6), record.Limit, `The check "register" reached its bound`)
	result := search(1)
	require.Nil(t, result.Failure)
	require.Regexp(t, `(?s)^45 runs pass.*discarded: +5 runs.*truncated: +90 drains`, result.FormatSummary())
	file := result.newResultFile()
	require.Equal(t, []int{5, 90}, []int{file.InconclusiveCount, file.TruncatedDrainCount})
}

func TestInterruptedSearchForARunCountFails(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := newSearch(Settings{RunCount: 1000}, func(spec executor.RunSpec) executor.Result {
		if spec.Number == 3 {
			cancel()
		}
		return executor.Result{}
	}).Run(ctx)
	requireFailure(t, result, record.Limit, "only 3 runs of 1000")
}

func TestExhaustiveSearchIsCompleteOnlyIfItFinishes(t *testing.T) {
	search := func(settings Settings) Result {
		settings.Bounds = &strategy.Bounds{}
		return newSearch(settings, func(spec executor.RunSpec) executor.Result {
			spec.Source.Start()
			spec.Source.ChooseIndex(3)
			spec.Source.ChooseIndex(4)
			return executor.Result{}
		}).Run(t.Context())
	}
	result := search(Settings{RunCount: 12, RunCountIsDefault: true})
	require.Contains(t, result.FormatSummary(), "all 12 pass")
	result = search(Settings{RunCount: 11})
	require.Contains(t, result.FormatSummary(), "NOT EXHAUSTIVE: only 11")
	requireFailure(t, search(Settings{RunCount: 11, RunCountIsDefault: true}), record.Limit, "more than 11 histories")
	result = search(Settings{Shard: strategy.Shard{Index: 1, Count: 2}})
	require.Regexp(t, "all 6 pass: .* in shard 1/2", result.FormatSummary())
}

func TestResultFilesOfShardsDoNotOverwriteEachOther(t *testing.T) {
	directory := t.TempDir()
	for runCount, index := range []int{0, 1, 1, 0} {
		result := Result{Name: "TestShop/a b", RunCount: runCount, Shard: strategy.Shard{Index: index, Count: 2}}
		require.NoError(t, result.WriteFiles(directory))
	}
	paths, err := filepath.Glob(filepath.Join(directory, "*"))
	require.NoError(t, err)
	runCounts := map[string]int{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		var file ResultFile
		require.NoError(t, json.Unmarshal(data, &file))
		runCounts[file.Shard] += file.RunCount
	}
	require.Equal(t, map[string]int{"0/2": 3, "1/2": 2}, runCounts)
}

func TestSomeCommandMustRun(t *testing.T) {
	search := func(runCount int) Result {
		return newSearch(Settings{RunCount: runCount}, func(spec executor.RunSpec) executor.Result {
			run := newCountedRun(executor.Commands, "refund", spec.Number/50)
			run.Counts = append(run.Counts, executor.Count{Class: executor.Commands, Name: "audit"})
			return run
		}).Run(t.Context())
	}
	requireFailure(t, search(49), record.Vacuous, `no command was run in 49 runs; check the preconditions of ["audit" "refund"]`)
	require.Nil(t, search(50).Failure)
}

func TestShardWithoutRunsOfItsOwnMakesThemAll(t *testing.T) {
	for _, settings := range []Settings{{RunCount: 2}, {Bounds: &strategy.Bounds{}}} {
		for index, expected := range []int{1, 1, 2, 2} {
			settings.Shard = strategy.Shard{Index: index, Count: 4}
			result := newSearch(settings, func(spec executor.RunSpec) executor.Result {
				if spec.Source != nil {
					spec.Source.Start()
					spec.Source.ChooseIndex(2)
				}
				return executor.Result{}
			}).Run(t.Context())
			require.Equal(t, expected, result.RunCount, "shard %d of %+v", index, settings)
		}
	}
}

// sleepInEachRun returns an executor whose runs take that long, and reach a condition from that run on.
func sleepInEachRun(duration time.Duration, firstReachingRun int) executortest.Func {
	return func(spec executor.RunSpec) executor.Result {
		time.Sleep(duration)
		return newCountedRun(executor.Conditions, "sold out", spec.Number/firstReachingRun)
	}
}

func TestDefaultSearchOfASlowScenarioIsLimitedByTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notice string
		search := func(isDefault bool, firstReachingRun int) Result {
			s := newSearch(Settings{RunCount: 5000, RunCountIsDefault: isDefault}, sleepInEachRun(time.Second, firstReachingRun))
			s.Notify = func(message string) { notice = message }
			return s.Run(t.Context())
		}
		require.Nil(t, search(true, 1).Failure)
		require.Contains(t, notice, "stopped after 30s and 30 runs of the default 5000")
		require.Equal(t, 5000, search(false, 1).RunCount)

		extended := search(true, 70)
		require.Nil(t, extended.Failure)
		require.Equal(t, 70, extended.RunCount)
		requireFailure(t, search(true, 1000), record.Vacuous, "no run of 120")
	})
}

func TestTimedSearchMakesSomeRunsOrFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		search := func(deadline, timeout time.Duration) Result {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			return newSearch(Settings{Duration: time.Hour, Deadline: time.Now().Add(deadline)}, sleepInEachRun(50*time.Millisecond, 1)).Run(ctx)
		}
		for deadline, expected := range map[time.Duration]int{time.Minute: 1201, 0: minRunCount} {
			result := search(deadline, time.Hour)
			require.Nil(t, result.Failure)
			require.True(t, result.Interrupted)
			require.Equal(t, expected, result.RunCount)
		}
		requireFailure(t, search(0, 0), record.Limit, "-timeout left time for only 0 runs")
	})
}
