package shrink

import (
	"slices"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// maxRescheduledSteps is the number of steps up to which each candidate is worth a
// single-deviation search.
const maxRescheduledSteps = 6

// deleteStepsAndReschedule deletes or reorders the steps of a short history. Its deviations
// depend on its steps, so each candidate gets a single-deviation search.
func (s *shrinker) deleteStepsAndReschedule() bool {
	h := s.best
	if len(h.Steps) > maxRescheduledSteps || len(h.Deviations) == 0 {
		return false
	}
	for i := range slices.Backward(h.Steps) {
		if s.tryWithRescheduling(removeStepsAt(h, i)) {
			return true
		}
	}
	// A history of three steps can seldom lose two.
	for second := len(h.Steps) - 1; second > 0 && len(h.Steps) > 3; second-- {
		for first := range second {
			if s.searchFromDefaultSchedule(removeStepsAt(h, first, second)) {
				return true
			}
		}
	}
	// One switch is minimal, and replaceSwitches has already handled a history without steps.
	if c := h.Counts(); c.Faults == 0 && (c.Switches == 1 || c.Steps == 0) {
		return false
	}
	if s.searchFromDefaultSchedule(h) {
		return true
	}
	// A step that was paused and resumed may instead begin at the index of its resume.
	for resumeIndex, step := range h.Steps {
		for i := 0; i < resumeIndex && step.IsBuiltIn(history.Resume); i++ {
			candidate := h.Clone()
			candidate.Steps[resumeIndex] = h.Steps[i]
			if candidate.Steps = slices.Delete(candidate.Steps, i, i+1); s.searchFromDefaultSchedule(candidate) {
				return true
			}
		}
	}
	for i := 1; i < len(h.Steps); i++ {
		if s.searchFromDefaultSchedule(moveStep(h, i-1, i)) {
			return true
		}
	}
	return false
}

// searchFromDefaultSchedule tries the steps of candidate with no deviation, and with any one.
func (s *shrinker) searchFromDefaultSchedule(candidate history.History) bool {
	candidate.Deviations = nil
	return s.searchSingleDeviations(candidate, Mutation{Faults: true})
}

// tryWithRescheduling tries candidate unchanged, with one of its deviations moved, and
// with all of them replaced by one.
func (s *shrinker) tryWithRescheduling(candidate history.History) bool {
	if s.tryCandidate(candidate) {
		return true
	}
	if len(s.best.Deviations) == 0 || len(candidate.Steps) > maxRescheduledSteps {
		return false
	}
	if count := len(candidate.Deviations); 1 < count && count <= maxMovedDeviations {
		for _, moved := range candidate.Deviations {
			if s.searchSingleDeviations(removeDeviations(candidate, func(d record.Deviation) bool { return d == moved }), Mutation{Faults: true}) {
				return true
			}
		}
	}
	return s.searchFromDefaultSchedule(candidate)
}
