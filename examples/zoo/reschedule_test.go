package zoo_test

import (
	"fmt"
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

func reschedule(s *sim.Sim, fixed bool) {
	db := outbox.New[zoo.Event](s, "db")
	schedule := outbox.NewTable[string, zoo.Recurrence](db, "schedule")
	jobs := fakequeue.New[string](s, "jobs")
	s.Process("scheduler", func(p *sim.Process) {
		scheduler := zoo.Scheduler{Schedule: tableOn(db.For(p), schedule), Enqueue: publishTo(jobs.For(p))}
		p.Worker("scheduler", twin(fixed, scheduler.RunOnce, scheduler.RunOnceFixed))
	}, sim.MayCrash())
	s.UseTime()

	added := names{prefix: "report"}
	s.Command("add", func(c *sim.Step) {
		entry := zoo.Recurrence{Name: added.next(), Every: time.Hour, Next: time.Now()}
		require.NoError(c, schedule.Put(c.Context(), db, entry.Name, entry))
	})
	s.AtRest("recurring jobs stay scheduled", func() error {
		for _, name := range added.all {
			if _, found := schedule.Peek(name); !found {
				return fmt.Errorf("%s is not in the schedule", name)
			}
		}
		return nil
	})
}

func TestReschedule(t *testing.T) {
	exhibit.Twins(t, reschedule, exhibit.Bug{
		Title:  "A crash between remove and re-add ends a schedule",
		Kind:   sched.Invariant,
		Says:   "is not in the schedule",
		Shrunk: []string{"add, crash scheduler, run worker scheduler; pause"},
	})
}
