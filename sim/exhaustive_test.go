package sim_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func exhaust(t *testing.T, bounds sim.Bounds, scenario func(*sim.Sim)) sim.Result {
	t.Helper()
	r := simtest.Passes(t, 1_000_000, scenario, sim.Exhaustive(bounds))
	require.True(t, r.Complete)
	require.Contains(t, r.Text, fmt.Sprintf("all %d pass", r.Runs))
	return r
}

func TestExhaustiveCountsOrders(t *testing.T) {
	// The orders of n tasks of k steps number (nk)! / k!^n.
	for _, test := range []struct{ tasks, steps, switches, want int }{
		{2, 2, 99, 6}, {3, 2, 99, 90}, {2, 5, 99, 252}, {3, 3, 99, 1680}, {4, 1, 99, 24},
		{3, 2, 0, 1}, {2, 2, 1, 3},
	} {
		orders := map[string]bool{}
		r := exhaust(t, sim.Bounds{Switches: test.switches}, func(s *sim.Sim) {
			order := ""
			step := func(task int) {
				defer s.Root().Sched().Peek("").End()
				order += fmt.Sprint(task)
			}
			for task := range test.tasks {
				s.Go("task", func() {
					for range test.steps - 1 {
						step(task)
						s.Yield()
					}
					step(task)
				})
			}
			s.Cleanup(func() { orders[order] = true })
		})
		require.Equal(t, test.want, r.Runs, "%+v", test)
		require.Len(t, orders, test.want)
	}
}

func TestExhaustiveCountsHistories(t *testing.T) {
	r := exhaust(t, sim.Bounds{Steps: 4}, func(s *sim.Sim) {
		s.Command("a", func(*sim.Step) {})
		s.Command("b", func(c *sim.Step) { sim.Draw(c, "flag", rapid.Bool()) })
	})
	require.Equal(t, 1+3+9+27+81, r.Runs)

	r = exhaust(t, sim.Bounds{Steps: 2, Values: 3}, func(s *sim.Sim) {
		s.Command("a", func(c *sim.Step) { sim.Draw(c, "n", rapid.Int()) })
	})
	require.Equal(t, 1+3+9, r.Runs)
	require.Contains(t, r.Text, `not enumerated: all but 3 values of "n"`)

	// Each write passes, or meets one of two faults.
	r = exhaust(t, sim.Bounds{Steps: 3, Faults: 1}, func(s *sim.Sim) {
		db := newCells(s)
		db.lossy = true
		s.Command("write", func(*sim.Step) { db.set("n", 1) })
	})
	require.Equal(t, 1+3+5+7, r.Runs)
}

func TestExhaustiveFindsAndProves(t *testing.T) {
	exhaust(t, sim.Bounds{Switches: 0}, lostUpdate(2, false))
	r := simtest.Finds(t, sched.Invariant, lostUpdate(2, false), sim.Exhaustive(sim.Bounds{Switches: 1}))
	require.Equal(t, 1, r.Failure.Switches)
	exhaust(t, sim.Bounds{Switches: 3}, lostUpdate(2, true))
}

func TestExhaustiveSaysWhenItDidNotFinish(t *testing.T) {
	r := simtest.Passes(t, 10, lostUpdate(3, true), sim.Exhaustive(sim.Bounds{Switches: 9}))
	require.False(t, r.Complete)
	require.Contains(t, r.Text, "NOT EXHAUSTIVE")
	require.NotContains(t, r.Text, "all 10 pass")

	runs := 0
	simtest.Finds(t, sched.Nondeterminism, func(s *sim.Sim) {
		runs++
		for range 2 + runs%2 {
			s.Go("task", s.Yield)
		}
	}, sim.Exhaustive(sim.Bounds{Switches: 2}))
}

func TestStateKeyPrunesAndMissesNothing(t *testing.T) {
	// Water jugs of 3 and 5: measuring 4 takes six moves.
	jugs := func(keyed bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			small, big := 0, 0
			pour := func(from, to *int, room int) { n := min(*from, room-*to); *from, *to = *from-n, *to+n }
			s.Command("fill small", func(*sim.Step) { small = 3 })
			s.Command("fill big", func(*sim.Step) { big = 5 })
			s.Command("empty small", func(*sim.Step) { small = 0 })
			s.Command("empty big", func(*sim.Step) { big = 0 })
			s.Command("small to big", func(*sim.Step) { pour(&small, &big, 5) })
			s.Command("big to small", func(*sim.Step) { pour(&big, &small, 3) })
			s.Invariant("never four", func() error { return sim.Diff(false, big == 4) })
			if keyed {
				s.StateKey(func() string { return fmt.Sprint(small, big) })
			}
		}
	}
	require.Equal(t, 9331, exhaust(t, sim.Bounds{Steps: 5}, jugs(false)).Runs)
	require.Less(t, exhaust(t, sim.Bounds{Steps: 5}, jugs(true)).Runs, 200)
	require.Len(t, simtest.Finds(t, sched.Invariant, jugs(true), sim.Exhaustive(sim.Bounds{Steps: 6})).Failure.Steps, 6)
}
