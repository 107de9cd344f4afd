package zoo_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/examples/kvstore"
	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func renewal(s *sim.Sim, fixed bool) {
	leases := kvstore.New[zoo.Lease](s, "leases", kvstore.Latency(0.05, 100*time.Millisecond))
	for _, name := range []string{"node1", "node2"} {
		s.Process(name, func(p *sim.Process) {
			elector := zoo.Elector{Name: name, Leases: leases.For(p), Period: 5 * time.Second}
			elector.Deposed = func() { s.Fatalf("%s is healthy, and has lost its leadership", name) }
			p.Go(name, func() {
				require.ErrorIs(s, twin(fixed, elector.Run, elector.RunFixed)(p.Context()), context.Canceled)
			})
		})
	}
	time.Sleep(30 * time.Second)
}

func TestRenewal(t *testing.T) {
	exhibit.Twins(t, renewal, exhibit.Bug{
		Title: "The renewal period equals the lease length",
		Kind:  sched.Assertion,
		Says:  "has lost its leadership",
		Shrunk: []string{
			"latency",
			"stall",
		},
	})
}
