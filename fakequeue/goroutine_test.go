package fakequeue_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

// At the plain level, the goroutines of an errgroup are no tasks until they call a fake.
func TestAPoolOfOrdinaryGoroutinesReceives(t *testing.T) {
	simtest.Passes(t, 100, func(s *sim.Sim) {
		q, sent := fakequeue.New[int](s, "q"), 0
		s.Process("pool", func(p *sim.Process) {
			var pool errgroup.Group
			for range 2 {
				pool.Go(func() error {
					for {
						d, err := q.For(p).Receive(p.Context())
						if err != nil {
							return err
						}
						_ = d.Ack(p.Context()) // its lease may have run out
					}
				})
			}
		}, sim.MayCrash())
		s.Command("send", func(c *sim.Step) { sent++; require.NoError(c, q.Publish(ctx, sent)) })
		s.AtRest("all are acknowledged", func() error { return sim.Diff(0, q.Len()) })
	})
}
