package zoo_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func router(s *sim.Sim, fixed bool) {
	orders := fakequeue.New[string](s, "orders")
	invoices := fakequeue.New[string](s, "invoices")
	s.Process("router", func(p *sim.Process) {
		r := &zoo.Router{
			Receive: receiveFrom(orders.For(p)),
			Handle: func(ctx context.Context, order string) (string, error) {
				return "invoice for " + order, zoo.Sleep(ctx, 100*time.Millisecond)
			},
			Publish: publishTo(invoices.For(p)),
			// A lease can run out while a handler is paused. Nothing else may go wrong.
			Report: func(err error) {
				if !errors.Is(err, fakequeue.ErrLeaseLost) {
					s.Errorf("work in flight was not finished: %v", err)
				}
			},
		}
		p.Loop("router", twin(fixed, r.Run, r.RunFixed))
	}, sim.MayStop())

	publishNames(s, "order", orders.Publish)
}

func TestRouter(t *testing.T) {
	exhibit.Twins(t, router, exhibit.Bug{
		Title:  "The router closes the publisher under running handlers",
		Kind:   sched.Assertion,
		Says:   "the publisher is closed",
		Shrunk: []string{"deliver message orders, publish, stop router"},
	})
}
