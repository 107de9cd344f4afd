package redisworker_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/examples/redisworker"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simnet"
)

func TestMain(m *testing.M) { sim.Main(m) }

// startRedis starts miniredis on redis:6379, and has its TTLs follow fake time.
func startRedis(s *sim.Sim) {
	s.Process("redis", func(*sim.Process) {
		store, clock := miniredis.NewMiniRedis(), time.Now()
		require.NoError(s, store.StartAddr(":6379"))
		store.Server().SetPreHook(func(*server.Peer, string, ...string) (isHandled bool) {
			if store.TryLock() { // A Lua script holds the lock during its commands.
				elapsed := time.Since(clock)
				clock = clock.Add(elapsed)
				store.Unlock()
				store.FastForward(elapsed)
			}
			return false
		})
	})
}

func newClient(p *sim.Process) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: "redis:6379"})
	p.OnStop(func() { _ = client.Close() })
	return client
}

var searchOptions = []sim.Option{
	sim.IgnorePackages("github.com/redis/go-redis/...", "github.com/alicebob/miniredis/..."),
	sim.ShrinkTime(10 * time.Minute), // so that the shrunk history does not depend on the machine's load
}

func newScenario(hasBug bool) func(*sim.Sim) {
	return func(s *sim.Sim) {
		var handled sync.Map
		var hasRetry atomic.Bool
		handle := func(jobID string) {
			if _, isRetry := handled.LoadOrStore(jobID, true); isRetry {
				hasRetry.Store(true)
			}
		}

		simnet.New(s, simnet.Reset(0.01), simnet.Latency(0.05, time.Second))
		startRedis(s)
		for _, name := range []string{"a", "b"} {
			s.Process(name, func(p *sim.Process) {
				worker := &redisworker.Worker{Client: newClient(p), Handle: handle, SetsTTLSeparately: hasBug}
				p.Worker(name, worker.RunOnce)
			}, sim.MayCrash())
		}

		producer, jobCount := newClient(s.Root()), 0
		var enqueued []string
		s.Command("enqueue", func(c *sim.Step) {
			jobCount++
			jobID := fmt.Sprint("job ", jobCount)
			if redisworker.Enqueue(c.Context(), producer, jobID) == nil {
				enqueued = append(enqueued, jobID)
			}
		})
		s.Sometimes("a job is retried after its lease expires", hasRetry.Load)
		s.AtRest("every job is handled", func() error {
			for _, jobID := range enqueued {
				if _, isHandled := handled.Load(jobID); !isHandled {
					return fmt.Errorf("%s was enqueued and never handled", jobID)
				}
			}
			return nil
		})
	}
}

func TestTTLFollowsFakeTime(t *testing.T) {
	simtest.FullOnly(t)
	simtest.Passes(t, 20, func(s *sim.Sim) {
		simnet.New(s)
		startRedis(s)
		client := newClient(s.Root())
		require.NoError(s, client.Set(s.Context(), "key", "value", time.Minute).Err())
		s.Advance(time.Minute - time.Millisecond)
		require.NoError(s, client.Get(s.Context(), "key").Err())
		s.Advance(time.Millisecond)
		require.ErrorIs(s, client.Eval(s.Context(), `return redis.call("GET", "key")`, nil).Err(), redis.Nil)
	})
}

func TestFindsLeaseWithoutTTL(t *testing.T) {
	simtest.FullOnly(t)
	failure := simtest.FindAndReplay(t, sched.Invariant, newScenario(true), newScenario(false), searchOptions...)
	require.Contains(t, failure.Message, "never handled")
	require.LessOrEqual(t, len(failure.Steps), 4)
}

func TestFixPassesWithSameDigestInTwoProcesses(t *testing.T) {
	simtest.FullOnly(t)
	simtest.RequireSameDigest(t, simtest.Passes(t, simtest.Soak(200, 5000), newScenario(false), searchOptions...))
}

// BenchmarkRun times a run of the fixed workers, with generated steps.
func BenchmarkRun(b *testing.B) {
	simtest.FullOnly(b)
	simtest.MeasureRuns(b, newScenario(false), searchOptions...)
}
