package strategy

import "github.com/settlesim/settle/internal/record"

// callSiteDelay demotes every task that reaches one call site. The tasks thus accumulate
// inside a window, such as the one between a check and the action that depends on it.
type callSiteDelay struct {
	priorityQueue
	siteIndex int // The delayed site is the one that the run reaches after this many others.
	seenSites map[uint64]bool
	site      uint64
	// interleave means that the delayed tasks continue in random order, instead of one by one.
	interleave bool
}

// newCallSiteDelay returns a strategy that delays one of the first siteCount sites of its run.
func newCallSiteDelay(seed uint64, siteCount int) *callSiteDelay {
	c := &callSiteDelay{priorityQueue: newPriorityQueue(seed), seenSites: map[uint64]bool{}}
	c.siteIndex = c.rng.IntN(siteCount)
	c.interleave = c.rng.IntN(2) == 0
	return c
}

func (c *callSiteDelay) Pick(d record.Decision) *record.Candidate {
	if task := d.Current; task != nil {
		site := getSite(task)
		if c.site == 0 {
			if c.seenSites[site] = true; len(c.seenSites) > c.siteIndex {
				c.site = site
			}
		}
		if site == c.site {
			c.demote(task)
		} else if c.interleave && task.Priority < middleBandStart {
			c.setPriority(task, 1+c.rng.Uint64N(middleBandStart/2))
		}
	}
	return c.pickHighest(d)
}
