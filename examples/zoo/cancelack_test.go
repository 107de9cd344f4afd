package zoo_test

import (
	"testing"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func cancelAck(s *sim.Sim, fixed bool) {
	orders := fakequeue.New[string](s, "orders")
	warehouse := outbox.NewEffects[string](s, "warehouse")
	s.Process("shipper", func(p *sim.Process) {
		subscriber := zoo.Subscriber[string]{
			Process: onceOn(warehouse.For(p)),
			Report:  func(err error) { s.Logf("%v", err) },
		}
		consume(orders.For(p), twin(fixed, subscriber.Handle, subscriber.HandleFixed))
	}, sim.MayStop())

	placed := publishNames(s, "order", orders.Publish)
	s.AtRest("every order is shipped once", func() error { return outbox.Once(placed.all, warehouse.Done()) })
}

func TestCancelAck(t *testing.T) {
	exhibit.Twins(t, cancelAck, exhibit.Bug{
		Title:  "A cancelled handler's message is acked",
		Kind:   sched.Invariant,
		Says:   "every order is shipped once",
		Shrunk: []string{"deliver message orders, publish, stop shipper; pause"},
	})
}
