package strategy

import "github.com/settlesim/settle/internal/record"

// SingleDeviation is a scheduler that takes the default at every decision but one.
type SingleDeviation struct {
	Profile ScenarioProfile
	// Decision is the number of that decision, from 1, and Option is the answer to it.
	Decision, Option int
	// Stalls means that only the questions about stalls count as decisions.
	Stalls bool
	// OptionCount is that of the decision, or 0 if the run has not reached it.
	OptionCount int

	decisionCount int
}

// Start implements [Scheduler].
func (s *SingleDeviation) Start() Schedule {
	s.decisionCount, s.OptionCount = 0, 0
	if s.Stalls {
		return Schedule{}
	}
	return Schedule{Strategy: tape(s.chooseOption)}
}

func (s *SingleDeviation) chooseOption(count int) int {
	if s.decisionCount++; s.decisionCount != s.Decision {
		return 0
	}
	s.OptionCount = count
	return min(s.Option, count-1)
}

// Choose implements [record.Chooser].
func (s *SingleDeviation) Choose(q record.Question) int {
	switch {
	case (q.Kind == record.Stall) != s.Stalls || !s.Profile.allows(q):
		return 0
	case s.Stalls:
		return s.chooseOption(longestStall + 1)
	}
	return s.chooseOption(q.OptionCount)
}
