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

func overtake(s *sim.Sim, fixed bool) {
	db := outbox.New[zoo.Event](s, "db")
	events := fakequeue.New[zoo.Event](s, "events", fakequeue.PublishRefused(0.1))
	relay := zoo.RetryRelay{DB: database{db}, Publish: publishTo(events), Backoff: 5 * time.Second}
	s.Worker("relay", twin(fixed, relay.RunOnce, relay.RunOnceFixed))

	writeEvents(s, db)
	verifyOutbox(s, db, events)
}

func TestOvertake(t *testing.T) {
	exhibit.Twins(t, overtake, exhibit.Bug{
		Title:  "A retry lets a later event overtake",
		Kind:   sched.Invariant,
		Says:   "order",
		Shrunk: []string{"run worker relay, write, write; publish refused"},
	})
}
