package executor

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/engine/plain"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/strategy"
)

var testOptions = Options{Seed: 7, MaxSteps: 5}

// newLocal returns an executor whose runs have the outcome that script returns.
func newLocal(t *testing.T, script func(engine.Config, Input) record.Outcome) *Local {
	program := func(_ *engine.Engine, config engine.Config, input Input) (record.Outcome, Transcript) {
		return script(config, input), Transcript{Counts: []Count{{Counter{Class: Commands, Name: "put"}, 2}}}
	}
	newEngine := func(record.Level) *engine.Engine { return engine.New(plain.NewFactory(t), nil) }
	l := NewLocal(program, testOptions, Host{NewEngine: newEngine, TestFailed: t.Failed})
	t.Cleanup(l.Close)
	return l
}

func TestDiscardedRunIsRepeatedWithItsExclusions(t *testing.T) {
	var choices []int
	l := newLocal(t, func(config engine.Config, input Input) record.Outcome {
		choices = append(choices, input.Source.ChooseIndex(1<<30))
		if count := len(config.Exclusions); count < 2 {
			return record.Outcome{Discarded: true, Exclusion: &record.CheckExclusion{From: count}}
		}
		return record.Outcome{}
	})
	require.False(t, l.Run(RunSpec{Number: 1}).Discarded)
	require.Equal(t, []int{choices[0], choices[0], choices[0]}, choices)
	l.Run(RunSpec{Number: 2})
	require.Len(t, choices, 6, "the next run must start without exclusions")
}

func TestRepetitionsAreBounded(t *testing.T) {
	for step, expected := range map[int]int{0: 2, 1: maxExclusionCount + 1} {
		attemptCount := 0
		result := newLocal(t, func(engine.Config, Input) record.Outcome {
			attemptCount++
			return record.Outcome{Discarded: true, Exclusion: &record.CheckExclusion{From: step * attemptCount}}
		}).Run(RunSpec{Number: 1})
		require.True(t, result.IsInconclusive())
		require.Equal(t, expected, attemptCount)
	}
}

func TestProvisionalFailureIsRepeatedUnderGreaterBudgets(t *testing.T) {
	for _, test := range []struct {
		name             string
		spec             RunSpec
		kind             record.FailureKind
		passesExactly    func(isReplay bool) bool
		expectedAttempts string
		expectedFailure  bool
	}{
		{"it repeats", RunSpec{Number: 1}, record.Limit, func(bool) bool { return false }, "run 0, replay -1, ", true},
		{"it is found under the search budget", NewSearchSpec(2, strategy.ScenarioProfile{}), record.Limit, func(bool) bool { return false }, "run 1, replay 0, replay -1, ", true},
		{"it vanishes", RunSpec{Number: 1}, record.Limit, func(bool) bool { return true }, "run 0, replay -1, run -1, ", false},
		{"only the run repeats it", RunSpec{Number: 1}, record.Limit, func(isReplay bool) bool { return isReplay }, "run 0, replay -1, run -1, ", true},
		{"a replay", RunSpec{History: &history.History{}, Budget: record.ShrinkBudget}, record.Limit, func(bool) bool { return true }, "replay 2, replay 0, replay -1, ", false},
		{"it is accepted", RunSpec{Number: 1, AcceptProvisional: true}, record.Limit, nil, "run 0, ", true},
		{"a data race", RunSpec{Number: 1}, record.Race, nil, "run 0, ", true},
	} {
		attempts := ""
		result := newLocal(t, func(config engine.Config, input Input) record.Outcome {
			isReplay := input.History != nil
			attempts += fmt.Sprintf("%s %d, ", map[bool]string{false: "run", true: "replay"}[isReplay], config.Budget)
			if config.Budget == record.ExactBudget && test.passesExactly(isReplay) {
				return record.Outcome{}
			}
			return record.Outcome{Failure: &record.Failure{Kind: test.kind}, Provisional: config.Budget != record.ExactBudget}
		}).Run(test.spec)
		require.Equal(t, test.expectedAttempts, attempts, test.name)
		require.Equal(t, test.expectedFailure, result.Failure != nil, test.name)
	}
}

