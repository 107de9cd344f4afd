package fakequeue

import (
	"fmt"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// group is the coordinator of one consumer group, under the classic protocol with
// eager rebalances. Like a ledger it has no timers.
type group struct {
	config
	dispatcher
	partitions []partition // the topic's
	cursors    []cursor    // one for each partition
	members    []*member   // in the order of joining

	joins      int
	generation int
	phase      phase
	phaseEnd   instant // at the earliest
	slow       bool
	told       int // the last generation that the trace has reported
}

func (g *group) refresh() instant {
	at := now()
	for done := instant(0); ; {
		next, late := g.nextChange(done)
		if next > at {
			g.progress(at)
			return g.next(at)
		}
		if done = next; late != nil {
			g.drop(late, next)
		}
		g.progress(next)
	}
}

// next returns when time alone may next give a member records. The deadline of a
// member that keeps up does not count, or the system would never be at rest.
func (g *group) next(at instant) instant {
	next := never
	consider := func(t instant) {
		if t > at {
			next = min(next, t)
		}
	}
	if g.phase != stable {
		consider(g.phaseEnd)
	}
	for _, m := range g.members {
		if m.expires != never || g.phase == preparing && m.holdsUp() {
			consider(g.deadline(m))
		}
	}
	for i := range g.cursors {
		c, p := &g.cursors[i], &g.partitions[i]
		if c.position < p.end {
			consider(max(c.resumes, p.hidden))
		}
		if m := c.owner; m != nil && len(g.members) > 1 && (c.position < p.end || m.holding && max(c.committed, 0) < p.end) {
			consider(g.deadline(m))
		}
	}
	return next
}

func (g *group) backlog() sim.Backlog {
	defer g.peek().End()
	next := g.refresh()
	b := sim.Backlog{Name: g.name, Items: g.lag(), Next: timeOf(next)}
	if g.tracing() {
		b.Describe = g.describe
	}
	return b
}

func (g *group) describe() string {
	var parts []string
	for i, c := range g.cursors {
		if left := g.partitions[i].from(c.committed); len(left) > 0 {
			parts = append(parts, fmt.Sprintf("partition %d from offset %d", i, left[0].offset))
		}
	}
	return sched.FormatList(parts)
}

// changed ends each call that may have given someone work.
func (g *group) changed(call sched.Call) {
	g.progress(now())
	g.tell(call)
	call.Changed()
	g.news.Wake()
}

// poll is what a member does each time that it asks for records.
func (g *group) poll(call sched.Call, m *member) {
	at := now()
	g.refresh()
	// An eager rebalance waits for the poll, which commits before it rejoins.
	if g.autoCommit > 0 && m.joined && (at >= later(m.saved, g.autoCommit) || g.phase == preparing) {
		m.saved = at
		_ = g.commit(call, m, g.generation, g.positions(m)) // the next one makes up for a failure
	}
	awaited := g.phase == preparing && m.holdsUp()
	m.holding, m.polled = false, at
	if !m.joined {
		g.enter(call, m)
	} else if awaited {
		g.changed(call)
	}
}
