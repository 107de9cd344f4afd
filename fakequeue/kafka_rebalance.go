package fakequeue

import (
	"fmt"
	"slices"
	"time"

	"github.com/settlesim/settle/sched"
)

type phase uint8

const (
	stable     phase = iota
	preparing        // members are rejoining, and may still commit
	completing       // the new generation has no assignment yet
)

// How long the phases of a slow rebalance last.
const (
	slowPreparing  = 3 * time.Second
	slowCompleting = time.Second
)

type member struct {
	number  int
	process *sched.Process
	joined  bool
	closed  bool
	blocks  bool    // a rebalance waits while it holds records
	holding bool    // its last poll returned some
	polling int     // calls that wait for records
	polled  instant // when it last did
	expires instant // its session, after a crash
	saved   instant // its positions, by AutoCommit
}

// deadline returns when the member will be dropped if it does nothing.
func (g *group) deadline(m *member) instant {
	if m.expires != never || m.polling > 0 {
		return m.expires
	}
	return later(m.polled, g.maxPollInterval)
}

// holdsUp reports whether a rebalance has to wait for the member.
func (m *member) holdsUp() bool { return m.expires != never || m.blocks && m.holding }

func (g *group) join(m *member, at instant) {
	m.joined, m.holding, m.polled, m.saved = true, false, at, at
	g.members = append(g.members, m)
	g.prepare(at)
}

func (g *group) drop(m *member, at instant) {
	m.joined = false
	g.members = slices.DeleteFunc(g.members, func(other *member) bool { return other == m })
	g.prepare(at)
}

func (g *group) prepare(at instant) {
	if g.phase != preparing {
		g.phase, g.phaseEnd = preparing, at
	}
}

// progress takes a rebalance as far as it can go at the instant at.
func (g *group) progress(at instant) {
	if g.phase == preparing && at >= g.phaseEnd && !slices.ContainsFunc(g.members, (*member).holdsUp) {
		g.generation++
		if g.phase, g.phaseEnd = completing, at; g.slow {
			g.phaseEnd, g.slow = later(at, slowCompleting), false
		}
	}
	if g.phase == completing && at >= g.phaseEnd {
		g.phase = stable
		g.assign()
	}
}

// assign deals the partitions out in turn. It starts one member further on in
// each generation, so that a rebalance does move them.
func (g *group) assign() {
	for i := range g.cursors {
		c := &g.cursors[i]
		if c.owner = nil; len(g.members) > 0 {
			c.owner = g.members[(i+g.generation-1)%len(g.members)]
		}
		g.place(i, c.committed)
	}
}

// nextChange returns when a phase or a membership will next end, and whose.
func (g *group) nextChange(after instant) (next instant, late *member) {
	if next = never; g.phase != stable && g.phaseEnd > after {
		next = g.phaseEnd
	}
	for _, m := range g.members {
		if d := g.deadline(m); d < next {
			next, late = d, m
		}
	}
	return next, late
}

// mayBeSlow follows a call that has started a rebalance.
func (g *group) mayBeSlow(call sched.Call) {
	if g.strikes(call, slowRebalance) {
		g.phaseEnd, g.slow = later(now(), slowPreparing), true
		call.Lasts(slowPreparing)
	}
}

// tell records the latest rebalance, which time may have made.
func (g *group) tell(call sched.Call) {
	if g.phase != stable || g.told == g.generation {
		return
	}
	g.told = g.generation
	call.Eventf("generation %d:", g.generation)
	call.Detail(func() string {
		if len(g.members) == 0 {
			return "no members"
		}
		owners := make([]int, len(g.cursors))
		for i, c := range g.cursors {
			owners[i] = c.owner.number
		}
		return fmt.Sprint("the partitions go to members ", owners)
	})
}

func (g *group) enter(call sched.Call, m *member) {
	call.Eventf("member %d joins", m.number)
	if m.process != g.sim.Root().Sched() {
		call.Detail(func() string { return "from " + m.process.Name() })
	}
	g.join(m, now())
	g.mayBeSlow(call)
	g.changed(call)
}

func (g *group) leave(call sched.Call, m *member) {
	g.refresh()
	if m.closed = true; !m.joined {
		return
	}
	call.Eventf("member %d leaves", m.number)
	g.drop(m, now())
	g.changed(call)
}
