package zoo_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func discard(s *sim.Sim, fixed bool) {
	db := outbox.New[zoo.Event](s, "db")
	jobs := outbox.NewTable[string, zoo.Job](db, "jobs")
	queue := &zoo.UniqueJobs{Jobs: jobsOn(db, jobs), Handle: alone(s)}
	for _, name := range []string{"worker1", "worker2"} {
		s.Worker(name, func(ctx context.Context) error { return queue.Work(ctx, name) })
	}
	s.Worker("rescuer", twin(fixed, queue.Rescue, queue.RescueFixed))
	s.UseTime()

	ids := names{prefix: "job"}
	s.Command("enqueue", func(c *sim.Step) {
		job := zoo.Job{ID: ids.next(), Key: drawKey(c), Takes: drawSpan(c, "takes"), Timeout: 30 * time.Second}
		require.NoError(c, queue.Enqueue(c.Context(), job))
	})
}

func TestDiscard(t *testing.T) {
	exhibit.Twins(t, discard, exhibit.Bug{
		Title:  "A discarded job keeps running",
		Kind:   sched.Assertion,
		Says:   "both have the key",
		Shrunk: []string{"advance time, enqueue, enqueue, run worker rescuer, run worker worker"},
	})
}
