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

func lateCommit(s *sim.Sim, fixed bool) {
	db := outbox.New[zoo.Event](s, "db")
	events := fakequeue.New[zoo.Event](s, "events")
	relay := &zoo.CursorRelay{DB: database{db}, Publish: publishTo(events)}
	s.Worker("relay", twin(fixed, relay.RunOnce, relay.RunOnceFixed))

	writeEvents(s, db)
	verifyOutbox(s, db, events)
}

func TestLateCommit(t *testing.T) {
	exhibit.Twins(t, lateCommit, exhibit.Bug{
		Title:  "The cursor passes a row that commits late",
		Kind:   sched.Invariant,
		Says:   "published",
		Shrunk: []string{"run worker relay, write, write; pause"},
	})
}
