package strategy

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/record"
)

var stepProfile = ScenarioProfile{Known: true, HasSteps: true, PointCount: 10, DecisionCount: 10}

func listActions(count int) (enabled []EnabledAction) {
	for index := range count {
		enabled = append(enabled, EnabledAction{Index: index, Key: uint64(index), Weight: 1})
	}
	return enabled
}

// recordChoices asks the source what a run with three actions and one fault would ask.
func recordChoices(source Source) (choices []any) {
	schedule := source.Start()
	choices = append(choices, schedule.Seed)
	for action := source.ChooseAction(listActions(3)); action >= 0; action = source.ChooseAction(listActions(3)) {
		fault := record.Question{Kind: record.Inject, Op: record.Op{On: "db", Name: "lost"}, OptionCount: 2, Probability: 0.3}
		choices = append(choices, action, source.ChooseIndex(5), source.Choose(fault))
	}
	if schedule.Strategy != nil {
		choices = append(choices, interleave(schedule.Strategy, "abc", "ABC"))
	}
	return choices
}

func TestStartRepeatsTheChoices(t *testing.T) {
	portfolio := Portfolio{Seed: 1, MaxSteps: 10}
	sources := []Source{&Bytes{Profile: stepProfile, Data: []byte("\x07\x01\x02\xf0\x02\x04\x00\x01\x01"), MaxSteps: 2}, NewStepwise(5)}
	for number := 1; number <= 30; number++ {
		sources = append(sources, portfolio.NewSource(number, stepProfile))
	}
	distinct := map[string]bool{}
	for _, source := range sources {
		choices := recordChoices(source)
		require.Equal(t, choices, recordChoices(source))
		distinct[fmt.Sprint(choices)] = true
	}
	require.Len(t, distinct, len(sources))
}

func TestRunDependsOnlyOnSeedAndNumber(t *testing.T) {
	used := Portfolio{Seed: 1, MaxSteps: 10}
	for number := 1; number <= 40; number++ {
		unused := Portfolio{Seed: 1, MaxSteps: 10}
		require.Equal(t, recordChoices(unused.NewSource(number, stepProfile)), recordChoices(used.NewSource(number, stepProfile)))
	}
	require.Nil(t, used.NewObserver(1), "a repetition of the warm-up must not change the site profile")
}

func TestProfileRestrictsDeviations(t *testing.T) {
	stall, defaultFault := record.Question{Kind: record.Stall}, record.Question{Kind: record.Inject, OnByDefault: true}
	scripted := ScenarioProfile{Known: true, HasSteps: true, Scripted: true}
	require.False(t, ScenarioProfile{}.allows(stall) || ScenarioProfile{}.allows(defaultFault))
	require.False(t, stepProfile.allows(stall) || scripted.allows(defaultFault))
	require.True(t, ScenarioProfile{Known: true}.allows(stall) && stepProfile.allows(defaultFault) && scripted.allows(record.Question{Kind: record.Inject}))
}

func TestSwarmDisablesSomeActions(t *testing.T) {
	portfolio := Portfolio{Seed: 1, MaxSteps: 100}
	withoutCount := 0
	for number := 401; number <= 1000; number++ {
		source, chosen := portfolio.NewSource(number, stepProfile), false
		for action := 0; action >= 0; action = source.ChooseAction(listActions(4)) {
			chosen = chosen || action == 1
		}
		if !chosen {
			withoutCount++
		}
	}
	require.InDelta(t, 600/6, withoutCount, 35, "half of the runs disable a third of the actions")
}

func TestZeroSeedMakesStepwiseChoicesDefault(t *testing.T) {
	countDeviations := func(seed uint64) (count int) {
		source := NewStepwise(seed)
		if interleave(source.Start().Strategy, "aaaa", "bbbb") != "aaaabbbb" {
			count++
		}
		return count + source.Choose(record.Question{Kind: record.Inject, OptionCount: 2, Probability: 4})
	}
	require.Zero(t, countDeviations(0))
	require.Positive(t, countDeviations(1)+countDeviations(2))
}

func TestSingleDeviationDeviatesOnce(t *testing.T) {
	single := &SingleDeviation{Decision: 2, Option: 1}
	require.Equal(t, "abbbaa", interleave(single.Start().Strategy, "aaa", "bbb"))
	require.Equal(t, 2, single.OptionCount)
	single.Decision = 9
	require.Equal(t, "aaabbb", interleave(single.Start().Strategy, "aaa", "bbb"))
	require.Zero(t, single.OptionCount)
}

