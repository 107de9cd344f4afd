package fakequeue

import (
	"context"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// Consume adds a consumer that handles one message at a time, with the context of
// its process. Returning nil acks the message, and an error nacks it; see
// [RetryDelay]. Call Consume again, here or in another process, for competing
// consumers. It returns at once: the step "deliver message" starts each handler.
func (s *Subscription[T]) Consume(handle func(ctx context.Context, payload T) error) {
	if handle == nil {
		s.ConsumeDeliveries(nil)
	}
	s.ConsumeDeliveries(func(ctx context.Context, d *Delivery[T]) error { return handle(ctx, d.Payload) })
}

// ConsumeDeliveries is Consume for a handler that wants the whole delivery. If
// the handler has itself acked, nacked or rejected it, its result is ignored.
func (s *Subscription[T]) ConsumeDeliveries(handle func(ctx context.Context, d *Delivery[T]) error) {
	defer s.peek().End()
	s.sub.enlist(&consumer[T]{Subscription: s, handle: handle}, s.process, handle != nil)
}

// enlist adds a taker whose handlers run in process p.
func (d *dispatcher) enlist(t taker, p *sim.Process, hasHandler bool) {
	if !hasHandler {
		d.sim.Misusef("fakequeue: %q: Consume needs a function", d.name)
	}
	call := d.peek()
	defer call.End()
	if self := call.Task(); p == d.sim.Root() && self != nil && self.Process() != p.Sched() {
		d.sim.Misusef("fakequeue: %q: the process %s consumes through a handle of the root process, so the consumer would outlive it; use For",
			d.name, self.Process().Name())
	}
	d.sim.UseSteps()
	d.used, d.awaited = true, true
	d.takers = append(d.takers, t)
}

type consumer[T any] struct {
	*Subscription[T]
	handle  func(context.Context, *Delivery[T]) error
	current *Delivery[T] // nil while it is idle
}

func (c *consumer[T]) gone() bool { return !c.process.Sched().Alive() }

func (c *consumer[T]) able() bool {
	return c.current == nil && c.process.Running() && c.sub.room(c.process.Sched())
}

func (c *consumer[T]) give(call sched.Call) {
	c.current = c.deliver(call, c.sub.pick(call), 0)
}

func (c *consumer[T]) launch() { c.process.Job(c.Name(), c.run) }

func (c *consumer[T]) run() {
	d := c.current
	err := c.handle(c.process.Context(), d)
	// A graceful stop lets the consumer tell the broker. If that fails, the
	// message comes again, and the trace says why.
	switch ctx := context.Background(); {
	case d.wasSettled():
	case err == nil:
		_ = d.Ack(ctx)
	default:
		_ = d.nack(ctx, nth(c.sub.retryDelays, d.Attempt), err)
	}
	defer c.peek().End()
	c.current = nil
}
