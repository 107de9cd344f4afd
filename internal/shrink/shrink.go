package shrink

import (
	"cmp"
	"slices"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// A Mutation asks for a run with deviations that its history does not have. The zero
// value asks for none.
type Mutation struct {
	// RandomSchedule, if positive, seeds a random schedule for the decisions that the
	// history does not determine.
	RandomSchedule int
	// Decision, if positive, is the number of the decision, from 1, at which to take Option.
	Decision, Option int
	// Faults extends either of those from switches to faults and pauses.
	Faults bool
	// StallsOnly makes the opportunities to stall the only decisions. It requires Faults.
	StallsOnly bool
}

// A Result describes the run of a candidate.
type Result struct {
	// Fails means that the run's failure has the identity of the original one.
	Fails bool
	// History holds the steps and deviations that the run really made.
	History history.History
	// OptionCount is that of Mutation.Decision, or 0 if the run ended before it.
	OptionCount int
}

// An Oracle runs a candidate.
type Oracle func(history.History, Mutation) Result

const (
	// maxRuns bounds the work of shrinking one failure.
	maxRuns = 20_000
	// maxCachedSize is the number of steps and deviations up to which candidates are
	// cached, so that none is run twice.
	maxCachedSize = 64
)

type shrinker struct {
	best       history.History
	oracle     Oracle
	shouldStop func() bool
	tried      map[attempt]bool

	runCount             int
	randomScheduleCount  int
	singleDeviationCount int // This counts the runs of all single-deviation searches.
	restartRunCount      int
}

// An attempt is an encoded candidate, and says how it was tried.
type attempt struct {
	candidate string
	searched  bool
	scope     Mutation
}

// A pass reports whether it found a smaller history.
type pass func() bool

// Shrink returns the smallest failing history that it finds, and the number of runs that
// it made. It returns early once shouldStop returns true.
func Shrink(h history.History, oracle Oracle, shouldStop func() bool) (smallest history.History, runCount int) {
	s := &shrinker{best: h, oracle: oracle, shouldStop: shouldStop, tried: map[attempt]bool{}}
	s.runCheapPasses()
	for !s.isExhausted() && s.runExpensivePasses() {
		s.runCheapPasses()
	}
	return s.best, s.runCount
}

// runCheapPasses repeats the cheap passes until none makes progress.
func (s *shrinker) runCheapPasses() {
	for progress := true; progress && !s.isExhausted(); {
		progress = false
		for _, run := range []pass{s.deleteDeviationClasses, s.deleteSteps, s.deleteFaults, s.deleteSwitches, s.simplifyArguments} {
			progress = run() || progress
		}
	}
}

// runExpensivePasses stops at the first pass that makes progress, and reports whether one did.
func (s *shrinker) runExpensivePasses() bool {
	for _, run := range []pass{
		s.deleteStepPairs, s.moveStepLater, s.inlineRepeats, s.simplifyAndDelete, s.mergeAdvances, s.deleteStepUnderRandomSchedules,
		s.replaceStalls, s.replaceSwitches, s.deleteStepsAndReschedule, s.lowerOccurrence, s.restartRandomly,
	} {
		if run() {
			return true
		}
	}
	return false
}

func (s *shrinker) isExhausted() bool { return s.runCount >= maxRuns || s.shouldStop() }

// tryCandidate runs a candidate unless it has been run before, and reports whether that
// improved s.best.
func (s *shrinker) tryCandidate(candidate history.History) bool {
	if !s.recordAttempt(candidate, attempt{}) {
		return false
	}
	improved, _ := s.tryMutation(candidate, Mutation{})
	return improved
}

// recordAttempt adds an attempt to the cache, and reports whether it is new.
func (s *shrinker) recordAttempt(candidate history.History, key attempt) bool {
	if len(candidate.Steps)+len(candidate.Deviations) > maxCachedSize {
		return true
	}
	key.candidate = string(history.Encode(candidate))
	isNew := !s.tried[key]
	s.tried[key] = true
	return isNew
}

// tryMutation runs a candidate, and makes what it ran s.best if that fails and is smaller.
func (s *shrinker) tryMutation(candidate history.History, m Mutation) (improved bool, optionCount int) {
	if s.isExhausted() {
		return false, 0
	}
	s.runCount++
	result := s.oracle(candidate, m)
	if improved = result.Fails && compareHistories(result.History, s.best) < 0; improved {
		s.best = result.History
	}
	return improved, result.OptionCount
}

func compareHistories(a, b history.History) int {
	x, y := a.Counts(), b.Counts()
	return cmp.Or(
		cmp.Compare(x.Steps, y.Steps), cmp.Compare(x.Faults, y.Faults), cmp.Compare(x.Switches, y.Switches),
		slices.CompareFunc(a.Steps, b.Steps, func(a, b history.Step) int {
			return cmp.Or(cmp.Compare(a.By, b.By), slices.CompareFunc(a.Args, b.Args, compareArgs))
		}),
		slices.CompareFunc(a.Deviations, b.Deviations, func(a, b record.Deviation) int { return cmp.Compare(a.Occurrence, b.Occurrence) }))
}

// deleteChunks deletes ranges of items, and halves their length down to one. It starts at
// the end, where a deletion affects the fewest other items.
func (s *shrinker) deleteChunks(count func() int, without func(from, to int) history.History) (progress bool) {
	for size := max(count()/2, 1); size > 0; size /= 2 {
		for to := count(); to > 0 && !s.isExhausted(); to = min(to-size, count()) {
			progress = s.tryCandidate(without(max(to-size, 0), to)) || progress
		}
	}
	return progress
}
