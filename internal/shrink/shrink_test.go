package shrink

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

func neverStop() bool { return false }

// newHistory returns a history with one step for each word of names, numbered from 1.
func newHistory(names string, deviations ...record.Deviation) history.History {
	h := history.History{Deviations: deviations}
	for i, name := range strings.Fields(names) {
		h.Steps = append(h.Steps, history.Step{ID: i + 1, Name: name})
	}
	return h
}

func newDeviation(kind record.DeviationKind, step, occurrence int) record.Deviation {
	return record.Deviation{Kind: kind, Step: step, Task: record.TaskID{Name: "task", Step: step}, Op: record.Op{Name: "lock"}, Occurrence: occurrence}
}

// newIntArg returns an argument whose generator makes the numbers below limit.
func newIntArg(value, limit int) history.Arg {
	arg := history.NewArg("n", 0, value)
	arg.Sample = func(seed uint64) history.Arg { return newIntArg(int(seed)%limit, limit) }
	return arg
}

func joinSteps(h history.History) string {
	var steps []string
	for _, step := range h.Steps {
		steps = append(steps, step.String())
	}
	return strings.Join(steps, " ")
}

// pointsPerStep is the number of scheduling points in each step of a scripted program.
const pointsPerStep = 3

// newOracle returns the oracle of a scripted program that fails if fails returns true. Each
// scheduling point is a decision whose options are the deviations that the mutation allows.
func newOracle(fails func(history.History) bool) Oracle {
	return func(h history.History, m Mutation) (result Result) {
		h = h.Clone()
		kinds := []record.DeviationKind{record.Switch}
		if m.StallsOnly {
			kinds = []record.DeviationKind{record.Stall}
		} else if m.Faults {
			kinds = append(kinds, record.Inject, record.Pause)
		}
		rng := rand.New(rand.NewPCG(uint64(m.RandomSchedule), 0))
		for point := range len(h.Steps) * pointsPerStep {
			step, occurrence := h.Steps[point/pointsPerStep].ID, point%pointsPerStep+1
			if point+1 == m.Decision {
				result.OptionCount = len(kinds) + 1
				h.Deviations = append(h.Deviations, newDeviation(kinds[m.Option-1], step, occurrence))
			} else if m.RandomSchedule > 0 && rng.IntN(3) == 0 {
				h.Deviations = append(h.Deviations, newDeviation(kinds[rng.IntN(len(kinds))], step, occurrence))
			}
		}
		result.Fails, result.History = fails(h), h
		return result
	}
}

// countAt counts the deviations of a kind in the steps with the given name.
func countAt(h history.History, kind record.DeviationKind, name string) int {
	return countDeviations(h, func(d record.Deviation) bool {
		return d.Kind == kind && slices.ContainsFunc(h.Steps, func(s history.Step) bool { return s.ID == d.Step && s.Name == name })
	})
}

func containsSubsequence(h history.History, names []string) bool {
	for _, step := range h.Steps {
		if len(names) > 0 && step.Name == names[0] {
			names = names[1:]
		}
	}
	return len(names) == 0
}

func shrinkFailing(t *testing.T, h history.History, fails func(history.History) bool) history.History {
	t.Helper()
	require.True(t, fails(h), "the original history must fail")
	smallest, _ := Shrink(h, newOracle(fails), neverStop)
	require.True(t, fails(smallest), "the result must fail")
	return smallest
}

func generateHistory(rng *rand.Rand) history.History {
	var names []string
	for range 5 + rng.IntN(60) {
		names = append(names, string(rune('a'+rng.IntN(5))))
	}
	h := newHistory(strings.Join(names, " "))
	kinds := []record.DeviationKind{record.Switch, record.Pause, record.Stall, record.Inject}
	for _, step := range h.Steps {
		if rng.IntN(2) == 0 {
			h.Deviations = append(h.Deviations, newDeviation(kinds[rng.IntN(len(kinds))], step.ID, 1+rng.IntN(pointsPerStep)))
		}
	}
	return h
}

