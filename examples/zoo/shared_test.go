package zoo_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

// twin returns the version of the program that is under test.
func twin[F any](fixed bool, faultyVersion, fixedVersion F) F {
	if fixed {
		return fixedVersion
	}
	return faultyVersion
}

func drawKey(c *sim.Step) string {
	return sim.Draw(c, "key", rapid.SampledFrom([]string{"a", "b", "c"}))
}

// names hands out "job1", "job2" and so on, and remembers them.
type names struct {
	prefix string
	all    []string
}

func (n *names) next() string {
	name := fmt.Sprint(n.prefix, len(n.all)+1)
	n.all = append(n.all, name)
	return name
}

// writeEvents adds a command that commits the next event of some key.
func writeEvents(s *sim.Sim, db *store) {
	seqs := map[string]int{}
	s.Command("write", func(c *sim.Step) {
		key := drawKey(c)
		seqs[key]++
		event := zoo.Event{Key: key, Seq: seqs[key]}
		require.NoError(c, db.InTx(c.Context(), func(t *tx) error {
			_, err := t.Append(c.Context(), key, event)
			return err
		}))
	}, sim.Key("key"))
}

// verifyOutbox declares that all committed events are published, each key's in order.
func verifyOutbox(s *sim.Sim, db *store, events *fakequeue.Queue[zoo.Event]) {
	outbox.Verify(s, outbox.Flow[zoo.Event, zoo.Event]{
		Committed: db.Committed,
		Published: events.Published,
		ID:        func(e zoo.Event) zoo.Event { return e },
		Key:       func(e zoo.Event) string { return e.Key },
	})
}

// alone returns a handler that works for as long as the job takes, and fails the
// run if another job of the same key is being worked on.
func alone(s *sim.Sim) zoo.Handler[zoo.Job] {
	var running sync.Map // under plain control, tasks whose sleeps end together run in parallel
	return func(ctx context.Context, job zoo.Job) error {
		if other, busy := running.LoadOrStore(job.Key, job.ID); busy {
			s.Fatalf("%s starts while %s is running, and both have the key %q", job.ID, other, job.Key)
		}
		defer running.Delete(job.Key)
		return zoo.Sleep(ctx, job.Takes)
	}
}

func drawSpan(c *sim.Step, label string) time.Duration {
	return sim.Draw(c, label, rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute, time.Hour}))
}

// publishNames adds a command that publishes a new name, and returns the names.
func publishNames(s *sim.Sim, prefix string, publish func(context.Context, string, ...fakequeue.PublishOption) error) *names {
	published := &names{prefix: prefix}
	s.Command("publish", func(c *sim.Step) { require.NoError(c, publish(c.Context(), published.next())) })
	return published
}

// noFreezes is for a promise of no duplicates. No program can keep that if it may
// freeze until the broker gives its message to another.
func noFreezes() sim.Option { return sim.Stall(time.Second) }
