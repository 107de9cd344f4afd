package sim

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
)

type counterCall = operation[int, int]

func newCounterLinearizer(calls []counterCall) *linearizer[int, int, int] {
	return newLinearizer(Spec[int, int, int]{Apply: func(sum, amount int) (int, int) { return sum + amount, sum + amount }}, calls)
}

// generateCounterCalls returns sequential calls on a correct counter. A fifth of them are lost,
// and a fifth take effect without a reply, up to maxDelay calls late.
func generateCounterCalls(rng *rand.Rand, count, maxAmount, maxDelay int) (calls []counterCall) {
	sum, delayedAmounts := 0, map[int]int{}
	for i := range count {
		sum += delayedAmounts[i]
		call := counterCall{input: 1 + rng.IntN(maxAmount), start: int64(2*i + 1), end: int64(2*i + 2)}
		switch rng.IntN(5) {
		case 0:
		case 1:
			delayedAmounts[i+1+rng.IntN(maxDelay+1)] += call.input
		default:
			sum += call.input
			call.output, call.known = sum, true
		}
		calls = append(calls, call)
	}
	return calls
}

func TestManyUnknownOutcomesAreDecidedWithLittleWork(t *testing.T) {
	for seed := range uint64(100) {
		l := newCounterLinearizer(generateCounterCalls(rand.New(rand.NewPCG(seed, 0)), 100, 100_000, int(seed%3)))
		require.Equal(t, porcupine.Ok, l.check(), "seed %d", seed)
		require.Less(t, l.work, maxLinearizationWork/10, "seed %d", seed)
	}
}

// canLinearize tries every order of the calls.
func canLinearize(sum int, calls []counterCall) bool {
	if !slices.ContainsFunc(calls, func(c counterCall) bool { return c.known }) {
		return true
	}
	for i, call := range calls {
		isEnabled := !slices.ContainsFunc(calls, func(other counterCall) bool { return other.known && other.end < call.start })
		if isEnabled && (!call.known || call.output == sum+call.input) && canLinearize(sum+call.input, slices.Concat(calls[:i], calls[i+1:])) {
			return true
		}
	}
	return false
}

func TestLinearizerMatchesBruteForce(t *testing.T) {
	resultCounts := map[porcupine.CheckResult]int{}
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 1))
		calls := generateCounterCalls(rng, 8, 3, 5)
		calls[rng.IntN(len(calls))].output += rng.IntN(3) - 1
		calls[rng.IntN(len(calls))].end += 4
		result := newCounterLinearizer(calls).check()
		require.Equal(t, canLinearize(0, calls), result == porcupine.Ok, "seed %d", seed)
		resultCounts[result]++
	}
	require.Positive(t, resultCounts[porcupine.Illegal])
	require.Zero(t, resultCounts[porcupine.Unknown])
}

func TestLinearizerIsUndecidedAtWorkLimit(t *testing.T) {
	var calls []counterCall
	for i := range 40 {
		calls = append(calls, counterCall{input: 2, start: int64(2*i + 1), end: int64(2*i + 2)})
	}
	l := newCounterLinearizer(append(calls, counterCall{output: 1, known: true, start: 100, end: 101}))
	require.Equal(t, porcupine.Unknown, l.check())
}
