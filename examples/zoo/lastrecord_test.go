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

func lastRecord(s *sim.Sim, fixed bool) {
	topic := fakequeue.NewKafka[string](s, "orders", 1, fakequeue.Rebalance(0))
	group := topic.Group("printing")
	printer := outbox.NewEffects[string](s, "printer")
	s.Process("tailer", func(p *sim.Process) {
		member := reader{group.For(p).Join()}
		tailer := zoo.Tailer{Reader: member, Handle: effectOn(printer.For(p))}
		p.Loop("tailer", member.thenLeave(twin(fixed, tailer.Run, tailer.RunFixed)))
	}, sim.MayStop())

	placed := publishNames(s, "order", topic.Publish)
	s.AtRest("without a crash, each order is printed once", func() error { return outbox.Once(placed.all, printer.Done()) })
}

func TestLastRecord(t *testing.T) {
	exhibit.Twins(t, lastRecord, exhibit.Bug{
		Title:   "The last record repeats at every restart",
		Kind:    sched.Invariant,
		Says:    "each order is printed once",
		Shrunk:  []string{"deliver message printing, publish, stop tailer"},
		Options: []sim.Option{noFreezes()},
	})
}
