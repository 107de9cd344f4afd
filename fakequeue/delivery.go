package fakequeue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A Delivery is a copy of a message, and a lease on it.
type Delivery[T any] struct {
	Message[T]
	// Attempt counts the deliveries of the message in this subscription, from 1. A
	// duplicate has the number of the delivery that it repeats.
	Attempt int

	from  Subscription[T]
	lease *lease
}

// For returns the delivery as another process sees it, which was handed the
// receipt. It has a copy of the payload.
func (d *Delivery[T]) For(p *sim.Process) *Delivery[T] {
	other := *d
	other.Payload, other.from.process = d.from.topic.copier(d.Payload), p
	return &other
}

// deliver hands an entry to the handle's process.
func (s *Subscription[T]) deliver(call sched.Call, e *entry, length time.Duration) *Delivery[T] {
	l := s.sub.lend(call, e, s.process.Sched(), length, s.topic.link(e.id))
	return &Delivery[T]{Message: s.topic.message(l.entry.id), Attempt: l.attempt, from: *s, lease: l}
}

// Ack ends the message. It still counts after the lease has run out, until the
// message is delivered again; then it returns [ErrLeaseLost]. A second Ack does
// nothing.
func (d *Delivery[T]) Ack(ctx context.Context) error {
	return d.act(ctx, "ack", func(call sched.Call, s *subscription) error {
		d.lease.settled = true
		return s.ack(call, d.lease)
	})
}

// Nack gives the message back, to be delivered again after the delay. That takes
// at least a millisecond, doubling with each attempt up to a second. Nack returns
// [ErrLeaseLost] if the lease has ended.
func (d *Delivery[T]) Nack(ctx context.Context, delay time.Duration) error {
	return d.nack(ctx, delay, nil)
}

func (d *Delivery[T]) nack(ctx context.Context, delay time.Duration, cause error) error {
	return d.act(ctx, "nack", func(call sched.Call, s *subscription) error {
		d.lease.settled = true
		return s.nack(call, d.lease, delay, cause)
	})
}

// Extend has the lease end that long from now, which may be sooner than it would
// have. Zero means the subscription's [Lease]. Extend returns [ErrLeaseLost] if
// the lease has ended.
func (d *Delivery[T]) Extend(ctx context.Context, length time.Duration) error {
	return d.act(ctx, "extend", func(call sched.Call, s *subscription) error { return s.extend(call, d.lease, length) })
}

// Reject makes the message a dead letter at once. It returns [ErrLeaseLost] if
// the lease has ended.
func (d *Delivery[T]) Reject(ctx context.Context) error {
	return d.act(ctx, "reject", func(call sched.Call, s *subscription) error {
		d.lease.settled = true
		return s.giveUp(call, d.lease)
	})
}

func (d *Delivery[T]) act(ctx context.Context, op string, do func(sched.Call, *subscription) error) error {
	call := d.from.call(op)
	defer call.End()
	if err := ctx.Err(); err != nil {
		return failed(call, op, err)
	}
	d.from.sub.refresh()
	err := do(call, d.from.sub)
	if errors.Is(err, ErrRejected) {
		return failed(call, op, err)
	}
	return err
}

func (d *Delivery[T]) wasSettled() bool {
	defer d.from.peek().End()
	return d.lease.settled
}

func (s *subscription) ack(call sched.Call, l *lease) error {
	e := l.entry
	if s.strikes(call, ackLost) {
		return s.loseAck(call, l)
	}
	switch latest := e.latest == l; {
	case l.live():
	case l.channel != nil:
		return s.refuse(call, l)
	case latest && e.state == acked:
		return nil
	case s.lateAcks == whileLeased, s.lateAcks == untilRedelivery && (!latest || e.done()):
		return s.refuse(call, l)
	case e.done(), s.lateAcks == maybeStale && !latest && s.strikes(call, staleAckIgnored):
		call.Eventf("a late ack of message %d changes nothing", e.id)
		return nil
	}
	call.Eventf("ack message %d", e.id)
	s.finish(e, acked)
	s.changed(call)
	return nil
}

