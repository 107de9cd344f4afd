package zoo_test

import (
	"testing"
	"time"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func autoCommit(s *sim.Sim, fixed bool) {
	topic := fakequeue.NewKafka[string](s, "orders", 1)
	group := topic.Group("shipping")
	warehouse := outbox.NewEffects[string](s, "warehouse")
	s.Process("shipper", func(p *sim.Process) {
		member := reader{group.For(p).Join()}
		consumer := &zoo.Consumer{Reader: member, Handle: onceOn(warehouse.For(p)), Interval: 5 * time.Second}
		p.Loop("consumer", member.thenLeave(consumer.Run))
		p.Loop("committer", twin(fixed, consumer.AutoCommit, consumer.AutoCommitFixed))
	}, sim.MayCrash())

	placed := publishNames(s, "order", topic.Publish)
	s.AtRest("every order is shipped", func() error { return outbox.Once(placed.all, warehouse.Done()) })
}

func TestAutoCommit(t *testing.T) {
	exhibit.Twins(t, autoCommit, exhibit.Bug{
		Title:  "Auto-commit runs ahead of processing",
		Kind:   sched.Invariant,
		Says:   "every order is shipped",
		Shrunk: []string{"advance time, crash shipper, deliver message shipping, publish; pause"},
	})
}
