package triage

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/executor/executortest"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
)

var (
	plainControl = record.Capabilities{Level: record.Plain}
	fullControl  = record.Capabilities{Level: record.Full, ControlsRuntime: true}
)

// newHistory returns a history with one step for each letter.
func newHistory(letters string) history.History {
	h := history.History{Level: record.Plain}
	for i, letter := range letters {
		h.Steps = append(h.Steps, history.Step{ID: i + 1, Name: string(letter)})
	}
	return h
}

func getLetters(h *history.History) (letters string) {
	for _, step := range h.Steps {
		letters += step.Name
	}
	return letters
}

func hasStep(spec executor.RunSpec, name string) bool {
	return spec.History != nil && slices.ContainsFunc(spec.History.Steps, func(s history.Step) bool { return s.Name == name })
}

func failOnXAndY(spec executor.RunSpec) executor.Result {
	return executortest.FailIf(hasStep(spec, "x") && hasStep(spec, "y"), "bug")
}

func passAlways(executor.RunSpec) executor.Result { return executor.Result{} }

// newTriage returns a triage whose store is in an empty directory.
func newTriage(t *testing.T, capabilities record.Capabilities, run executortest.Func) Triage {
	t.Chdir(t.TempDir())
	check := executor.CheckID{Test: "TestShop"}
	return Triage{Check: check, Capabilities: capabilities, Executor: run, Store: &Store{Check: check}}
}

func newFinding(letters string) Finding {
	found := Finding{Result: executortest.FailIf(true, "bug"), RunNumber: 12}
	found.History = newHistory(letters)
	return found
}

func TestFailureIsShrunkAndSavedOnce(t *testing.T) {
	triage := newTriage(t, plainControl, failOnXAndY)
	f := triage.Process(t.Context(), newFinding("abxcdyef"))
	require.Contains(t, f.Report.Origin, "shrunk from 8 steps")
	paths, err := triage.Store.ListPaths()
	require.NoError(t, err)
	require.Equal(t, []string{f.Path}, paths)
	require.Contains(t, f.Report.ReplayCommand, "-sim.replay="+filepath.ToSlash(f.Path))
	saved, err := LoadHistory(f.Path)
	require.NoError(t, err)
	require.Equal(t, []string{"xy", "TestShop", "bug"}, []string{getLetters(&saved), saved.Test, saved.Failure.Name})
}

func TestShrinkingKeepsTheIdentityOfTheFailure(t *testing.T) {
	f := newTriage(t, plainControl, func(spec executor.RunSpec) executor.Result {
		if !hasStep(spec, "y") {
			return executortest.FailIf(true, "another bug")
		}
		return failOnXAndY(spec)
	}).Process(t.Context(), newFinding("axby"))
	require.Equal(t, "xy", getLetters(f.History))
}

func TestFailureThatNeedsASmallBudgetIsNotReported(t *testing.T) {
	f := newTriage(t, plainControl, func(spec executor.RunSpec) executor.Result {
		return executortest.FailIf(hasStep(spec, "x") && (hasStep(spec, "y") || spec.Budget > record.FullBudget), "bug")
	}).Process(t.Context(), newFinding("axby"))
	require.Equal(t, "xy", getLetters(f.History))
}

func TestExactBudgetIsUsedOnlyToVerify(t *testing.T) {
	found := newFinding("abxcdyef")
	found.Budget = record.ExactBudget
	exactHistories := map[string]bool{}
	newTriage(t, plainControl, func(spec executor.RunSpec) executor.Result {
		if spec.Budget == record.ExactBudget {
			exactHistories[getLetters(spec.History)] = true
		}
		return failOnXAndY(spec)
	}).Process(t.Context(), found)
	require.Equal(t, map[string]bool{"xy": true}, exactHistories)
}

func TestIntermittentFailureIsNondeterminism(t *testing.T) {
	replayCount := 0
	f := newTriage(t, plainControl, func(executor.RunSpec) executor.Result {
		replayCount++
		return executortest.FailIf(replayCount == 1, "bug")
	}).Process(t.Context(), newFinding("xy"))
	require.Equal(t, record.Nondeterminism, f.Report.Failure.Kind)
	require.Contains(t, f.Report.Notes[0], "A replay with the same choices passed")
}

