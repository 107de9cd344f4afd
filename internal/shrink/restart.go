package shrink

import (
	"math/rand/v2"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

const (
	// minRestartSize is the number of steps and deviations from which a local minimum is
	// often not the global one.
	minRestartSize = 6
	maxRestartRuns = 2500
)

// restartRandomly escapes a local minimum. It deletes and moves random steps, runs the
// remainder with random faults and pauses, and shrinks any failure separately. A result
// with no more steps than s.best becomes the base of the next restart.
func (s *shrinker) restartRandomly() bool {
	base := s.best
	if len(base.Deviations) == 0 || len(base.Steps) == 0 || len(base.Steps) > maxQuadraticSteps || len(base.Steps)+len(base.Deviations) < minRestartSize {
		return false
	}
	rng := rand.New(rand.NewPCG(uint64(s.runCount), 0))
	for s.restartRunCount < maxRestartRuns && !s.isExhausted() {
		s.randomScheduleCount++
		result := s.oracle(perturbHistory(base, rng), Mutation{RandomSchedule: s.randomScheduleCount, Faults: true})
		nested := &shrinker{best: result.History, oracle: s.oracle, shouldStop: s.shouldStop, runCount: s.runCount + 1, tried: map[attempt]bool{}}
		if result.Fails {
			nested.runCheapPasses()
		}
		s.restartRunCount += nested.runCount - s.runCount
		s.runCount = nested.runCount
		switch {
		case !result.Fails:
		case compareHistories(nested.best, s.best) < 0:
			s.best = nested.best
			return true
		case len(nested.best.Steps) <= len(s.best.Steps) && len(nested.best.Steps) > 0:
			base = nested.best
		}
	}
	return false
}

// perturbHistory moves up to two steps, removes up to two, and removes about half of the deviations.
func perturbHistory(h history.History, rng *rand.Rand) history.History {
	stepCount := len(h.Steps)
	for range rng.IntN(3) {
		h = moveStep(h, rng.IntN(stepCount), rng.IntN(stepCount))
	}
	h = removeStepsAt(h, rng.IntN(stepCount+1), rng.IntN(3*stepCount))
	return removeDeviations(h, func(record.Deviation) bool { return rng.IntN(2) == 0 })
}