func TestBatchCountsOnlyConclusiveRunsAndStopsAtFailure(t *testing.T) {
	outcomes := []record.Outcome{{Digest: 1}, {Digest: 2, Discarded: true}, {Digest: 3, Failure: &record.Failure{}}}
	l := newLocal(t, func(engine.Config, Input) (outcome record.Outcome) {
		outcome, outcomes = outcomes[0], outcomes[1:]
		return outcome
	})
	batch := RunBatch(l, BatchSpec{First: 1, Last: 100, Shard: strategy.Shard{Index: 1, Count: 3}})
	require.Equal(t, Statistics{RunCount: 3, InconclusiveCount: 1, Counts: map[Counter]int{{Class: Commands, Name: "put"}: 4}}, batch.Statistics)
	require.Equal(t, []uint64{1, 2, 3}, batch.Digests)
	require.Equal(t, 8, batch.Last)
	require.NotNil(t, batch.Failed)
}

// newSpawner returns a spawner for t. In a worker process it serves l instead, and does not return.
func newSpawner(t *testing.T, l *Local) *Spawner {
	if os.Getenv(WorkerVariable) != "" {
		require.NoError(t, l.Serve(os.Stdin, os.Stdout))
		t.SkipNow()
	}
	return &Spawner{Check: CheckID{Test: t.Name()}, Options: testOptions, StartTimeout: time.Hour}
}

func TestWorkerMakesTheSameRuns(t *testing.T) {
	runCount := 0
	l := newLocal(t, func(_ engine.Config, input Input) record.Outcome {
		runCount++
		fmt.Print("output without a newline")
		return record.Outcome{Digest: uint64(input.Source.ChooseIndex(1 << 30)), PointCount: runCount}
	})
	spawner := newSpawner(t, l)
	w := spawner.Start(RunSpec{Number: 1}, RunSpec{Number: 2})
	defer w.Close()
	require.Equal(t, 3, w.Run(RunSpec{Number: 9}).PointCount, "the warm-up must come first")
	require.Equal(t, 1, spawner.Run(RunSpec{Number: 9}).PointCount, "the process must be fresh")

	spec := BatchSpec{First: 9, Last: 12}
	w.SendBatch(spec)
	expected, actual := RunBatch(l, spec), w.ReceiveBatch()
	expected.Elapsed = actual.Elapsed
	require.Equal(t, expected, actual)
}

func TestWorkerCrashIsAFailure(t *testing.T) {
	spawner := newSpawner(t, newLocal(t, func(config engine.Config, _ Input) record.Outcome {
		if config.Seed == 1 {
			os.Exit(3)
		}
		panic("out of range")
	}))
	result := spawner.Run(RunSpec{History: &history.History{Seed: 1}})
	require.True(t, result.Crashed)
	require.Equal(t, record.WorkerDied, result.Failure.Kind)
	require.Contains(t, result.Failure.Message, "exit status 3")

	result = spawner.Run(RunSpec{History: &history.History{}})
	require.Equal(t, record.Panic, result.Failure.Kind)
	require.Contains(t, result.Failure.Message, "panic: out of range")

	spawner.Directory = "no such directory"
	require.Contains(t, spawner.Run(RunSpec{Number: 1}).Failure.Message, "cannot start a worker process")
}

func TestWorkerThatNeverReachesTheSearchIsKilled(t *testing.T) {
	if os.Getenv(WorkerVariable) != "" {
		time.Sleep(time.Hour)
	}
	spawner := &Spawner{Check: CheckID{Test: t.Name()}, StartTimeout: 50 * time.Millisecond}
	require.Contains(t, spawner.Run(RunSpec{Number: 1}).Failure.Message, "did not reach the search")
}

func TestOnlyASavedHistoryIsRepeatedWithoutAnExclusion(t *testing.T) {
	for saved, expected := range map[bool]int{false: 1, true: 2} {
		attemptCount := 0
		newLocal(t, func(engine.Config, Input) record.Outcome {
			attemptCount++
			return record.Outcome{Discarded: true}
		}).Run(RunSpec{History: &history.History{}, Saved: saved})
		require.Equal(t, expected, attemptCount)
	}
}