func (s *subscription) loseAck(call sched.Call, l *lease) error {
	if l.channel != nil {
		s.close(l.channel, now())
		s.changed(call)
	}
	if s.features.has(confirmedAcks) {
		return ErrUnavailable
	}
	return nil
}

// holds reports whether l still lets its consumer nack, extend or reject.
func (s *subscription) holds(l *lease) bool {
	return l.live() || (s.lateAcks == whilePending || s.lateAcks == maybeStale) && !l.entry.done()
}

// refuse answers a call that came too late.
func (s *subscription) refuse(call sched.Call, l *lease) error {
	// A duplicate is dropped when its lease ends, and that does not delete its message.
	if s.lateAcks == whilePending || s.lateAcks == maybeStale && l.entry.duplicate > 0 && l.entry.state == dropped {
		return nil
	}
	call.Eventf("the lease on message %d is lost", l.entry.id)
	if l.channel == nil {
		return fmt.Errorf("%w: message %d of %s", ErrLeaseLost, l.entry.id, s.name)
	}
	if !l.channel.closed {
		call.Eventf("close the channel")
		s.close(l.channel, now())
		s.changed(call)
	}
	return fmt.Errorf("%w: the channel of message %d of %s is closed", ErrLeaseLost, l.entry.id, s.name)
}

func (s *subscription) nack(call sched.Call, l *lease, delay time.Duration, cause error) error {
	e := l.entry
	switch delay = max(delay, 0); {
	case delay > 0 && !s.features.has(delayedNacks):
		return s.reject("a nack cannot have a delay")
	case !s.holds(l):
		return s.refuse(call, l)
	case delay > 0 && s.features.has(nackSetsLease):
		if err := s.setLease(l, delay); err != nil {
			return err
		}
	default:
		if delay > 0 && len(s.backOff) > 0 {
			delay += s.leaseFor(e) - s.backOff[0]
		}
		s.giveBack(e, now(), delay)
		s.sim.Deadline(timeOf(later(now(), delay)))
	}
	call.Eventf("nack message %d", e.id)
	if cause != nil {
		call.Detail(func() string { return "(" + sched.Format(cause) + ")" })
	}
	s.changed(call)
	return nil
}

func (s *subscription) extend(call sched.Call, l *lease, length time.Duration) error {
	switch {
	case !s.features.has(extensions):
		return s.reject("a lease cannot be extended")
	case length > 0 && !s.features.has(chosenLeases):
		return s.reject("a lease can only be started again; pass 0")
	case length < 0:
		return s.reject("a lease cannot be extended by %v", length)
	case !s.holds(l):
		return s.refuse(call, l)
	case length == 0:
		length = s.leaseFor(l.entry)
	}
	if err := s.setLease(l, length); err != nil {
		return err
	}
	call.Eventf("extend the lease on message %d", l.entry.id)
	s.wake()
	return nil
}

func (s *subscription) setLease(l *lease, length time.Duration) error {
	end := later(now(), length)
	if s.maxLease > 0 && end > later(l.start, s.maxLease) {
		return s.reject("a lease cannot end more than %v after the delivery", s.maxLease)
	}
	if s.lateAcks == maybeStale && l.entry.state == waiting {
		s.restoreLease(l.entry)
	}
	if l.entry.state == leased || l.entry.heap == &s.timers { // Otherwise it is already queued for its next delivery.
		s.reschedule(l.entry, end)
		s.sim.Deadline(timeOf(end))
	}
	return nil
}

func (s *subscription) giveUp(call sched.Call, l *lease) error {
	switch {
	case !s.features.has(rejections):
		return s.reject("a consumer cannot make a dead letter")
	case !s.holds(l):
		return s.refuse(call, l)
	}
	call.Eventf("reject message %d", l.entry.id)
	s.bury(l.entry, now())
	s.changed(call)
	return nil
}
