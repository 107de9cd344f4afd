package sim_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"uuid"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func TestPoolReferencesSurviveShrinkingAndRandomIDs(t *testing.T) {
	scenario := func(limit int) func(*sim.Sim) {
		return func(s *sim.Sim) {
			pool, uses := sim.NewPool[string](s), map[string]int{}
			s.Command("open", func(c *sim.Step) {
				id := uuid.New().String()
				uses[id] = 0
				pool.Add(c, id)
				c.Logf("opened %s", id)
			})
			s.Command("close", func(c *sim.Step) {
				id := pool.Draw(c, "id")
				pool.Remove(id)
				delete(uses, id)
			}, sim.When(pool.Any))
			s.Command("use", func(c *sim.Step) {
				id := pool.Draw(c, "id")
				if _, open := uses[id]; !open {
					panic("drew what is not in the pool")
				}
				uses[id]++
				require.False(c, uses[id] > limit && pool.Len() > 1)
			})
		}
	}
	for seed := range uint64(20) {
		r := simtest.Finds(t, sched.Assertion, scenario(2), sim.Seed(seed))
		require.ElementsMatch(t, []string{"open", "open", "use", "use", "use"}, r.Failure.Steps)
		used := strings.TrimPrefix(r.Failure.Story[4], "use(id=")[:8]
		require.Contains(t, r.Text, "opened "+used, "the story names an id of the run that it tells")
		simtest.Finds(t, sched.Assertion, scenario(2), sim.Replay(r.Failure.History))
	}
	simtest.Passes(t, 300, scenario(100))
}

func TestRepeatSendsTheSameRequestAgain(t *testing.T) {
	scenario := func(deduplicates bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			seen, total, model := map[uint64]bool{}, 0, 0
			var next uint64
			s.Command("pay", func(c *sim.Step) {
				next++
				key := sim.Draw(c, "key", rapid.Just(next))
				amount := sim.Draw(c, "amount", rapid.IntRange(1, 1000))
				if !deduplicates || !seen[key] {
					seen[key], total = true, total+amount
				}
				if !c.Repeated() {
					model += amount
				}
			}, sim.Repeatable())
			s.Compare("total", func() error { return sim.Diff(model, total) })
		}
	}
	r := simtest.Finds(t, sched.Invariant, scenario(false))
	require.Equal(t, []string{"pay(key=1, amount=1)", "repeat pay(key=1, amount=1)"}, r.Failure.Story)
	simtest.Finds(t, sched.Invariant, scenario(false), sim.Replay(r.Failure.History))
	simtest.Passes(t, 300, scenario(true))
}

func TestRejected(t *testing.T) {
	errClosed := errors.New("closed")
	scenario := func(handle func(state map[string]int) error) func(*sim.Sim) {
		return func(s *sim.Sim) {
			state := map[string]int{"tries": 0}
			s.Command("knock", func(c *sim.Step) {
				sim.Rejected(c, errClosed, func() map[string]int { return maps.Clone(state) }, func() error { return handle(state) })
			})
		}
	}
	simtest.Passes(t, 10, scenario(func(map[string]int) error { return fmt.Errorf("door: %w", errClosed) }))
	r := simtest.Finds(t, sched.Assertion, scenario(func(map[string]int) error { return nil }))
	require.Contains(t, r.Text, "the call returned the error <nil>, expected closed")
	r = simtest.Finds(t, sched.Assertion, scenario(func(state map[string]int) error { state["tries"]++; return errClosed }))
	require.Contains(t, r.Text, "changed the state")
	require.Contains(t, r.Text, "(model_test.go:")
}

func TestDiffUsesTheUsersEquality(t *testing.T) {
	type user struct{ name string }
	require.NoError(t, sim.Diff(user{"a"}, user{"a"}))
	require.ErrorContains(t, sim.Diff(user{"a"}, user{"A"}), `name: "A"`)
	require.NoError(t, sim.Diff(user{"a"}, user{"A"}, cmp.Comparer(strings.EqualFold)))
}