func TestFailureOfARunThatHadPassedIsNondeterminism(t *testing.T) {
	found := newFinding("xy")
	found.PassedRuns = []executor.RunSpec{{Number: 1}}
	require.Equal(t, record.Invariant, newTriage(t, plainControl, failOnXAndY).Process(t.Context(), found).Report.Failure.Kind)

	f := newTriage(t, plainControl, func(executor.RunSpec) executor.Result { return executortest.FailIf(true, "bug") }).Process(t.Context(), found)
	require.Equal(t, record.Nondeterminism, f.Report.Failure.Kind)
	require.Contains(t, f.Report.Notes[0], "Run 1 passed, and now fails")
}

func TestFailureMayRepeatOnlyInFreshProcesses(t *testing.T) {
	triage := newTriage(t, fullControl, passAlways)
	triage.Fallback = executortest.Func(failOnXAndY)
	f := triage.Process(t.Context(), newFinding("axby"))
	require.Equal(t, "xy", getLetters(f.History))
	require.Contains(t, f.Report.Notes[0], "only in a fresh process")
}

func TestUnsupportedFailureIsNeitherShrunkNorSaved(t *testing.T) {
	found := newFinding("axby")
	found.Failure.Kind = record.Unsupported
	f := newTriage(t, plainControl, func(executor.RunSpec) executor.Result { panic("the run was replayed") }).Process(t.Context(), found)
	require.Nil(t, f.History)
	require.Contains(t, f.Report.ReplayCommand, "-sim.runs=12")
	require.NoDirExists(t, storeRoot)
}

func TestAblationMarksOnlyRequiredDeviations(t *testing.T) {
	run := executortest.FailIf(true, "bug")
	run.History.Deviations = []record.Deviation{{Occurrence: 1}, {Occurrence: 2}}
	run.Trace = []report.Event{{Deviation: 1}, {}, {Deviation: 2}}
	triage := newTriage(t, plainControl, func(spec executor.RunSpec) executor.Result {
		return executortest.FailIf(slices.Contains(spec.History.Deviations, record.Deviation{Occurrence: 2}), "bug")
	})
	require.True(t, triage.ablate(t.Context(), &run))
	require.Equal(t, []report.Event{{Deviation: 1}, {}, {Deviation: 2, Required: true}}, run.Trace)
}

func TestStoreKeepsAnEditedFile(t *testing.T) {
	store := newTriage(t, plainControl, nil).Store
	editedPath, err := store.save(newHistory("x"), "")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(editedPath, []byte("edited"), 0o666))
	path, err := store.save(newHistory("x"), "")
	require.NoError(t, err)
	require.NotEqual(t, editedPath, path)
}

func newSavedHistory(level record.Level) history.History {
	h := newHistory("xy")
	h.Level, h.Failure = level, *executortest.FailIf(true, "bug").Failure
	return h
}

func TestPlainHistoryIsReplayedOnThePlainBackendToo(t *testing.T) {
	for name, expected := range map[string]bool{"bug": true, "another bug": false} {
		replay := newTriage(t, fullControl, func(spec executor.RunSpec) executor.Result {
			return executortest.FailIf(spec.Backend == record.Plain, name)
		}).Replay(t.Context(), newSavedHistory(record.Plain), "", ReplayOptions{})
		require.Equal(t, expected, replay.Failure != nil, name)
	}
}

func TestFullHistoryThatPassesUnderPlainControlIsUnsupported(t *testing.T) {
	replay := func(capabilities record.Capabilities, run executortest.Func) *Failure {
		return newTriage(t, capabilities, run).Replay(t.Context(), newSavedHistory(record.Full), "", ReplayOptions{}).Failure
	}
	require.Equal(t, record.Unsupported, replay(plainControl, passAlways).Report.Failure.Kind)
	require.Equal(t, record.Invariant, replay(plainControl, failOnXAndY).Report.Failure.Kind)
	require.Nil(t, replay(fullControl, passAlways))
}

