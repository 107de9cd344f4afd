package fakequeue

import (
	"context"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A Group is one process's handle on a Kafka consumer group. Its points are
// "join", "receive", "commit" and "leave", on the group's name.
type Group[T any] struct {
	log     *log[T]
	group   *group
	process *sim.Process
}

// Group returns a handle on the named group, and adds the step "deliver message"
// for it. The first call makes the group, and it survives crashes. The options of
// later calls, as after a restart, are ignored.
func (k *Kafka[T]) Group(name string, options ...Option) *Group[T] {
	l := k.log
	defer k.process.Sched().Peek(name).End()
	for _, g := range l.groups {
		if g.name == name {
			return &Group[T]{log: l, group: g, process: k.process}
		}
	}
	g := &group{config: l.rules, partitions: l.partitions, cursors: make([]cursor, len(l.partitions))}
	g.subscription = true
	g.apply(l.sim, name, options)
	for i := range g.cursors {
		g.cursors[i].committed = noOffset
	}
	g.start(l.sim, name, g, g.config.faults)
	l.groups = append(l.groups, g)
	return &Group[T]{log: l, group: g, process: k.process}
}

// For returns a handle bound to a process. Its members belong to that process.
func (g *Group[T]) For(p *sim.Process) *Group[T] {
	return &Group[T]{log: g.log, group: g.group, process: p}
}

// call begins an operation, with the group brought up to the present.
func (g *Group[T]) call(op string) sched.Call {
	call := g.process.Sched().Call(sched.Op{On: g.group.name, Name: op})
	g.group.refresh()
	return call
}

func (g *Group[T]) peek() sched.Call {
	call := g.process.Sched().Peek(g.group.name)
	g.group.refresh()
	return call
}

// Join adds a member, which starts a rebalance. If its process crashes, the member
// keeps its partitions, and holds up any rebalance, until its [SessionTimeout].
func (g *Group[T]) Join() *Member[T] {
	call := g.call("join")
	defer call.End()
	return g.join(call)
}

func (g *Group[T]) join(call sched.Call) *Member[T] {
	c := g.group
	c.joins++
	m := &member{number: c.joins, process: g.process.Sched(), blocks: c.blockRebalance, expires: never}
	m.process.OnCrash(func() {
		c.refresh()
		m.expires = later(now(), c.sessionTimeout)
		c.news.Wake()
	})
	c.enter(call, m)
	return &Member[T]{from: *g, member: m}
}

// Committed returns the offset that the group has stored for a partition, and
// whether it has one.
func (g *Group[T]) Committed(partition int) (next int64, ok bool) {
	defer g.peek().End()
	if g.group.check(Offset{Partition: partition}) != nil {
		g.log.sim.Misusef("fakequeue: %q has no partition %d", g.log.name, partition)
	}
	next = g.group.cursors[partition].committed
	return max(next, 0), next != noOffset
}

// Lag returns how many records lie at or beyond the committed offsets.
func (g *Group[T]) Lag() int {
	defer g.peek().End()
	return g.group.lag()
}

// Generation returns the number of the group's rebalances so far.
func (g *Group[T]) Generation() int {
	defer g.peek().End()
	return g.group.generation
}

// Deliver is [Subscription.Deliver] for the group.
func (g *Group[T]) Deliver() bool { return g.log.sim.Deliver(g.group.name) }

// Drain is [Subscription.Drain] for the group.
func (g *Group[T]) Drain() { drain(g.log.sim, &g.group.dispatcher) }

// Consume adds a member that handles one record at a time, with the context of
// its process. Returning nil commits the record. After an error the partition
// waits for the [RetryDelay], and the record comes again. A rebalance waits for
// the handler, and a graceful stop leaves the group.
func (g *Group[T]) Consume(handle func(ctx context.Context, r Record[T]) error) {
	call := g.peek()
	defer call.End()
	c := &groupConsumer[T]{handle: handle}
	g.group.enlist(c, g.process, handle != nil)
	c.Member = g.join(call)
	c.member.blocks, c.member.polling = true, 1
	g.process.OnStop(c.stop)
}

type groupConsumer[T any] struct {
	*Member[T]
	handle  func(context.Context, Record[T]) error
	current Record[T]
	busy    bool
}

func (c *groupConsumer[T]) gone() bool { return c.member.closed || !c.member.process.Alive() }

func (c *groupConsumer[T]) able() bool {
	return !c.busy && c.from.process.Running() && c.from.group.hasRecordsFor(c.member)
}

func (c *groupConsumer[T]) give(call sched.Call) {
	c.busy, c.member.polling = true, 0
	c.current = c.take(call, 1)[0]
}

func (c *groupConsumer[T]) launch() { c.from.process.Job(c.from.group.name, c.run) }

func (c *groupConsumer[T]) run() {
	r, g, m := c.current, c.from.group, c.member
	err := c.handle(c.from.process.Context(), r)
	call := c.from.call("commit")
	defer call.End()
	if err != nil {
		call.Eventf("offset %d of partition %d has failed", int(r.Offset), r.Partition)
		call.Detail(func() string { return "(" + sched.Format(err) + ")" })
	} else {
		err = g.commit(call, m, r.Generation, []Offset{r.Done()})
	}
	if err != nil && g.generation == r.Generation {
		g.seek(Offset{Partition: r.Partition, Next: r.Offset}, now(), g.retryDelays)
	}
	c.busy, m.polling = false, 1
	if c.from.process.Running() {
		g.poll(call, m)
	} else {
		g.leave(call, m)
	}
}

func (c *groupConsumer[T]) stop() {
	call := c.from.peek()
	defer call.End()
	if !c.busy {
		c.from.group.leave(call, c.member)
	}
}
