package shrink

import (
	"slices"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

const (
	// maxSingleDeviationRuns bounds searchSingleDeviations, over all its calls.
	maxSingleDeviationRuns = 8000
	// maxMovedDeviations is the number of deviations up to which each is moved separately.
	maxMovedDeviations = 3
)

// deleteDeviationClasses deletes all deviations, and then all of one class. Most failures
// need none, and steps are easier to delete without them.
func (s *shrinker) deleteDeviationClasses() (progress bool) {
	for _, inClass := range []func(record.Deviation) bool{
		func(record.Deviation) bool { return true }, history.IsSwitch, isFault, isTaskSwitch,
	} {
		if slices.ContainsFunc(s.best.Deviations, inClass) {
			progress = s.tryCandidate(removeDeviations(s.best, inClass)) || progress
		}
	}
	return progress
}

func (s *shrinker) deleteFaults() bool   { return s.deleteFromClass(isFault) }
func (s *shrinker) deleteSwitches() bool { return s.deleteFromClass(history.IsSwitch) }

func (s *shrinker) deleteFromClass(inClass func(record.Deviation) bool) bool {
	return s.deleteChunks(func() int { return countDeviations(s.best, inClass) }, func(from, to int) history.History {
		return removeFromClass(s.best, inClass, func(i int) bool { return from <= i && i < to })
	})
}

// lowerOccurrence moves a deviation to an earlier occurrence, which shortens the trace.
func (s *shrinker) lowerOccurrence() bool {
	if len(s.best.Deviations) > maxMovedDeviations {
		return false
	}
	for i, d := range s.best.Deviations {
		for _, earlier := range []int{1, 2, d.Occurrence / 2, d.Occurrence - 1} {
			if 0 < earlier && earlier < d.Occurrence {
				candidate := s.best.Clone()
				if candidate.Deviations[i].Occurrence = earlier; s.tryCandidate(candidate) {
					return true
				}
			}
		}
	}
	return false
}

// replaceStalls replaces a stall that only changed the order with a switch, and moves a
// stall to a scheduling point at which it needs no switch.
func (s *shrinker) replaceStalls() bool {
	stallCount, anyStall := countDeviations(s.best, isStall), Mutation{Faults: true, StallsOnly: true}
	if stallCount > 0 && len(s.best.Deviations) > 1 &&
		s.searchSingleDeviations(removeDeviations(removeDeviations(s.best, isStall), isTaskSwitch), anyStall) {
		return true
	}
	for stall := range stallCount {
		candidate := removeFromClass(s.best, isStall, func(i int) bool { return i == stall })
		if s.searchSingleDeviations(candidate, Mutation{}) {
			return true
		}
		for n := range candidate.Counts().Switches {
			if s.searchSingleDeviations(removeFromClass(candidate, isTaskSwitch, func(i int) bool { return i == n }), anyStall) {
				return true
			}
		}
	}
	return false
}

// replaceSwitches replaces several switches with a new one. Deletion alone cannot: a
// random schedule often takes two switches to reach a state that another reaches with one.
func (s *shrinker) replaceSwitches() bool {
	switchCount := countDeviations(s.best, isTaskSwitch)
	if switchCount < 2 {
		return false
	}
	if s.searchSingleDeviations(removeDeviations(s.best, isTaskSwitch), Mutation{}) {
		return true
	}
	for gap := 1; gap < switchCount && switchCount > 2; gap++ {
		for first := 0; first+gap < switchCount && s.singleDeviationCount < maxSingleDeviationRuns; first++ {
			if s.searchSingleDeviations(removeFromClass(s.best, isTaskSwitch, func(i int) bool { return i == first || i == first+gap }), Mutation{}) {
				return true
			}
		}
	}
	return false
}

// searchSingleDeviations tries candidate unchanged, and then with each single deviation
// that scope allows.
func (s *shrinker) searchSingleDeviations(candidate history.History, scope Mutation) bool {
	if s.tryCandidate(candidate) {
		return true
	}
	if !s.recordAttempt(candidate, attempt{searched: true, scope: scope}) {
		return false
	}
	for decision, optionCount := 1, 2; optionCount > 0; decision++ {
		for option := 1; option < max(optionCount, 2); option++ {
			if s.singleDeviationCount++; s.singleDeviationCount > maxSingleDeviationRuns {
				return false
			}
			var improved bool
			scope.Decision, scope.Option = decision, option
			if improved, optionCount = s.tryMutation(candidate, scope); improved {
				return true
			}
		}
	}
	return false
}
