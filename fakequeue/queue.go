package fakequeue

import (
	"context"
	"time"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A Queue is one process's handle on a queue of payloads of type T. It is also
// the handle on the queue's first subscription, which has the queue's name.
type Queue[T any] struct {
	Subscription[T]
}

// topic is what all the handles on a queue share.
type topic[T any] struct {
	store[T]
	first   subscription
	all     []*subscription
	feeders []*subscription // whose dead letters come here
}

// New returns an empty queue, bound to the root process. It survives crashes.
func New[T any](s *sim.Sim, name string, options ...Option) *Queue[T] {
	t := &topic[T]{first: subscription{ledger: ledger{config: defaults()}}}
	t.first.apply(s, name, options)
	t.store = newStore[T](s, name, &t.first.config, t)
	t.start(&t.first, name)
	return &Queue[T]{Subscription[T]{topic: t, sub: &t.first, process: s.Root()}}
}

// For returns a handle bound to a process. Its handlers run in that process, and
// a crash cuts it off.
func (q *Queue[T]) For(p *sim.Process) *Queue[T] { return &Queue[T]{*q.Subscription.For(p)} }

// Publish stores a copy of the payload, and passes it to every subscription.
func (q *Queue[T]) Publish(ctx context.Context, payload T, options ...PublishOption) error {
	_, err := q.Send(ctx, payload, options...)
	return err
}

// Send is Publish for a caller that wants the message's id. For a repeat of a
// [DedupID], that is the id of the first message.
func (q *Queue[T]) Send(ctx context.Context, payload T, options ...PublishOption) (id int, err error) {
	return q.topic.publish(ctx, q.process.Sched(), payload, options)
}

// Published returns the payloads of all the messages that were ever stored, in
// order.
func (q *Queue[T]) Published() []T { return payloads(q.Messages()) }

// Messages is Published with the ids, keys and times.
func (q *Queue[T]) Messages() []Message[T] { return q.topic.stored(q.process.Sched()) }

// Message returns the message with this id, and whether there is one.
func (q *Queue[T]) Message(id int) (m Message[T], ok bool) {
	defer q.peek().End()
	q.topic.refresh()
	if id < 1 || id > len(q.topic.messages) {
		return m, false
	}
	return q.topic.message(id), true
}

// Subscribe returns a handle on the named subscription, which gets every message
// published from now on. The first call makes it, and it survives crashes. The
// options of later calls, as after a restart, are ignored.
func (q *Queue[T]) Subscribe(name string, options ...Option) *Subscription[T] {
	t := q.topic
	defer q.peek().End()
	for _, sub := range t.all {
		if sub.name == name {
			return &Subscription[T]{topic: t, sub: sub, process: q.process}
		}
	}
	sub := &subscription{config: t.first.config}
	sub.subscription = true
	sub.require(sub.features.has(fanOut), sub.title+" has no subscriptions; make a queue for each kind of consumer")
	sub.apply(t.sim, name, options)
	t.refresh()
	t.start(sub, name)
	t.first.spare = true
	if sub.fromStart {
		at := now()
		for i, m := range t.messages {
			sub.add(m.ID, m.Key, m.Time.UnixNano(), at, t.first.all[i].due)
		}
	}
	return &Subscription[T]{topic: t, sub: sub, process: q.process}
}

func (t *topic[T]) start(sub *subscription, name string) {
	t.all = append(t.all, sub)
	sub.feeders = &t.feeders
	sub.start(t.sim, name, sub, sub.config.faults)
}

func (t *topic[T]) refresh() {
	for _, sub := range t.all {
		sub.refresh()
	}
}

func (t *topic[T]) route(p *sched.Process, id int, e envelope) {
	at := now()
	if !e.delayed {
		e.delay = t.config.queueDelay
	}
	for _, sub := range t.all {
		sub.admit(id, e.key, at, at, e.delay, sub.lag(p))
	}
}

// takeDeadLetter stores a message that another queue gave up at the instant at.
func (t *topic[T]) takeDeadLetter(m Message[T], at instant) {
	if !t.config.features.has(deadLettersKeepAge) {
		m.Time = time.Unix(0, at)
	}
	id := t.add(m.Payload, envelope{key: m.Key}, m.Time)
	for _, sub := range t.all {
		sub.catchUp(at)
		sub.admit(id, m.Key, m.Time.UnixNano(), at, 0, 0)
	}
}
