package shrink

import (
	"slices"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

const (
	// A pass whose run count is quadratic in the steps skips a history with more than
	// maxQuadraticSteps, and one that makes several runs a step skips one with more than maxLinearSteps.
	maxQuadraticSteps = 12
	maxLinearSteps    = 40

	randomSchedulesPerStep = 6
)

func (s *shrinker) deleteSteps() bool {
	return s.deleteChunks(func() int { return len(s.best.Steps) }, func(from, to int) history.History {
		return removeSteps(s.best, func(i int) bool { return from <= i && i < to })
	})
}

// deleteStepPairs deletes two steps that depend on each other, such as a crash and its restart.
func (s *shrinker) deleteStepPairs() bool {
	if len(s.best.Steps) > maxQuadraticSteps {
		return false
	}
	for second := len(s.best.Steps) - 1; second > 0; second-- {
		for first := second - 1; first >= 0; first-- {
			if s.tryCandidate(removeStepsAt(s.best, first, second)) {
				return true
			}
		}
	}
	return false
}

// deleteStepUnderRandomSchedules deletes a step that is required only because the
// deviations of the history depend on it.
func (s *shrinker) deleteStepUnderRandomSchedules() bool {
	if len(s.best.Deviations) == 0 || len(s.best.Steps) > maxLinearSteps {
		return false
	}
	for i, removed := range slices.Backward(s.best.Steps) {
		candidate := removeStepsAt(s.best, i)
		if len(candidate.Deviations) < len(s.best.Deviations) && s.reanchorDeviations(candidate, i) {
			return true
		}
		// A resume often only undoes a pause that came too early.
		if removed.IsBuiltIn(history.Resume) && s.searchSingleDeviations(removeDeviations(candidate, func(d record.Deviation) bool {
			return d.Task == removed.Task && d.Kind == record.Pause
		}), Mutation{Faults: true}) {
			return true
		}
		for n := range randomSchedulesPerStep {
			s.randomScheduleCount++
			base := candidate
			if n%2 == 1 {
				base.Deviations = nil
			}
			if improved, _ := s.tryMutation(base, Mutation{RandomSchedule: s.randomScheduleCount, Faults: n > 0}); improved {
				return true
			}
		}
	}
	return false
}

// reanchorDeviations moves the deviations of the step at removedIndex, which candidate
// lacks, to a step of the same action. Failing that, it searches for a replacement.
func (s *shrinker) reanchorDeviations(candidate history.History, removedIndex int) bool {
	removed := s.best.Steps[removedIndex]
	for _, replacement := range candidate.Steps {
		if replacement.Name == removed.Name && replacement.Target == removed.Target &&
			s.tryCandidate(removeStepsAt(replaceStepIDs(s.best, map[int]int{removed.ID: replacement.ID}), removedIndex)) {
			return true
		}
	}
	return len(candidate.Steps) <= maxQuadraticSteps && s.searchSingleDeviations(candidate, Mutation{Faults: true})
}

// moveStepLater removes a pause by moving its step to a later index.
func (s *shrinker) moveStepLater() bool {
	h := s.best
	for _, pause := range h.Deviations {
		from := slices.IndexFunc(h.Steps, func(step history.Step) bool { return step.ID == pause.Step })
		if pause.Kind != record.Pause || from < 0 || len(h.Steps) > maxQuadraticSteps {
			continue
		}
		for to := from + 1; to < len(h.Steps); to++ {
			candidate := moveStep(removeDeviations(h, func(d record.Deviation) bool { return d == pause }), from, to)
			if s.tryCandidate(candidate) || s.tryCandidate(removeDeviations(candidate, isTaskSwitch)) {
				return true
			}
		}
	}
	return false
}

// inlineRepeats deletes a step that is repeated, and replaces its repeats with copies of it.
func (s *shrinker) inlineRepeats() bool {
	for i, original := range s.best.Steps {
		candidate, isRepeated := s.best.Clone(), false
		for j, step := range candidate.Steps {
			if step.IsBuiltIn(history.Repeat) && step.Args[0].Ref.Step == original.ID {
				candidate.Steps[j], candidate.Steps[j].ID, isRepeated = original, step.ID, true
			}
		}
		if isRepeated && s.tryWithRescheduling(removeStepsAt(candidate, i)) {
			return true
		}
	}
	return false
}

// mergeAdvances replaces two steps that advance time with one advance by their sum.
func (s *shrinker) mergeAdvances() bool {
	if len(s.best.Steps) > maxLinearSteps {
		return false
	}
	for removedIndex, removed := range s.best.Steps {
		for keptIndex, kept := range s.best.Steps {
			if removed.Elapsed == 0 || kept.Elapsed == 0 || keptIndex == removedIndex {
				continue
			}
			merged := s.best.Clone()
			merged.Steps[keptIndex] = history.Step{ID: kept.ID, Name: history.AdvanceTime, By: removed.Elapsed + kept.Elapsed}
			if s.tryWithRescheduling(removeStepsAt(merged, removedIndex)) {
				return true
			}
		}
	}
	return false
}
