package zoo_test

import (
	"testing"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func replicas(s *sim.Sim, fixed bool) {
	db := outbox.New[zoo.Event](s, "db")
	webhook := outbox.NewEffects[zoo.Event](s, "webhook")
	for _, name := range []string{"replica1", "replica2"} {
		s.Process(name, func(p *sim.Process) {
			retrier := zoo.Retrier{DB: database{db.For(p)}, Send: effectOn(webhook.For(p))}
			p.Worker(name, twin(fixed, retrier.RunOnce, retrier.RunOnceFixed))
		})
	}

	writeEvents(s, db)
	s.AtRest("without a fault, each message is sent once", func() error {
		return outbox.Once(db.Committed(), webhook.Done())
	})
}

func TestReplicas(t *testing.T) {
	exhibit.Twins(t, replicas, exhibit.Bug{
		Title:  "Every replica retries the same row",
		Kind:   sched.Invariant,
		Says:   "each message is sent once",
		Shrunk: []string{"run worker replica, run worker replica, write; pause"},
	})
}
