package fakequeue_test

import (
	"context"
	"testing"
	"time"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// The drain waits a day for the charge, during which the heartbeat sends more messages than DrainLimit.
func TestHeartbeatMessagesDoNotExhaustDrain(t *testing.T) {
	simtest.FullOnly(t)
	newScenario := func(amount int) func(*sim.Sim) {
		return func(s *sim.Sim) {
			queue := fakequeue.New[int](s, "heartbeats")
			queue.Consume(func(context.Context, int) error { return nil })
			s.Loop("heartbeat", func(ctx context.Context) error {
				for ticks := time.Tick(time.Minute); ; {
					select {
					case <-ticks:
						_ = queue.Publish(ctx, 1) // A heartbeat may be lost.
					case <-ctx.Done():
						return nil
					}
				}
			})
			charged := 0
			time.AfterFunc(24*time.Hour, func() { charged += amount })
			s.AtRest("charged once", func() error { return sim.Diff(1, charged) })
		}
	}
	simtest.Finds(t, sched.Invariant, newScenario(2), sim.DrainLimit(500))
	simtest.Passes(t, 10, newScenario(1), sim.DrainLimit(500))
}
