package sim_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/sim"
)

func newAdder(amount int) func(int) int { return func(n int) int { return n + amount } }

func TestUnknownOperationTakesEffectLateAtMostOnce(t *testing.T) {
	var model sim.Possible[int]
	model.Maybe(newAdder(1))
	model.Maybe(newAdder(1))
	require.NoError(t, model.Observe(0))
	require.Equal(t, []int{0}, model.States())
	require.NoError(t, model.Observe(1))
	require.Error(t, model.Observe(0), "an observed write is not undone")
	require.Error(t, model.Observe(3))
	require.NoError(t, model.Apply(func(n int) (int, bool) { return n + 10, true }))
	require.Error(t, model.Observe(2), "an acknowledged write is not lost")
	require.NoError(t, model.Observe(12))
	require.EqualError(t, model.Observe(13), "the system is in state 13, and the model in 12")
}

func TestMaybeNowIsDecidedByNextObservation(t *testing.T) {
	var model sim.Possible[int]
	model.MaybeNow(newAdder(1))
	require.Equal(t, []int{0, 1}, model.States())
	require.NoError(t, model.Observe(0))
	require.Error(t, model.Observe(1))
}

func TestPossibleRecoversFromTooManyStates(t *testing.T) {
	var model sim.Possible[int]
	for i := range 40 {
		model.Maybe(newAdder(1 << (i % 20)))
	}
	require.NoError(t, model.Apply(func(n int) (int, bool) { return n, n == 1<<21-2 }))
	require.NoError(t, model.Observe(1<<21-2))
	require.Equal(t, []int{1<<21 - 2}, model.States())
}

// The system applies each unknown operation at a random later time, or never.
func TestPossibleAcceptsEveryCorrectSystem(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var model sim.Possible[int]
		var inFlight []func(int) int
		state := 0
		for range 30 {
			amount := rng.IntN(4)
			next := []func(int) int{newAdder(amount), func(int) int { return amount }, func(n int) int { return n * amount % 50 }}[rng.IntN(3)]
			switch rng.IntN(6) {
			case 0:
				model.Maybe(next)
				inFlight = append(inFlight, next)
			case 1:
				if model.MaybeNow(next); rng.IntN(2) == 0 {
					state = next(state)
				}
			case 2:
				state = next(state)
				require.NoError(t, model.Apply(func(n int) (int, bool) { return next(n), next(n)%2 == state%2 }), "seed %d", seed)
			case 3:
				require.NoError(t, model.Observe(state), "seed %d", seed)
				require.Error(t, model.Observe(-1), "seed %d", seed)
			default:
				if i := rng.IntN(3); i < len(inFlight) {
					state = inFlight[i](state)
					inFlight = slices.Delete(inFlight, i, i+1)
				}
			}
		}
	}
}

func TestStatesOmitsLateEffectsUntilOneIsSeen(t *testing.T) {
	var model sim.Possible[int]
	model.Maybe(newAdder(1))
	require.NoError(t, model.Observe(0))
	model.Maybe(newAdder(10))
	require.NoError(t, model.Apply(func(n int) (int, bool) { return n, true }))
	require.Equal(t, []int{0, 10}, model.States())
	require.NoError(t, model.Apply(func(n int) (int, bool) { return n, n%2 == 1 }))
	require.Equal(t, []int{1, 11}, model.States())
}
