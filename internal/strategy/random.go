package strategy

import (
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/settlesim/settle/internal/digest"
	"github.com/settlesim/settle/internal/record"
)

// Random is the source of one run of a random search. Each kind of choice has a stream of its
// own, so that one more fault does not change the steps.
type Random struct {
	profile      ScenarioProfile
	strategy     strategySpec
	maxStepCount int
	seed         digest.Sum

	// The seed decides these, which are the swarm configuration of the run.
	swarm            bool // Some actions and faults are disabled.
	faultScale       float64
	pauseProbability float64
	stallProbability float64

	stepRNG, faultRNG rand.PCG
	stepCount         int
	enabledCounts     []int // This counts, for each action, the steps at which it was enabled.
	sawFake           bool
}

// The streams that are derived from the seed of a run.
const (
	stepStream = iota
	faultStream
	scheduleStream
	programStream
	swarmStream
)

// reseed draws a new swarm configuration, and restarts the streams.
func (r *Random) reseed(seed uint64) {
	r.seed = digest.Sum(0).Add(seed)
	rng := rand.NewPCG(r.getStreamSeed(swarmStream), 0)
	r.swarm = drawBelow(rng, 2) == 0
	r.faultScale = drawOneOf(rng, 0.25, 1, 1, 3)
	r.pauseProbability = drawOneOf(rng, 0, 0.02, 0.1, 0.3)
	r.stallProbability = drawOneOf(rng, 0, 0, 1, 3) / float64(r.profile.PointCount+2)
	r.restartStreams()
}

func (r *Random) restartStreams() {
	r.stepRNG.Seed(r.getStreamSeed(stepStream), 0)
	r.faultRNG.Seed(r.getStreamSeed(faultStream), 0)
}

func (r *Random) getStreamSeed(stream int) uint64 { return uint64(r.seed.Int(stream)) }

// ProgramSeedMask limits [Schedule.Seed] to 48 bits, which stay exact in a tool that reads JSON numbers as floats.
const ProgramSeedMask = 1<<48 - 1

func (r *Random) getProgramSeed() uint64 { return r.getStreamSeed(programStream) & ProgramSeedMask }

// Start implements [Source].
func (r *Random) Start() Schedule {
	r.restartStreams()
	r.stepCount, r.enabledCounts, r.sawFake = 0, nil, false
	schedule := Schedule{Seed: r.getProgramSeed(), NoStalls: r.stallProbability == 0}
	schedule.Strategy, schedule.NeedsSites = r.strategy.build()
	return schedule
}

// isDisabled reports whether the swarm configuration disables the action or fault with that key.
func (r *Random) isDisabled(key uint64) bool { return r.swarm && r.seed.Add(key)%3 == 0 }

// Choose implements [record.Chooser].
func (r *Random) Choose(q record.Question) int {
	var probability float64
	switch q.Kind {
	case record.Pause:
		r.sawFake = r.sawFake || q.Op.On != ""
		probability = r.getPauseProbability(q)
	case record.Stall:
		probability = r.stallProbability
	case record.Inject:
		probability = q.Probability * r.faultScale
	}
	switch {
	case probability == 0 || drawFraction(&r.faultRNG) >= probability || !r.profile.allows(q):
		return 0
	case q.Kind == record.Inject && r.isDisabled(q.Op.Hash()):
		return 0
	case q.Kind == record.Stall && drawBelow(&r.faultRNG, 2) == 0:
		return longestStall
	}
	return 1 + drawBelow(&r.faultRNG, q.OptionCount-1)
}

// longestStall is the option of a stall that takes all the time that remains for stalls.
const longestStall = 1

func (r *Random) getPauseProbability(q record.Question) float64 {
	probability := r.pauseProbability
	if r.profile.Known && !r.profile.HasSteps {
		// A pause is then brief, and it is the only moment at which checks are evaluated.
		return math.Sqrt(probability)
	}
	// Without this decay a loop would nearly always be paused at an idle poll, and never
	// reach the iteration that does something.
	if n := float64(q.Occurrence); n > 1 {
		probability /= n * math.Sqrt(n)
	}
	// If frequent operations were paused as often as calls on fakes, few steps would complete.
	if r.sawFake && q.Frequent {
		probability /= 8
	}
	return probability
}

// maxWeightBoost bounds the factor by which an action gains weight for being seldom enabled.
const maxWeightBoost = 4

// ChooseAction implements [Source].
func (r *Random) ChooseAction(enabled []EnabledAction) int {
	if r.stepCount >= r.maxStepCount || len(enabled) == 0 {
		return -1
	}
	r.stepCount++
	totalWeight := 0.0
	for i := range enabled {
		action := &enabled[i]
		for action.Index >= len(r.enabledCounts) {
			r.enabledCounts = append(r.enabledCounts, 0)
		}
		r.enabledCounts[action.Index]++
		action.Weight *= min(float64(r.stepCount)/float64(r.enabledCounts[action.Index]), maxWeightBoost)
		if r.isDisabled(action.Key) {
			action.Weight *= 1e-9 // It is then chosen only if no other action is enabled.
		}
		totalWeight += action.Weight
	}
	remainder := drawFraction(&r.stepRNG) * totalWeight
	for i, action := range enabled {
		if remainder -= action.Weight; remainder < 0 {
			return i
		}
	}
	return len(enabled) - 1
}

// ChooseIndex implements [Source].
func (r *Random) ChooseIndex(count int) int { return drawBelow(&r.stepRNG, count) }

// ChooseSeed implements [Source].
func (r *Random) ChooseSeed(string, func() func(uint64) bool) uint64 { return r.stepRNG.Uint64() >> 33 }

func drawBelow(rng *rand.PCG, bound int) int {
	high, _ := bits.Mul64(rng.Uint64(), uint64(bound))
	return int(high)
}

func drawFraction(rng *rand.PCG) float64 { return float64(rng.Uint64()>>11) / (1 << 53) }

func drawOneOf(rng *rand.PCG, values ...float64) float64 { return values[drawBelow(rng, len(values))] }