func TestRequiredSubsequenceAndDeviationAreAllThatRemain(t *testing.T) {
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 0))
		h := generateHistory(rng)
		required := newDeviation([]record.DeviationKind{record.Switch, record.Inject}[seed%2], 1, pointsPerStep)
		h.Steps[0].Name, h.Deviations = "first", append(h.Deviations, required)
		names := []string{"first"}
		for _, i := range slices.Sorted(slices.Values(rng.Perm(len(h.Steps) - 1)[:3])) {
			names = append(names, h.Steps[i+1].Name)
		}
		smallest := shrinkFailing(t, h, func(h history.History) bool {
			return containsSubsequence(h, names) && countAt(h, required.Kind, "first") > 0
		})
		require.Equal(t, strings.Join(names, " "), joinSteps(smallest), "seed %d", seed)
		require.Equal(t, []record.Deviation{newDeviation(required.Kind, 1, 1)}, smallest.Deviations, "seed %d", seed)
	}
}

// The oracle fails for a pseudo-random third of all histories.
func TestResultFailsIsNoLargerAndIsDeterministic(t *testing.T) {
	for seed := range uint64(20) {
		h := generateHistory(rand.New(rand.NewPCG(seed, 1)))
		original, before := h.Clone(), string(history.Encode(h))
		fails := func(candidate history.History) bool {
			encoded := string(history.Encode(candidate))
			return encoded == before || len(candidate.Steps) > 3 && len(encoded)%3 == 0
		}
		oracle, oracleCalls := newOracle(fails), 0
		smallest, runCount := Shrink(h, func(h history.History, m Mutation) Result { oracleCalls++; return oracle(h, m) }, func() bool { return oracleCalls > 300 })
		require.Equal(t, oracleCalls, runCount, "seed %d", seed)
		require.Equal(t, original, h, "seed %d: the argument was modified", seed)
		require.True(t, fails(smallest), "seed %d", seed)
		require.LessOrEqual(t, compareHistories(smallest, h), 0, "seed %d", seed)

		oracleCalls = 0
		repeated, _ := Shrink(h, func(h history.History, m Mutation) Result { oracleCalls++; return oracle(h, m) }, func() bool { return oracleCalls > 300 })
		require.Equal(t, smallest, repeated, "seed %d", seed)
	}
}

func TestNoRunIsMadeAfterStop(t *testing.T) {
	h := generateHistory(rand.New(rand.NewPCG(1, 2)))
	for limit := range 20 {
		oracleCalls := 0
		smallest, runCount := Shrink(h, func(history.History, Mutation) Result { oracleCalls++; return Result{} }, func() bool { return oracleCalls >= limit })
		require.Equal(t, limit, runCount)
		require.Equal(t, h, smallest)
	}
}

func TestRunCountIsBounded(t *testing.T) {
	h := newHistory(strings.Repeat("a ", 300))
	s := &shrinker{best: h, oracle: func(history.History, Mutation) Result { return Result{} }, shouldStop: neverStop, runCount: maxRuns - 100}
	s.runCheapPasses()
	require.Equal(t, maxRuns, s.runCount)
}

func TestCandidateIsRunOnce(t *testing.T) {
	runCounts := map[string]int{}
	Shrink(newHistory("a b c d", newDeviation(record.Switch, 2, 2)), func(h history.History, m Mutation) Result {
		if m == (Mutation{}) {
			runCounts[string(history.Encode(h))]++
		}
		return Result{}
	}, neverStop)
	require.NotEmpty(t, runCounts)
	for candidate, count := range runCounts {
		require.Equal(t, 1, count, candidate)
	}
}

func TestDependentStepsAreDeletedTogether(t *testing.T) {
	smallest := shrinkFailing(t, newHistory("open a close b"), func(h history.History) bool {
		steps := joinSteps(h)
		return containsSubsequence(h, []string{"a", "b"}) && strings.Contains(steps, "open") == strings.Contains(steps, "close")
	})
	require.Equal(t, "a b", joinSteps(smallest))
}