func TestRandomSchedulesAreTriedOnlyAfterADivergence(t *testing.T) {
	for _, divergences := range [][]string{nil, {"step 2 was left out"}} {
		triage := newTriage(t, plainControl, func(spec executor.RunSpec) executor.Result {
			require.Zero(t, spec.MutationSeed, "the result of a replay must not depend on the seed of the search")
			result := executortest.FailIf(spec.Mutation.RandomSchedule == randomScheduleCount, "bug")
			result.Divergences = divergences
			return result
		})
		triage.Seed = 5
		replay := triage.Replay(t.Context(), newSavedHistory(record.Plain), "", ReplayOptions{})
		require.Equal(t, divergences != nil, replay.Failure != nil)
	}
}

func TestReplayIsRepeatedWithWarmCaches(t *testing.T) {
	isWarm := false
	replay := newTriage(t, fullControl, func(executor.RunSpec) executor.Result {
		defer func() { isWarm = true }()
		return executortest.FailIf(isWarm, "bug")
	}).Replay(t.Context(), newSavedHistory(record.Full), "", ReplayOptions{})
	require.Contains(t, replay.Failure.Report.Origin, "filled the program's caches")
}

func TestIsolatedFailureThatDoesNotRepeatIsDropped(t *testing.T) {
	triage := newTriage(t, fullControl, passAlways)
	triage.Isolated = true
	require.Nil(t, triage.Process(t.Context(), newFinding("xy")))
	require.NoDirExists(t, storeRoot)
	triage.Executor = executortest.Func(failOnXAndY)
	require.FileExists(t, triage.Process(t.Context(), newFinding("xy")).Path)
}

func TestSurvivorsLeakOnlyIfTheirNumberKeepsGrowing(t *testing.T) {
	for name, test := range map[string]struct {
		bound, growth int
		leaks         bool
	}{
		"it starts once":          {bound: 1, growth: 1},
		"it grows to a bound":     {bound: 1024, growth: 1},
		"it replaces its workers": {bound: math.MaxInt},
		"it leaks":                {bound: math.MaxInt, growth: 1, leaks: true},
	} {
		runCount := 0
		f := newTriage(t, fullControl, func(spec executor.RunSpec) executor.Result {
			runCount++
			result := executor.Result{GoroutineCount: runCount * test.growth}
			if runCount <= test.bound {
				result.Failure = &record.Failure{Kind: record.Leak, Name: spec.LeakSite}
			}
			return result
		}).ProcessSurvival(t.Context(), executor.Survival{Site: "pool.go:7", Spec: executor.RunSpec{History: new(newHistory("x"))}})
		require.Equal(t, test.leaks, f != nil, name)
	}
}

func TestListSavedTestsReturnsTheNamesOfTests(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, check := range []executor.CheckID{{Test: "TestA", Index: 1}, {Test: "TestB/é#01/c#02", Index: 2}, {Test: strings.Repeat("T", 200)}} {
		_, err := (&Store{Check: check}).save(newHistory("x"), "")
		require.NoError(t, err)
	}
	tests := ListSavedTests(".")
	require.Len(t, tests, 2)
	require.Equal(t, []string{"TestA", "TestB/é/c"}, []string{tests[0].Name, tests[1].Name})
	require.DirExists(t, tests[1].Directory)
}

func TestHistoryWithAnUnmatchedDeviationIsReplayedInAFreshProcess(t *testing.T) {
	for _, unmatched := range [][]record.Deviation{nil, {{}}} {
		triage := newTriage(t, fullControl, func(executor.RunSpec) executor.Result { return executor.Result{Unmatched: unmatched} })
		triage.Fallback = executortest.Func(failOnXAndY)
		replay := triage.Replay(t.Context(), newSavedHistory(record.Full), "", ReplayOptions{})
		require.Equal(t, unmatched != nil, replay.Failure != nil)
	}
}

func TestOtherFailureOfAHistoryThatCannotBeGeneratedIsIgnored(t *testing.T) {
	for name, expected := range map[string]bool{"bug": true, "another bug": false} {
		replay := newTriage(t, plainControl, func(spec executor.RunSpec) executor.Result {
			result := executortest.FailIf(!spec.Strict, name)
			result.ArgumentRejected = spec.Strict
			return result
		}).Replay(t.Context(), newSavedHistory(record.Plain), "", ReplayOptions{})
		require.Equal(t, expected, replay.Failure != nil, name)
	}
}
