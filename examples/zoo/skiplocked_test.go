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

func skipLocked(s *sim.Sim, fixed bool) {
	db := outbox.New[zoo.Event](s, "db")
	events := fakequeue.New[zoo.Event](s, "events")
	for _, name := range []string{"relay1", "relay2"} {
		s.Process(name, func(p *sim.Process) {
			relay := zoo.StreamRelay{DB: database{db.For(p)}, Publish: publishTo(events.For(p))}
			p.Worker(name, twin(fixed, relay.RunOnce, relay.RunOnceFixed))
		})
	}

	writeEvents(s, db)
	verifyOutbox(s, db, events)
}

func TestSkipLocked(t *testing.T) {
	exhibit.Twins(t, skipLocked, exhibit.Bug{
		Title:  "SKIP LOCKED defeats ordered relaying",
		Kind:   sched.Invariant,
		Says:   "order",
		Shrunk: []string{"run worker relay, run worker relay, write, write; pause"},
		Larger: []string{
			"run worker relay, run worker relay, write, write; pause, pause, pause, switch",
		},
	})
}
