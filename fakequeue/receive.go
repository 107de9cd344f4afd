package fakequeue

import (
	"cmp"
	"context"
	"time"

	"github.com/settlesim/settle/sched"
)

// Receive waits for a message, or for ctx to end. In a test with steps, any task
// but the scenario function waits for the step "deliver message".
func (s *Subscription[T]) Receive(ctx context.Context) (*Delivery[T], error) {
	return first(s.fetch(ctx, Batch{}, true))
}

// Poll returns a message if one is available now, and otherwise nil.
func (s *Subscription[T]) Poll(ctx context.Context) (*Delivery[T], error) {
	return first(s.Fetch(ctx, Batch{}))
}

func first[T any](batch []*Delivery[T], err error) (*Delivery[T], error) {
	if len(batch) == 0 {
		return nil, err
	}
	return batch[0], nil
}

// A Batch says what [Subscription.Fetch] asks for.
type Batch struct {
	Max   int           // messages; zero means 1
	Wait  time.Duration // for the first of them; zero means not at all
	Lease time.Duration // zero means the subscription's
}

func (b Batch) check(rules *broker) error {
	switch {
	case b.Max < 0 || b.Wait < 0 || b.Lease < 0:
		return rules.reject("the batch %+v has a negative field", b)
	case b.Max > rules.maxBatch && rules.maxBatch > 0:
		return rules.reject("a batch of %d is above the limit of %d", b.Max, rules.maxBatch)
	case b.Wait > rules.maxWait && rules.maxWait > 0:
		return rules.reject("a wait of %v is above the limit of %v", b.Wait, rules.maxWait)
	case b.Lease > 0 && !rules.features.has(chosenLeases):
		return rules.reject("a consumer cannot choose its lease")
	case b.Lease > rules.maxLease && rules.maxLease > 0:
		return rules.reject("a lease of %v is above the limit of %v", b.Lease, rules.maxLease)
	}
	return nil
}

func (b Batch) deadline(forever bool) instant {
	if forever {
		return never
	}
	return later(now(), b.Wait)
}

// Fetch returns the messages that are available, as soon as there is one. It
// waits as Receive does, and returns none if the wait runs out. One batch may hold
// several messages of a key, in order.
func (s *Subscription[T]) Fetch(ctx context.Context, b Batch) ([]*Delivery[T], error) {
	return s.fetch(ctx, b, false)
}

func (s *Subscription[T]) fetch(ctx context.Context, b Batch, forever bool) ([]*Delivery[T], error) {
	call := s.call("receive")
	defer call.End()
	sub := s.sub
	if err := cmp.Or(ctx.Err(), b.check(sub.broker)); err != nil {
		return nil, failed(call, "receive", err)
	}
	f := &fetch[T]{from: s, batch: b, polling: !forever && b.Wait == 0}
	err := sub.await(ctx, call, s.process.Sched(), f, b.deadline(forever))
	return f.got, err
}

// A fetch is one request for a batch.
type fetch[T any] struct {
	from    *Subscription[T]
	batch   Batch
	polling bool
	got     []*Delivery[T]
}

func (f *fetch[T]) able() bool {
	if f.polling {
		return f.from.sub.available(now()) > 0
	}
	return f.from.sub.room(f.from.process.Sched())
}

func (f *fetch[T]) give(call sched.Call) {
	sub := f.from.sub
	if f.polling && sub.strikes(call, emptyPoll) {
		return
	}
	var follower *entry
	for len(f.got) < max(f.batch.Max, 1) && (follower != nil || f.able()) {
		if len(f.got) > 0 && sub.strikes(call, partialBatch) {
			return
		}
		e := follower
		if e == nil {
			e = sub.pick(call)
		}
		duplicates := sub.duplicates
		f.got = append(f.got, f.from.deliver(call, e, f.batch.Lease))
		// A follower must not get ahead of a duplicate.
		if follower = e.follower(); sub.duplicates > duplicates {
			follower = nil
		}
	}
}
