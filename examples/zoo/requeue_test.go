package zoo_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func requeue(s *sim.Sim, fixed bool) {
	db := outbox.New[zoo.Event](s, "db")
	jobs := outbox.NewTable[string, zoo.Job](db, "jobs")
	handle := alone(s)
	for _, name := range []string{"node1", "node2"} {
		s.Process(name, func(p *sim.Process) {
			node := zoo.Node{Name: name, Jobs: jobsOn(db.For(p), jobs), Handle: handle}
			require.NoError(s, twin(fixed, node.Start, node.StartFixed)(p.Context()))
			p.Worker(name, node.RunOnce)
		}, sim.MayStop())
	}

	ids := names{prefix: "job"}
	s.Command("enqueue", func(c *sim.Step) {
		id := ids.next()
		require.NoError(c, jobs.Put(c.Context(), db, id, zoo.Job{ID: id, Key: id, Takes: time.Second}))
	})
	s.AtRest("every job is done", func() error { return sim.Diff(0, len(jobs.All())) })
}

func TestRequeue(t *testing.T) {
	exhibit.Twins(t, requeue, exhibit.Bug{
		Title:  "A starting worker requeues its peers' live jobs",
		Kind:   sched.Assertion,
		Says:   "both have the key",
		Shrunk: []string{"enqueue, run worker node, stop node"},
	})
}
