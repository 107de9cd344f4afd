//go:build unix

package rabbitmqtest

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

// defaultLimit stands for a queue without a delivery limit of its own.
const defaultLimit = 20

// A fakeQueue has one process for each channel.
type fakeQueue struct {
	sim      *sim.Sim
	queue    *fakequeue.Queue[int]
	channels [channelCount]*fakequeue.Queue[int]
}

func runOnFake(t *testing.T, seed uint64, limit int) (lines []string) {
	options := []fakequeue.Option{fakequeue.RabbitMQQuorum(), fakequeue.NoFaults()}
	if limit != defaultLimit {
		options = append(options, fakequeue.DeliveryLimit(limit))
	}
	simtest.Passes(t, 1, func(s *sim.Sim) {
		q := &fakeQueue{sim: s, queue: fakequeue.New[int](s, "queue", options...)}
		for i := range q.channels {
			s.Process(strconv.Itoa(i), func(p *sim.Process) { q.channels[i] = q.queue.For(p) })
		}
		lines = runOperations(seed, q)
	}, sim.Stall(0))
	return lines
}

func (q *fakeQueue) publish(message int) {
	require.NoError(q.sim, q.queue.Publish(q.sim.Context(), message))
}

func (q *fakeQueue) get(channel int) (delivery, bool) {
	ctx := q.sim.Context()
	d, err := q.channels[channel].Poll(ctx)
	require.NoError(q.sim, err)
	if d == nil {
		return delivery{}, false
	}
	return delivery{channel, d.Payload, d.Attempt, func(v verb) {
		switch v {
		case ack:
			require.NoError(q.sim, d.Ack(ctx))
		case nack:
			require.NoError(q.sim, d.Nack(ctx, 0))
		case reject:
			require.NoError(q.sim, d.Reject(ctx))
		}
	}}, true
}

func (q *fakeQueue) reopenChannel(channel int) {
	q.sim.Crash(strconv.Itoa(channel))
	q.sim.Restart(strconv.Itoa(channel))
}

func (q *fakeQueue) waitForCount(readyOrDeadCount int) {
	q.sim.Advance(2 * time.Second) // The profile delays a redelivery by up to 1.024 s.
	counts := q.queue.Counts()
	require.Equal(q.sim, readyOrDeadCount, counts.Waiting+counts.Dead)
}

func (q *fakeQueue) listDeadLetters() (messages []int) {
	for _, m := range q.queue.DeadLetters() {
		messages = append(messages, m.Payload)
	}
	return messages
}
