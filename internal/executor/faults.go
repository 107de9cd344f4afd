package executor

import (
	"slices"

	"github.com/settlesim/settle/internal/record"
)

// A faultCounter records which faults a chooser was asked about, and how often it injected each.
type faultCounter struct {
	chooser record.Chooser
	faults  []faultCount
}

type faultCount struct {
	op             record.Op
	onByDefault    bool
	injectionCount int
}

func (c *faultCounter) Choose(q record.Question) int {
	answer := c.chooser.Choose(q)
	if q.Kind == record.Inject {
		index := slices.IndexFunc(c.faults, func(f faultCount) bool { return f.op == q.Op })
		if index < 0 {
			index, c.faults = len(c.faults), append(c.faults, faultCount{op: q.Op, onByDefault: q.OnByDefault})
		}
		c.faults[index].injectionCount += min(answer, 1)
	}
	return answer
}

// appendCounts omits the faults that are on by default if the scenario is scripted, since such a
// scenario is never given those.
func (c *faultCounter) appendCounts(counts []Count, scripted bool) []Count {
	for _, f := range c.faults {
		if !f.onByDefault || !scripted {
			counts = append(counts, Count{Counter{Class: Faults, Name: f.op.Name, Target: f.op.On}, f.injectionCount})
		}
	}
	return counts
}
