package raftregister_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/examples/raftregister"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simnet"
)

func TestMain(m *testing.M) { sim.Main(m) }

// A request writes Value if IsWrite is set, and otherwise reads. Its output is the register's value.
type request struct {
	IsWrite bool
	Value   int64
}

func applyRequest(value int64, r request) (next, output int64) {
	if r.IsWrite {
		value = r.Value
	}
	return value, value
}

var searchOptions = []sim.Option{
	sim.IgnorePackages("github.com/hashicorp/..."),
	sim.Steps(12),
	sim.Rest(10 * time.Second), // Heartbeats make simulated time expensive.
	sim.ShrinkTime(8 * time.Second),
}

func newScenario(hasBug bool) func(*sim.Sim) {
	return func(s *sim.Sim) {
		simnet.New(s, simnet.MayPartition(), simnet.Latency(0.02, time.Second))
		requests := sim.Linearizable(s, "register", sim.Spec[int64, request, int64]{Apply: applyRequest})
		var writeCount atomic.Int64
		var hasReadWrite atomic.Bool

		members := []string{"a", "b", "c"}
		for _, host := range members {
			store := raft.NewInmemStore() // outside the process, so it survives a crash
			storage := raftregister.Storage{Log: store, Stable: store, Snapshots: raft.NewInmemSnapshotStore()}
			var node *raftregister.Node
			s.Process(host, func(p *sim.Process) {
				var err error
				node, err = raftregister.Start(raftregister.Config{Host: host, Members: members, Storage: storage, SkipsCommitWait: hasBug})
				require.NoError(s, err)
				p.OnStop(func() { _ = node.Close() })
			}, sim.MayCrash())

			onLeader := []sim.CommandOption{sim.In(host), sim.Overlap(), sim.Weight(3), sim.When(func() bool { return node.IsLeader() })}
			s.Command("write "+host, func(c *sim.Step) {
				value := writeCount.Add(1)
				requests.Do(c, request{IsWrite: true, Value: value}, func() (int64, bool) { return value, node.Write(value) == nil })
			}, onLeader...)
			s.Command("read "+host, func(c *sim.Step) {
				value, isKnown := requests.Do(c, request{}, func() (int64, bool) {
					value, err := node.Read()
					return value, err == nil
				})
				if isKnown && value > 0 {
					hasReadWrite.Store(true)
				}
			}, onLeader...)
		}
		s.Advance(30 * time.Second) // so that most histories start with a leader
		s.Sometimes("a read returns a written value", hasReadWrite.Load)
	}
}

func TestFindsLostWrite(t *testing.T) {
	simtest.FullOnly(t)
	failure := simtest.FindAndReplay(t, sched.Invariant, newScenario(true), newScenario(false), searchOptions...)
	require.Contains(t, failure.Message, "no order of these operations")
	// How far it shrinks within ShrinkTime depends on the machine, but the first passes take few runs.
	require.Less(t, len(failure.Steps)+failure.Switches, failure.FoundSteps+failure.FoundSwitches)
}

func TestFixPassesWithSameDigestInTwoProcesses(t *testing.T) {
	simtest.FullOnly(t)
	simtest.RequireSameDigest(t, simtest.Passes(t, simtest.Soak(200, 2000), newScenario(false), searchOptions...))
}

// BenchmarkRun times a run of the fixed cluster, with generated steps.
func BenchmarkRun(b *testing.B) {
	simtest.FullOnly(b)
	simtest.MeasureRuns(b, newScenario(false), searchOptions...)
}