// enumerate returns what run returns for each sequence that the shard owns. It makes every run
// twice, as the executor does for a check exclusion.
func enumerate(t *testing.T, e *Enumeration, run func(Schedule) string) (results []string) {
	for more := true; more; more = e.Advance() {
		result := run(e.Start())
		require.Equal(t, result, run(e.Start()))
		require.False(t, e.HasDiverged())
		if e.IsOwned() {
			results = append(results, result)
		}
	}
	return results
}

func TestEnumerationCoversEveryOrderOnce(t *testing.T) {
	for switches, expected := range map[int]int{0: 1, 1: 4, 6: 20} {
		orders := enumerate(t, &Enumeration{Bounds: Bounds{Switches: switches}}, func(s Schedule) string { return interleave(s.Strategy, "aaa", "bbb") })
		require.Len(t, orders, expected)
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(orders))), expected)
	}
}

// walkSums takes steps that add 1, 2 or 3, and returns them. With prune, the sum is the state key.
func walkSums(e *Enumeration, prune bool, sums map[int]bool) string {
	var steps []int
	for sum := 0; ; sum += steps[len(steps)-1] {
		if sums[sum] = true; prune {
			e.VisitState(fmt.Sprint(sum))
		}
		action := e.ChooseAction(listActions(3))
		if action < 0 {
			return fmt.Sprint(steps)
		}
		steps = append(steps, action+1)
	}
}

func TestShardsPartitionAnEnumeration(t *testing.T) {
	listHistories := func(shard Shard) []string {
		e := &Enumeration{Bounds: Bounds{Steps: 4}, Shard: shard}
		return enumerate(t, e, func(Schedule) string { return walkSums(e, false, map[int]bool{}) })
	}
	expected := listHistories(Shard{})
	require.Len(t, expected, 1+3+9+27+81)
	for count := 2; count <= 5; count++ {
		var union []string
		for index := range count {
			histories := listHistories(Shard{index, count})
			require.Less(t, len(histories), 2*len(expected)/count)
			union = append(union, histories...)
		}
		require.ElementsMatch(t, expected, union)
	}
}

func TestPruningLosesNoState(t *testing.T) {
	for shardCount := 1; shardCount <= 3; shardCount++ {
		sums := map[int]bool{}
		for index := range shardCount {
			e := &Enumeration{Bounds: Bounds{Steps: 6}, Shard: Shard{index, shardCount}}
			require.Less(t, len(enumerate(t, e, func(Schedule) string { return walkSums(e, true, sums) })), 200)
			require.Positive(t, e.PrunedCount)
		}
		require.Len(t, slices.Collect(maps.Keys(sums)), 3*6+1)
	}
}

func TestEnumerationDetectsDivergence(t *testing.T) {
	for _, secondRun := range []func(*Enumeration){func(e *Enumeration) { e.ChooseIndex(3) }, func(*Enumeration) {}} {
		e := &Enumeration{}
		e.Start()
		e.ChooseIndex(2)
		require.True(t, e.Advance())
		e.Start()
		secondRun(e)
		require.True(t, e.HasDiverged())
	}
}

func TestShardsWithPruningReachEveryStateOfRandomGraphs(t *testing.T) {
	const stateCount = 60
	for seed := range uint64(1000) {
		rng := newRNG(seed)
		var successors [stateCount][3][2]int
		for state := range successors {
			for action := range successors[state] {
				successors[state][action] = [2]int{rng.IntN(stateCount), rng.IntN(stateCount)}
			}
		}
		explore := func(shard Shard, prune bool, reached map[int]bool) {
			e := &Enumeration{Bounds: Bounds{Steps: 2}, Shard: shard}
			for more := true; more; more = e.Advance() {
				e.Start()
				for state := 0; ; {
					if reached[state] = true; prune {
						e.VisitState(fmt.Sprint(state))
					}
					action := e.ChooseAction(listActions(3))
					if action < 0 {
						break
					}
					state = successors[state][action][e.ChooseIndex(2)]
				}
			}
		}
		expected, actual := map[int]bool{}, map[int]bool{}
		explore(Shard{}, false, expected)
		for index := range 2 {
			explore(Shard{index, 2}, true, actual)
		}
		require.Equal(t, expected, actual, "seed %d", seed)
	}
}
