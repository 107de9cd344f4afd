package zoo_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func bookkeeping(s *sim.Sim, fixed bool) {
	db := outbox.New[zoo.Event](s, "db")
	jobs := outbox.NewTable[string, zoo.Job](db, "jobs")
	mail := outbox.NewEffects[string](s, "mail")
	s.Process("worker", func(p *sim.Process) {
		poller := zoo.Poller{Jobs: tableOn(db.For(p), jobs), Handle: func(ctx context.Context, job zoo.Job) error {
			return mail.For(p).Do(context.WithoutCancel(ctx), "", job.ID) // like net/smtp, it cannot be cancelled
		}}
		p.Worker("worker", twin(fixed, poller.RunOnce, poller.RunOnceFixed))
	}, sim.MayStop())

	ids := names{prefix: "job"}
	s.Command("enqueue", func(c *sim.Step) {
		id := ids.next()
		require.NoError(c, jobs.Put(c.Context(), db, id, zoo.Job{ID: id}))
	})
	s.AtRest("without a crash, each job runs once", func() error { return outbox.Once(ids.all, mail.Done()) })
}

func TestBookkeeping(t *testing.T) {
	exhibit.Twins(t, bookkeeping, exhibit.Bug{
		Title:  "Shutdown cancels the bookkeeping too",
		Kind:   sched.Invariant,
		Says:   "each job runs once",
		Shrunk: []string{"enqueue, run worker worker, stop worker; pause"},
	})
}
