package fakequeue

import (
	"fmt"
	"slices"
	"time"

	"github.com/settlesim/settle/sched"
)

const noOffset = -1

// A cursor is where a group stands in one partition.
type cursor struct {
	committed int64
	owner     *member
	position  int64   // the owner's, which polls move
	resumes   instant // after a seek back
	seeks     int     // back to the same offset, in a row
	sought    int64
}

// place moves the position in a partition, or resets it if the offset is not valid.
func (g *group) place(partition int, offset int64) {
	if end := g.partitions[partition].end; offset == noOffset || offset > end {
		if offset = 0; g.fromLatest {
			offset = end
		}
	}
	g.cursors[partition].position = offset
}

// seek is place for a member, whose second reading of a record takes time.
func (g *group) seek(to Offset, at instant, delays []time.Duration) {
	c := &g.cursors[to.Partition]
	if to.Next < c.position {
		if c.sought != to.Next {
			c.sought, c.seeks = to.Next, 0
		}
		c.seeks++
		c.resumes = later(at, max(nth(delays, c.seeks), leastDelay(c.seeks)))
	}
	g.place(to.Partition, to.Next)
}

func (g *group) lag() (records int) {
	for i := range g.cursors {
		records += len(g.partitions[i].from(g.cursors[i].committed))
	}
	return records
}

// readable reports whether m can fetch from a partition.
func (g *group) readable(m *member, partition int, at instant) bool {
	c, p := &g.cursors[partition], &g.partitions[partition]
	return g.phase == stable && c.owner == m && c.position < p.end && at >= max(c.resumes, p.hidden)
}

func (g *group) hasRecordsFor(m *member) bool {
	at := now()
	for i := range g.cursors {
		if g.readable(m, i, at) {
			return true
		}
	}
	return false
}

// take gives m up to limit records, a partition at a time, and the partition with
// the oldest record first.
func (g *group) take(call sched.Call, m *member, limit int, give func(partition int, s slot)) {
	at := now()
	var open []int
	for i := range g.cursors {
		if g.readable(m, i, at) {
			open = append(open, i)
		}
	}
	unread := func(i int) []slot { return g.partitions[i].from(g.cursors[i].position) }
	slices.SortFunc(open, func(a, b int) int { return unread(a)[0].id - unread(b)[0].id })
	first := g.choose(call, reorder, min(len(open), reorderWindow))
	open[0], open[first] = open[first], open[0]
	g.tell(call)
	for _, i := range open {
		slots := unread(i)
		if slots = slots[:min(len(slots), limit)]; len(slots) == 0 {
			break
		}
		limit -= len(slots)
		g.cursors[i].position = slots[len(slots)-1].offset + 1
		if len(slots) == 1 {
			call.Eventf("deliver offset %d of partition %d", int(slots[0].offset), i)
		} else {
			call.Eventf("deliver offsets %d to %d of partition %d", int(slots[0].offset), int(slots[len(slots)-1].offset), i)
		}
		call.Detail(func() string { return fmt.Sprintf("to member %d", m.number) })
		for _, s := range slots {
			give(i, s)
		}
	}
	m.holding, m.polled = true, at
	if g.strikes(call, rebalance) {
		if m.blocks {
			g.drop(m, at) // only missed heartbeats take records from such a member
		}
		g.prepare(at)
		g.mayBeSlow(call)
	}
	g.changed(call)
}

// commit stores offsets. As in Kafka, it checks neither who owns a partition nor
// that an offset rises.
func (g *group) commit(call sched.Call, m *member, generation int, offsets []Offset) error {
	for _, o := range offsets {
		if err := g.check(o); err != nil {
			return failed(call, "commit", err)
		}
	}
	g.tell(call)
	var err error
	switch {
	case g.strikes(call, ackLost):
		return ErrUnavailable
	case !m.joined:
		err = ErrUnknownMember
	case generation != g.generation:
		err = ErrIllegalGeneration
	case g.phase == completing:
		err = ErrRebalanceInProgress
	}
	if err != nil {
		call.Eventf("refuse the commit of member %d", m.number)
		call.Detail(func() string { return "(" + sched.Format(err) + ")" })
		return err
	}
	for _, o := range offsets {
		if c := &g.cursors[o.Partition]; c.committed != o.Next {
			c.committed = o.Next
			call.Eventf("member %d commits offset %d of partition %d", m.number, int(o.Next), o.Partition)
			call.Changed()
		}
	}
	return nil
}

func (g *group) check(o Offset) error {
	if o.Partition < 0 || o.Partition >= len(g.cursors) || o.Next < 0 {
		return g.reject("there is no offset %d of partition %d", o.Next, o.Partition)
	}
	return nil
}

// positions returns how far m has read in the partitions that it owns.
func (g *group) positions(m *member) (offsets []Offset) {
	for i, c := range g.cursors {
		if c.owner == m && m.joined && g.phase != completing {
			offsets = append(offsets, Offset{Partition: i, Next: c.position})
		}
	}
	return offsets
}

// nextAutoCommit returns when a member that waits in a poll has to commit. Like the Java
// client it commits every position, also 0. A rebalance may give it any partition during
// the wait, so it keeps committing until all have a committed offset.
func (g *group) nextAutoCommit(m *member) instant {
	needsCommit := func(c cursor) bool { return c.committed == noOffset || c.owner == m && c.position != c.committed }
	if g.autoCommit == 0 || !slices.ContainsFunc(g.cursors, needsCommit) {
		return never
	}
	return later(m.saved, g.autoCommit)
}