func TestEqualArgumentsAreMinimizedTogether(t *testing.T) {
	for _, threshold := range []int{0, 5, 12, 13, 77} {
		h := newHistory("put get")
		h.Steps[0].Args, h.Steps[1].Args = []history.Arg{newIntArg(99, 100)}, []history.Arg{newIntArg(99, 100)}
		smallest := shrinkFailing(t, h, func(h history.History) bool {
			return len(h.Steps) == 2 && h.Steps[0].Args[0].Size == h.Steps[1].Args[0].Size && h.Steps[0].Args[0].Size >= float64(threshold)
		})
		value := strconv.Itoa(threshold)
		require.Equal(t, "put(n="+value+") get(n="+value+")", joinSteps(smallest))
	}
}

func TestSamplesBeforeGeneratorPanicAreUsed(t *testing.T) {
	h := newHistory("put")
	h.Steps[0].Args = []history.Arg{history.NewArg("n", 0, 9)}
	h.Steps[0].Args[0].Sample = func(seed uint64) history.Arg { return history.NewArg("n", seed, []int{7, 4}[seed]) }
	require.Equal(t, "put(n=4)", joinSteps(shrinkFailing(t, h, func(h history.History) bool { return len(h.Steps) == 1 })))
}

func TestArgumentThatCountsStepsIsMinimizedWithThem(t *testing.T) {
	h := newHistory("group join join join")
	h.Steps[0].Args = []history.Arg{newIntArg(3, 5)}
	smallest := shrinkFailing(t, h, func(h history.History) bool {
		return len(h.Steps) > 1 && h.Steps[0].Name == "group" && int(h.Steps[0].Args[0].Size) == len(h.Steps)-1
	})
	require.Equal(t, "group(n=1) join", joinSteps(smallest))
}

func TestAdvancesAreMergedAndRounded(t *testing.T) {
	advance := history.Step{Name: history.AdvanceTime, By: 17 * time.Second, Elapsed: 17 * time.Second}
	h := history.History{Steps: []history.Step{advance, advance}}
	h.Steps[0].ID, h.Steps[1].ID = 1, 2
	smallest := shrinkFailing(t, h, func(h history.History) bool {
		var total time.Duration
		for _, step := range h.Steps {
			total += step.By
		}
		return total >= 25*time.Second
	})
	require.Equal(t, "advance time 30s", joinSteps(smallest))
}

func TestTwoSwitchesAreReplacedByOne(t *testing.T) {
	h := newHistory("a b", newDeviation(record.Switch, 1, 1), newDeviation(record.Switch, 1, 2))
	smallest := shrinkFailing(t, h, func(h history.History) bool {
		return len(h.Steps) == 2 && (countAt(h, record.Switch, "a") == 2 || countAt(h, record.Switch, "b") == 1)
	})
	require.Equal(t, []record.Deviation{newDeviation(record.Switch, 2, 1)}, smallest.Deviations)
}

func TestStallIsReplacedBySwitch(t *testing.T) {
	smallest := shrinkFailing(t, newHistory("a", newDeviation(record.Stall, 1, 1)), func(h history.History) bool { return len(h.Deviations) > 0 })
	require.Equal(t, history.Counts{Steps: 1, Switches: 1}, smallest.Counts())
}

func TestFaultMovesToRemainingStep(t *testing.T) {
	smallest := shrinkFailing(t, newHistory("a b", newDeviation(record.Inject, 1, 1)), func(h history.History) bool {
		return containsSubsequence(h, []string{"b"}) && h.Counts().Faults > 0
	})
	require.Equal(t, "b", joinSteps(smallest))
	require.Equal(t, []record.Deviation{newDeviation(record.Inject, 2, 1)}, smallest.Deviations)
}

func TestRemovedRestartReanchorsItsTasks(t *testing.T) {
	restart := history.Step{Name: history.Restart, Target: "api"}
	h := history.History{Steps: []history.Step{restart, restart, {ID: 3, Name: "a"}, {ID: 4, Name: "b"}}}
	h.Steps[0].ID, h.Steps[1].ID = 1, 2
	ofRestart, ofCommand := newDeviation(record.Pause, 4, 1), newDeviation(record.Pause, 4, 2)
	ofRestart.Task.Step, ofCommand.Task.Step = 2, 3
	h.Deviations = []record.Deviation{newDeviation(record.Inject, 2, 1), ofRestart, ofCommand}

	ofRestart.Task.Step = 1
	require.Equal(t, []record.Deviation{ofRestart}, removeStepsAt(h, 1, 2).Deviations)
}