func TestConverge(t *testing.T) {
	scenario := func(apply func(have, got int) int) func(*sim.Sim) {
		return func(s *sim.Sim) {
			states, inboxes, version := map[string]int{"east": 0, "west": 0}, map[string][]int{}, 0
			s.Command("write", func(*sim.Step) {
				version++
				inboxes["east"], inboxes["west"] = append(inboxes["east"], version), append(inboxes["west"], version)
			})
			s.Worker("east", func(context.Context) error {
				for _, v := range inboxes["east"] {
					states["east"] = apply(states["east"], v)
				}
				inboxes["east"] = nil
				return nil
			})
			s.Worker("west", func(context.Context) error {
				for _, v := range slices.Backward(inboxes["west"]) {
					states["west"] = apply(states["west"], v)
				}
				inboxes["west"] = nil
				return nil
			})
			sim.Converge(s, "replicas", func() map[string]int { return states })
		}
	}
	r := simtest.Finds(t, sched.Invariant, scenario(func(_, got int) int { return got }))
	require.Equal(t, []string{"write", "write"}, r.Failure.Steps)
	require.Contains(t, r.Text, "(-east +west)")
	simtest.Passes(t, 300, scenario(func(have, got int) int { return max(have, got) }))
}

func TestLinearizable(t *testing.T) {
	type call struct {
		Key string
		Add int
	}
	spec := sim.Spec[int, call, int]{
		Apply:     func(n int, c call) (int, int) { return n + c.Add, n + c.Add },
		Partition: func(c call) string { return c.Key },
	}
	scenario := func(lossy bool, do func(db cells, c call) (int, bool)) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db := newCells(s)
			db.lossy = lossy
			s.Process("api", func(p *sim.Process) { db = db.For(p) }, sim.MayCrash())
			counter := sim.Linearizable(s, "counter", spec)
			s.Command("add", func(c *sim.Step) {
				input := call{Key: sim.Draw(c, "key", rapid.SampledFrom([]string{"a", "b"})), Add: 1}
				counter.Do(c, input, func() (int, bool) { return do(db, input) })
			}, sim.Overlap(), sim.In("api"))
		}
	}
	atomic := func(db cells, c call) (n int, known bool) {
		known = db.update(c.Key, func(old int) int { n = old + c.Add; return n })
		db.process.Sim().Yield()
		return n, known
	}
	simtest.Passes(t, 1000, scenario(true, atomic), sim.Steps(20))

	r := simtest.Finds(t, sched.Invariant, scenario(false, func(db cells, c call) (int, bool) {
		n := db.get(c.Key) + c.Add
		return n, db.set(c.Key, n)
	}))
	require.Equal(t, []string{"add(key=a)", "add(key=a)"}, r.Failure.Story)
	require.Contains(t, r.Text, "step 2: {Key:a Add:1} -> 1  (overlaps 1)")

	// A hidden retry applies twice what the caller was told of once.
	r = simtest.Finds(t, sched.Invariant, scenario(true, func(db cells, c call) (int, bool) {
		if n, known := atomic(db, c); known {
			return n, true
		}
		return atomic(db, c)
	}))
	require.Equal(t, []string{"add(key=a)"}, r.Failure.Story)

	spec.Apply = func(int, call) (int, int) { panic("bad spec") }
	require.Contains(t, simtest.Finds(t, sched.Panic, scenario(false, atomic)).Text, "bad spec")
}

func TestSometimes(t *testing.T) {
	scenario := func(goal int) func(*sim.Sim) {
		return func(s *sim.Sim) {
			n := 0
			s.Command("count", func(*sim.Step) { n++ })
			s.Sometimes("high", func() bool { return n == goal })
		}
	}
	require.Positive(t, simtest.Passes(t, 200, scenario(30)).Counts["high"])
	require.Contains(t, simtest.Finds(t, "vacuous", scenario(41), sim.Runs(200)).Text, `no run of 200 reached the condition "high"`)
	replay := sim.Replay([]byte(`{"version": 1, "level": "plain", "steps": [{"step": "count"}]}`))
	simtest.Passes(t, 1, scenario(41), replay)
}

func sums(s *sim.Sim) *sim.Operations[[]int, int] {
	return sim.Linearizable(s, "sums", sim.Spec[int, []int, int]{Apply: func(sum int, batch []int) (int, int) {
		return sum + batch[0], sum + batch[0]
	}})
}

func TestASystemMayChangeTheInputOfAnOperation(t *testing.T) {
	simtest.Passes(t, 20, func(s *sim.Sim) {
		calls, sum := sums(s), 0
		s.Command("add", func(c *sim.Step) {
			batch := []int{1}
			calls.Do(c, batch, func() (int, bool) { sum += batch[0]; clear(batch); return sum, true })
		})
	})
}

func TestAStateKeyCannotStandForTheOperationsSoFar(t *testing.T) {
	r := simtest.Finds(t, sched.Misuse, func(s *sim.Sim) {
		sums(s)
		s.Command("idle", func(*sim.Step) {})
		s.StateKey(func() string { return "" })
	}, sim.Exhaustive(sim.Bounds{Steps: 2}))
	require.Contains(t, r.Text, "StateKey cannot prune")
}
