package shrink

import (
	"cmp"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/history"
)

// A generator cannot shrink its values, so it is sampled. Sampling ends after
// maxDuplicateSamples consecutive duplicates, or after maxSamples.
const (
	maxDuplicateSamples = 100
	maxSamples          = 5000
)

// linearSearchCount is the number of simplest values that are tried before a binary search.
const linearSearchCount = 12

func compareArgs(a, b history.Arg) int {
	if a.Ref != nil && b.Ref != nil {
		return cmp.Or(cmp.Compare(a.Ref.Step, b.Ref.Step), cmp.Compare(a.Ref.N, b.Ref.N))
	}
	return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.Printed, b.Printed))
}

func (s *shrinker) simplifyArguments() (progress bool) {
	for i := 0; i < len(s.best.Steps) && !s.isExhausted(); i++ {
		progress = s.shortenAdvance(i) || progress
		for j := 0; i < len(s.best.Steps) && j < len(s.best.Steps[i].Args); j++ {
			progress = s.simplifyArgument(i, j) || progress
		}
	}
	return progress
}

func (s *shrinker) shortenAdvance(i int) bool {
	by := s.best.Steps[i].By
	for _, duration := range append(history.RoundDurations(), by.Truncate(time.Minute), by.Truncate(time.Second)) {
		if 0 < duration && duration < by {
			candidate := s.best.Clone()
			if candidate.Steps[i].By = duration; s.tryCandidate(candidate) {
				return true
			}
		}
	}
	return false
}

// simplifyAndDelete simplifies an argument and deletes a step at once, for an argument that
// determines how many steps it takes to fail, such as the size of a group.
func (s *shrinker) simplifyAndDelete() bool {
	h := s.best
	for i := 0; i < len(h.Steps) && len(h.Steps) <= maxQuadraticSteps; i++ {
		for j, arg := range h.Steps[i].Args {
			values := s.sampleSimplerValues(arg)
			if len(values) == 0 || len(values) > linearSearchCount {
				continue
			}
			candidate := h.Clone()
			candidate.Steps[i].Args[j] = values[len(values)-1]
			for removedIndex := range h.Steps {
				if removedIndex != i && s.tryCandidate(removeStepsAt(candidate, removedIndex)) {
					return true
				}
			}
		}
	}
	return false
}

// simplifyArgument simplifies argument j of step i.
func (s *shrinker) simplifyArgument(i, j int) (progress bool) {
	base := s.best
	original := base.Steps[i].Args[j]
	// Steps that share a value, such as an id, must usually change together.
	tryEverywhere := func(to history.Arg) bool {
		candidate := base.Clone()
		for _, step := range candidate.Steps {
			for k, a := range step.Args {
				if (a.Ref == nil) == (original.Ref == nil) && compareArgs(a, original) == 0 {
					step.Args[k], step.Args[k].Label = to, a.Label
				}
			}
		}
		return s.tryCandidate(candidate)
	}
	tryHere := func(to history.Arg) bool {
		candidate := base.Clone()
		candidate.Steps[i].Args[j] = to
		return s.tryCandidate(candidate)
	}
	if original.Ref != nil {
		oldest := history.Arg{Label: original.Label} // A missing reference selects the oldest entry.
		return tryEverywhere(oldest) || tryHere(oldest)
	}

	values := s.sampleSimplerValues(original)
	for _, v := range values[:min(len(values), linearSearchCount)] {
		if tryEverywhere(v) || tryHere(v) {
			return true
		}
	}
	for low, high := linearSearchCount, len(values); low < high; {
		if middle := (low + high) / 2; tryEverywhere(values[middle]) || tryHere(values[middle]) {
			high, progress = middle, true
		} else {
			low = middle + 1
		}
	}
	return progress
}

// sampleSimplerValues returns the values that a's generator can make and that are simpler
// than a, the simplest first.
func (s *shrinker) sampleSimplerValues(a history.Arg) (values []history.Arg) {
	if a.Sample == nil || a.Size == 0 {
		return nil
	}
	// A generator that depends on its run may panic outside it. Its earlier samples remain valid.
	defer func() {
		_ = recover()
		slices.SortFunc(values, compareArgs)
	}()
	seen := map[string]bool{}
	for seed, duplicateCount := uint64(0), 0; seed < maxSamples && duplicateCount < maxDuplicateSamples && !s.isExhausted(); seed++ {
		v := a.Sample(seed)
		if duplicateCount++; !seen[v.Printed] {
			seen[v.Printed], duplicateCount = true, 0
			if compareArgs(v, a) < 0 {
				values = append(values, v)
			}
		}
	}
	return values
}
