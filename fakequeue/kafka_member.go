package fakequeue

import (
	"cmp"
	"context"
	"slices"

	"github.com/settlesim/settle/sched"
)

// A Member is one consumer in a Kafka group. It reads the partitions that the
// latest rebalance gave it, from the offsets that were committed then. A poll
// moves its position, whether or not anything is committed.
type Member[T any] struct {
	from   Group[T]
	member *member
}

const recordsPerPoll = 500

// Receive waits for one record, as [Subscription.Receive] does.
func (m *Member[T]) Receive(ctx context.Context) (Record[T], error) {
	records, err := m.fetch(ctx, Batch{}, true)
	if err != nil {
		return Record[T]{}, err
	}
	return records[0], nil
}

// Poll returns up to 500 records that are available now.
func (m *Member[T]) Poll(ctx context.Context) ([]Record[T], error) {
	return m.Fetch(ctx, Batch{Max: recordsPerPoll})
}

// Fetch is [Subscription.Fetch] for a member. The batch cannot have a lease.
func (m *Member[T]) Fetch(ctx context.Context, b Batch) ([]Record[T], error) {
	return m.fetch(ctx, b, false)
}

func (m *Member[T]) fetch(ctx context.Context, b Batch, forever bool) ([]Record[T], error) {
	f := &recordFetch[T]{Member: m, limit: max(b.Max, 1)}
	err := m.act(ctx, "receive", func(call sched.Call, g *group) error {
		if err := b.check(g.broker); err != nil {
			return failed(call, "receive", err)
		}
		for deadline := b.deadline(forever); ; {
			g.poll(call, m.member)
			m.member.polling++
			err := g.await(ctx, call, m.member.process, f, min(deadline, g.nextAutoCommit(m.member)))
			m.member.polling, m.member.polled = m.member.polling-1, now()
			if err != nil || len(f.got) > 0 {
				return err
			}
			if err := m.open(); err != nil || deadline <= now() {
				return err
			}
		}
	})
	return f.got, err
}

type recordFetch[T any] struct {
	*Member[T]
	limit int
	got   []Record[T]
}

func (f *recordFetch[T]) able() bool { return f.from.group.hasRecordsFor(f.member) }

func (f *recordFetch[T]) give(call sched.Call) { f.got = f.take(call, f.limit) }

func (m *Member[T]) take(call sched.Call, limit int) (records []Record[T]) {
	g := m.from.group
	g.take(call, m.member, limit, func(partition int, s slot) {
		call.Receives(m.from.log.link(s.id))
		records = append(records, m.from.log.record(partition, s, g.generation))
	})
	return records
}

// Commit stores offsets under the group's current generation. Like Kafka, it does
// not check that the member owns the partitions, or that the offsets rise. It can
// fail with [ErrUnknownMember] and [ErrRebalanceInProgress].
func (m *Member[T]) Commit(ctx context.Context, offsets ...Offset) error {
	return m.act(ctx, "commit", func(call sched.Call, g *group) error {
		return g.commit(call, m.member, g.generation, offsets)
	})
}

// CommitIn is Commit under a given generation, usually the [Record]'s. It fails
// with [ErrIllegalGeneration] if there has been a rebalance since.
func (m *Member[T]) CommitIn(ctx context.Context, generation int, offsets ...Offset) error {
	return m.act(ctx, "commit", func(call sched.Call, g *group) error {
		return g.commit(call, m.member, generation, offsets)
	})
}

// CommitPolled commits the member's [Member.Positions]: all that it has polled,
// handled or not.
func (m *Member[T]) CommitPolled(ctx context.Context) error {
	return m.act(ctx, "commit", func(call sched.Call, g *group) error {
		return g.commit(call, m.member, g.generation, g.positions(m.member))
	})
}

// Positions returns the partitions that the member owns, each with the offset
// that its next poll reads from.
func (m *Member[T]) Positions() []Offset {
	defer m.from.peek().End()
	return m.from.group.positions(m.member)
}

// Seek moves the position in a partition that the member owns. After a seek back,
// the partition is silent for as long as after a [Delivery.Nack].
func (m *Member[T]) Seek(to Offset) error {
	call := m.from.peek()
	defer call.End()
	g := m.from.group
	if err := g.check(to); err != nil {
		return err
	}
	if !slices.ContainsFunc(g.positions(m.member), func(o Offset) bool { return o.Partition == to.Partition }) {
		return g.reject("member %d does not own partition %d", m.member.number, to.Partition)
	}
	call.Eventf("member %d seeks to offset %d of partition %d", m.member.number, int(to.Next), to.Partition)
	g.seek(to, now(), nil)
	g.changed(call)
	return nil
}

// Close leaves the group, which starts a rebalance at once. A second Close does
// nothing.
func (m *Member[T]) Close() error {
	call := m.from.call("leave")
	defer call.End()
	g := m.from.group
	var err error
	if g.autoCommit > 0 && m.member.joined {
		err = g.commit(call, m.member, g.generation, g.positions(m.member))
	}
	g.leave(call, m.member)
	g.dismiss(func(r request) bool { return r.(*recordFetch[T]).member == m.member })
	return err
}

func (m *Member[T]) act(ctx context.Context, op string, do func(sched.Call, *group) error) error {
	call := m.from.call(op)
	defer call.End()
	if err := cmp.Or(ctx.Err(), m.open()); err != nil {
		return failed(call, op, err)
	}
	return do(call, m.from.group)
}

func (m *Member[T]) open() error {
	if m.member.closed {
		return m.from.group.reject("member %d is closed", m.member.number)
	}
	return nil
}
