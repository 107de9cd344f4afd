package strategy

import (
	"slices"

	"github.com/settlesim/settle/internal/record"
)

// pct is probabilistic concurrency testing (Burckhardt et al., 2010). It gives the tasks random
// priorities, runs the highest, and demotes that task at a few random decisions. It finds bugs
// that need one task to fall far behind another.
type pct struct {
	priorityQueue
	changePoints  []int // These are the decisions at which to demote, in ascending order.
	decisionCount int
}

// newPCT returns a strategy with depth-1 change points among the expected decisions.
func newPCT(seed uint64, depth, expectedDecisionCount int) *pct {
	p := &pct{priorityQueue: newPriorityQueue(seed)}
	for range depth - 1 {
		p.changePoints = append(p.changePoints, p.rng.IntN(max(expectedDecisionCount, 1)))
	}
	slices.Sort(p.changePoints)
	return p
}

func (p *pct) Pick(d record.Decision) *record.Candidate {
	if len(p.changePoints) > 0 && p.decisionCount >= p.changePoints[0] {
		p.changePoints = p.changePoints[1:]
		p.demote(p.heap[0])
	}
	p.decisionCount++
	return p.pickHighest(d)
}
