package fakequeue

import (
	"github.com/settlesim/settle/sim"
)

// Deliver takes the step "deliver message" by hand, as [sim.Sim.Deliver] does. It
// reports whether there was a message, and a consumer to take it.
func (s *Subscription[T]) Deliver() bool { return s.topic.sim.Deliver(s.Name()) }

// Drain delivers, without faults, all that the subscription's consumers will
// take, and moves time past delays and leases to do so. Unlike [sim.Sim.Drain],
// it runs no workers, restarts nothing and makes no check that is due at rest.
func (s *Subscription[T]) Drain() { drain(s.topic.sim, &s.sub.dispatcher) }

// Drain is [Subscription.Drain] for all of the queue's subscriptions.
func (q *Queue[T]) Drain() {
	all := make([]*dispatcher, len(q.topic.all))
	for i, sub := range q.topic.all {
		all[i] = &sub.dispatcher
	}
	drain(q.topic.sim, all...)
}

func drain(s *sim.Sim, all ...*dispatcher) {
	deliver := func() (delivered bool) {
		for _, d := range all {
			delivered = s.Deliver(d.name) || delivered
		}
		return delivered
	}
	s.DrainBacklog(deliver, func() sim.Backlog { return summarizeBacklog(all) },
		"Does a consumer fail on one message indefinitely? See fakequeue.DeadLetterAfter.")
}

// summarizeBacklog adds up the backlogs. It counts only the items that have a consumer.
func summarizeBacklog(all []*dispatcher) sim.Backlog {
	sum := sim.Backlog{Name: all[0].name}
	for _, d := range all {
		b := d.source.backlog()
		if d.used {
			sum.Items += b.Items
		}
		if sum.Next.IsZero() || !b.Next.IsZero() && b.Next.Before(sum.Next) {
			sum.Next = b.Next
		}
	}
	return sum
}
