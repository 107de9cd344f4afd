package kvstore_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/examples/kvstore"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

func TestMatchesAMapWithDeadlines(t *testing.T) {
	simtest.Passes(t, simtest.Soak(300, 10_000), func(s *sim.Sim) {
		kv := kvstore.New[int](s, "kv")
		model, expires := map[string]int{}, map[string]time.Time{}
		expire := func() {
			maps.DeleteFunc(model, func(k string, _ int) bool { return !expires[k].IsZero() && !time.Now().Before(expires[k]) })
		}
		s.Command("operate", func(c *sim.Step) {
			op := sim.Draw(c, "op", rapid.SampledFrom([]string{"get", "set", "delete", "cas", "add", "cad"}))
			key := sim.Draw(c, "key", rapid.SampledFrom([]string{"a", "b"}))
			old, value := sim.Draw(c, "old", rapid.IntRange(0, 1)), sim.Draw(c, "value", rapid.IntRange(0, 1))
			ttl := sim.Draw(c, "ttl", rapid.SampledFrom([]time.Duration{0, time.Second, time.Hour}))
			expire()
			have, found := model[key]
			ctx, done, want := c.Context(), true, true
			var err error
			switch op {
			case "get":
				value, done, err = kv.Get(ctx, key)
				require.Equal(c, have, value)
				want = found
			case "set":
				err = kv.Set(ctx, key, value, ttl)
			case "delete":
				err = kv.Delete(ctx, key)
			case "cas":
				done, err = kv.CompareAndSet(ctx, key, old, value, ttl)
				want = found && have == old
			case "add":
				done, err = kv.SetIfAbsent(ctx, key, value, ttl)
				want = !found
			case "cad":
				done, err = kv.CompareAndDelete(ctx, key, old)
				want = found && have == old
			}
			require.NoError(c, err)
			require.Equal(c, want, done)
			switch {
			case !done || op == "get":
			case op == "delete" || op == "cad":
				delete(model, key)
			case ttl == 0:
				model[key], expires[key] = value, time.Time{}
			default:
				model[key], expires[key] = value, time.Now().Add(ttl)
			}
		})
		s.Compare("the store matches the map", func() error {
			expire()
			return sim.Diff(model, kv.Snapshot())
		})
	})
}

func TestLateWriteLandsAfterItsCallerGaveUp(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) {
		kv := kvstore.New[string](s, "kv")
		s.Inject("kv", "late write")
		require.ErrorIs(s, kv.Set(s.Context(), "owner", "ann", 0), kvstore.ErrTimeout)
		require.NoError(s, kv.Set(s.Context(), "owner", "bob", 0))
		s.Drain()
		require.Equal(s, "ann", kv.Snapshot()["owner"])
	}, sim.Runs(10))
}

func TestFaults(t *testing.T) {
	for _, test := range []struct {
		fault   string
		timeout time.Duration
		err     error
		stored  int
		takes   time.Duration
	}{
		{"refused", time.Hour, kvstore.ErrRefused, 0, 0},
		{"reply lost", time.Hour, kvstore.ErrTimeout, 1, 0},
		{"latency", time.Hour, nil, 1, time.Second},
		{"latency", time.Millisecond, context.DeadlineExceeded, 0, time.Millisecond},
	} {
		t.Run(test.fault, func(t *testing.T) {
			simtest.Passes(t, 5, func(s *sim.Sim) {
				kv, start := kvstore.New[int](s, "kv"), time.Now()
				ctx, cancel := context.WithTimeout(s.Context(), test.timeout)
				defer cancel()
				s.Inject("kv", test.fault)
				require.ErrorIs(s, kv.Set(ctx, "k", 1, 0), test.err)
				require.Len(s, kv.Snapshot(), test.stored)
				require.Equal(s, test.takes, time.Since(start))
			}, sim.Stall(0))
		})
	}
}

func TestCrashCutsAClientOff(t *testing.T) {
	simtest.Passes(t, 10, func(s *sim.Sim) {
		kv := kvstore.New[int](s, "kv")
		s.PauseAt("kv", "set")
		s.Process("writer", func(p *sim.Process) {
			p.Go("write", func() { _ = kv.For(p).Set(context.Background(), "k", 1, 0) })
		})
		s.Crash("writer")
		s.Resume()
		require.Empty(s, kv.Snapshot())
		s.Inject("kv", "refused") // the restart at the end must not write either
	})
}

func TestBadInput(t *testing.T) {
	for _, option := range []kvstore.Option{kvstore.Refused(2), kvstore.ReplyLost(math.NaN()), kvstore.Latency(0.1, 0)} {
		simtest.Finds(t, sched.Misuse, func(s *sim.Sim) { kvstore.New[int](s, "kv", option) })
	}
	simtest.Passes(t, 1, func(s *sim.Sim) {
		require.ErrorIs(s, kvstore.New[int](s, "kv").Set(s.Context(), "k", 1, -1), kvstore.ErrNegativeTTL)
	})
}

// unlocking has a worker outlast its lock and then release it, while another takes it.
func unlocking(unlock func(context.Context, *kvstore.Store[string]) error) func(*sim.Sim) {
	return func(s *sim.Sim) {
		kv := kvstore.New[string](s, "kv", kvstore.Latency(0.2, time.Minute))
		s.Go("ann", func() {
			if locked, _ := kv.SetIfAbsent(context.Background(), "lock", "ann", 10*time.Second); locked {
				_ = unlock(context.Background(), kv)
			}
		})
		time.Sleep(15 * time.Second)
		if locked, _ := kv.SetIfAbsent(context.Background(), "lock", "bob", 0); locked {
			s.AtRest("bob keeps his lock", func() error { return sim.Diff("bob", kv.Snapshot()["lock"]) })
		}
	}
}

func TestFindsTheReleaseOfAnotherOwnersLock(t *testing.T) {
	r := simtest.Finds(t, sched.Invariant, unlocking(func(ctx context.Context, kv *kvstore.Store[string]) error {
		return kv.Delete(ctx, "lock")
	}))
	require.Equal(t, 1, r.Failure.Faults, r.Text)
	simtest.Passes(t, 1000, unlocking(func(ctx context.Context, kv *kvstore.Store[string]) error {
		_, err := kv.CompareAndDelete(ctx, "lock", "ann")
		return err
	}))
}

func Example() {
	sim.Search(nil, func(s *sim.Sim) {
		kv := kvstore.New[string](s, "sessions")
		_ = kv.Set(s.Context(), "token", "ann", time.Hour)
		s.Advance(59 * time.Minute)
		fmt.Println(kv.Snapshot())
		s.Advance(time.Minute)
		fmt.Println(kv.Snapshot())
	}, sim.Runs(1))
	// Output:
	// map[token:ann]
	// map[]
}
