package zoo_test

import (
	"fmt"
	"testing"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func formerOwner(s *sim.Sim, fixed bool) {
	topic := fakequeue.NewKafka[string](s, "orders", 1)
	group := topic.Group("shipping")
	warehouse := outbox.NewEffects[string](s, "warehouse")
	for _, name := range []string{"shipper1", "shipper2"} {
		s.Process(name, func(p *sim.Process) {
			member := reader{group.For(p).Join()}
			consumer := zoo.GroupConsumer{Reader: member, Handle: onceOn(warehouse.For(p))}
			p.Loop(name, member.thenLeave(twin(fixed, consumer.Run, consumer.RunFixed)))
		}, sim.MayStop())
	}

	publishNames(s, "order", topic.Publish)
	var highest int64
	s.Invariant("the group's offset never falls", func() error {
		committed, _ := group.Committed(0)
		if highest = max(highest, committed); committed < highest {
			return fmt.Errorf("it was %d, and is %d", highest, committed)
		}
		return nil
	})
}

func TestFormerOwner(t *testing.T) {
	exhibit.Twins(t, formerOwner, exhibit.Bug{
		Title: "A former owner moves the offset back",
		Kind:  sched.Invariant,
		Says:  "never falls",
		Shrunk: []string{
			"deliver message shipping, deliver message shipping, deliver message shipping, publish, publish; pause, rebalance",
			"deliver message shipping, deliver message shipping, deliver message shipping, publish, publish, restart shipper, stop shipper; pause",
		},
		Larger: []string{
			"deliver message shipping, deliver message shipping, deliver message shipping, publish, publish; pause, rebalance, rebalance",
			"deliver message shipping, deliver message shipping, deliver message shipping, publish, publish, restart shipper, stop shipper; pause, rebalance",
		},
	})
}
