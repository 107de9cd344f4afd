package zoo_test

import (
	"context"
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

func staleBackoff(s *sim.Sim, fixed bool) {
	const poll, delay = 10 * time.Second, time.Minute
	db := outbox.New[zoo.Event](s, "db")
	letters := outbox.NewTable[string, zoo.Letter](db, "letters")
	broker := fakequeue.New[string](s, "broker", fakequeue.PublishRefused(0.1))

	tried := map[string]time.Time{}
	s.Process("courier", func(p *sim.Process) {
		courier := zoo.Courier{Letters: tableOn(db.For(p), letters), Poll: poll, Delay: delay, MaxAttempts: 5}
		courier.Send = func(ctx context.Context, id string) error {
			// Polling makes attempts up to one poll late, and so the gaps uneven.
			if gap := time.Since(tried[id]); gap < delay-poll {
				s.Fatalf("%s is tried again after %v, and the delay is %v", id, gap, delay)
			}
			tried[id] = time.Now()
			return broker.For(p).Publish(ctx, id)
		}
		p.Loop("courier", twin(fixed, courier.Run, courier.RunFixed))
	}, sim.MayStop())

	ids := names{prefix: "letter"}
	s.Command("write", func(c *sim.Step) {
		id := ids.next()
		require.NoError(c, letters.Put(c.Context(), db, id, zoo.Letter{ID: id, Due: time.Now()}))
	})
}

func TestStaleBackoff(t *testing.T) {
	exhibit.Twins(t, staleBackoff, exhibit.Bug{
		Title: "Backoff measured from a stale schedule",
		Kind:  sched.Assertion,
		Says:  "is tried again after",
		Shrunk: []string{
			"advance time, resume, write; pause, publish refused",
			"advance time, advance time, restart courier, stop courier, write; publish refused",
		},
		Larger: []string{
			"advance time, advance time, resume, write; pause, publish refused",
			"advance time, stop courier, write, write; pause, publish refused",
		},
	})
}
