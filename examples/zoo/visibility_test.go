package zoo_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func visibility(s *sim.Sim, fixed bool) {
	queue := fakequeue.New[zoo.Reminder](s, "reminders", fakequeue.Duplicate(0))
	phone := outbox.NewEffects[string](s, "phone")
	for _, name := range []string{"worker1", "worker2"} {
		s.Process(name, func(p *sim.Process) {
			worker := zoo.ReminderWorker{Remind: effectOn(phone.For(p))}
			consume(queue.For(p), twin(fixed, worker.Handle, worker.HandleFixed))
		})
	}

	ids := names{prefix: "reminder"}
	s.Command("schedule", func(c *sim.Step) {
		reminder := zoo.Reminder{ID: ids.next(), Due: time.Now().Add(drawSpan(c, "in"))}
		require.NoError(c, queue.Publish(c.Context(), reminder))
	})
	s.AtRest("without a fault, each reminder runs once", func() error { return outbox.Once(ids.all, phone.Done()) })
}

func TestVisibility(t *testing.T) {
	exhibit.Twins(t, visibility, exhibit.Bug{
		Title:   "Waiting in memory outlasts the visibility timeout",
		Kind:    sched.Invariant,
		Says:    "each reminder runs once",
		Shrunk:  []string{"schedule"},
		Options: []sim.Option{noFreezes()},
	})
}
