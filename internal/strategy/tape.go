package strategy

import "github.com/settlesim/settle/internal/record"

// A tape is a strategy that calls itself at each decision for a number below count. Zero selects
// the default task. It serves the sources that enumerate or mutate their answers.
type tape func(count int) int

func (tape) Add(*record.Candidate)    {}
func (tape) Remove(*record.Candidate) {}

func (choose tape) Pick(d record.Decision) *record.Candidate {
	if index := choose(d.Alternatives.Len() + 1); index > 0 {
		return d.Alternatives.At(index - 1)
	}
	return d.Default
}
