package zoo_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func cleanup(s *sim.Sim, fixed bool) {
	db := outbox.New[zoo.Event](s, "db")
	batches := outbox.NewTable[string, zoo.Batch](db, "batches")
	events := fakequeue.New[zoo.Event](s, "events")
	box := zoo.BatchOutbox{DB: database{db}, Batches: tableOn(db, batches), Publish: publishTo(events)}
	s.Worker("delivery", box.Deliver)
	s.Worker("cleanup", box.CleanUp)

	requests := names{prefix: "request"}
	s.Command("submit", func(c *sim.Step) {
		submit := twin(fixed, box.Submit, box.SubmitFixed)
		require.NoError(c, submit(c.Context(), zoo.Event{Key: requests.next(), Seq: 1}))
	})
	verifyOutbox(s, db, events)
}

func TestCleanup(t *testing.T) {
	exhibit.Twins(t, cleanup, exhibit.Bug{
		Title:  "Cleanup deletes a message that was never sent",
		Kind:   sched.Invariant,
		Says:   "published",
		Shrunk: []string{"run worker delivery, submit; pause"},
	})
}
