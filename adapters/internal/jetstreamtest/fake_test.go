package jetstreamtest

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

type fake struct {
	sim       *sim.Sim
	queue     *fakequeue.Queue[struct{}]
	consumers [consumers]*fakequeue.Subscription[struct{}]
}

func onFake(t *testing.T, seed uint64, c settings) (lines []string) {
	options := []fakequeue.Option{
		fakequeue.JetStream(), fakequeue.NoFaults(),
		fakequeue.Lease(c.ackWait), fakequeue.MaxAckPending(c.maxAckPending), fakequeue.DedupWindow(c.window),
	}
	if c.backOff != nil {
		options = append(options, fakequeue.BackOff(c.backOff...))
	}
	if c.maxDeliver > 0 {
		options = append(options, fakequeue.DeadLetterAfter(c.maxDeliver))
	}
	simtest.Passes(t, 1, func(s *sim.Sim) {
		f := fake{sim: s, queue: fakequeue.New[struct{}](s, "stream", options...)}
		for i := range f.consumers {
			f.consumers[i] = f.queue.Subscribe(strconv.Itoa(i))
		}
		lines = transcript(seed, c, f)
	}, sim.Stall(0))
	return lines
}

func (f fake) publish(id string) int {
	sequence, err := f.queue.Send(ctx, struct{}{}, fakequeue.DedupID(id))
	require.NoError(f.sim, err)
	return sequence
}

func (f fake) fetch(consumer, most int) (batch []delivery) {
	deliveries, err := f.consumers[consumer].Fetch(ctx, fakequeue.Batch{Max: most})
	require.NoError(f.sim, err)
	for _, d := range deliveries {
		batch = append(batch, delivery{consumer, d.ID, d.Attempt, func(verb string, delay time.Duration) {
			require.NoError(f.sim, map[string]func() error{
				"ack":         func() error { return d.Ack(ctx) },
				"nak":         func() error { return d.Nack(ctx, 0) },
				"nak later":   func() error { return d.Nack(ctx, delay) },
				"in progress": func() error { return d.Extend(ctx, 0) },
				"term":        func() error { return d.Reject(ctx) },
			}[verb]())
		}})
	}
	return batch
}

func (f fake) pending(consumer int) int { return f.consumers[consumer].Len() }
