package sim_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// enumerates requires an exhaustive search to try just n values of g, and among them a bad one.
func enumerates[V any](t *testing.T, n int, g *rapid.Generator[V], bad func(V) bool) {
	t.Helper()
	scenario := func(bad func(V) bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			s.Command("use", func(c *sim.Step) { require.False(c, bad(sim.Draw(c, "v", g))) })
		}
	}
	bounds := sim.Exhaustive(sim.Bounds{Steps: 1, Values: 10})
	simtest.Finds(t, sched.Assertion, scenario(bad), bounds)
	require.Equal(t, n, simtest.Passes(t, 100, scenario(func(V) bool { return false }), bounds).Counts["use"])
}

func TestAnEnumerationTellsApartValuesThatLookAlike(t *testing.T) {
	type deposit struct{ Cents int }
	type withdrawal struct{ Cents int }
	type user struct{ Active *bool }
	twins := []*deposit{{1}, {1}}
	for i := range 2 {
		kinds, lists := []any{deposit{1}, withdrawal{1}}, [][]string{{}, {""}}
		enumerates(t, 2, rapid.SampledFrom(kinds), func(v any) bool { return v == kinds[i] })
		enumerates(t, 2, rapid.SampledFrom(lists), func(v []string) bool { return len(v) == i })
		enumerates(t, 2, rapid.SampledFrom(twins), func(v *deposit) bool { return v == twins[i] })
		users := rapid.Map(rapid.Bool(), func(b bool) user { return user{&b} })
		enumerates(t, 2, users, func(v user) bool { return *v.Active == (i == 0) })
	}
}

func TestAnEnumerationOfNoStepsIsVacuous(t *testing.T) {
	simtest.Finds(t, "vacuous", func(s *sim.Sim) { s.Command("a", func(*sim.Step) {}) }, sim.Exhaustive(sim.Bounds{Switches: 3}))
}

func TestAStateKeyDoesNotPruneRepeats(t *testing.T) {
	scenario := func(idempotent bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			s.Command("ping", func(c *sim.Step) { require.True(c, idempotent || !c.Repeated()) }, sim.Repeatable())
			s.StateKey(func() string { return "always the same" })
		}
	}
	bounds := sim.Exhaustive(sim.Bounds{Steps: 4})
	simtest.Finds(t, sched.Assertion, scenario(false), bounds)
	require.Equal(t, 4, simtest.Passes(t, 100, scenario(true), bounds).Runs) // no step, a ping, and one more of either kind
}

func TestARepeatGetsTheArgumentsAsTheyWereDrawn(t *testing.T) {
	r := simtest.Passes(t, 100, func(s *sim.Sim) {
		seen := map[string]bool{}
		s.Command("send", func(c *sim.Step) {
			cause := sim.Draw(c, "cause", rapid.SampledFrom([]error{nil, io.EOF}))
			batch := sim.Draw(c, "batch", rapid.SliceOfN(rapid.IntRange(1, 5), 1, 2))
			text := fmt.Sprint(cause, batch)
			require.True(c, seen[text] || !c.Repeated(), text)
			seen[text] = true
			clear(batch)
		}, sim.Repeatable())
	})
	require.Positive(t, r.Counts["repeat send"])
}

func TestAHistoryWhoseArgumentHasChangedNeverPassesSilently(t *testing.T) {
	type order struct{ Quantity *int }
	command := func(bad func(*sim.Step, *sim.Pool[string]) bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			pool := sim.NewPool(s, "a", "b", "c")
			s.Command("use", func(c *sim.Step) { require.False(c, bad(c, pool)) })
		}
	}
	orders := func(least int) func(*sim.Sim) {
		g := rapid.Map(rapid.IntRange(least, 9), func(n int) order { return order{&n} })
		return command(func(c *sim.Step, _ *sim.Pool[string]) bool { return *sim.Draw(c, "v", g).Quantity == 7 })
	}
	pooled := command(func(c *sim.Step, p *sim.Pool[string]) bool { return p.Draw(c, "v") == "c" })
	sampled := command(func(c *sim.Step, p *sim.Pool[string]) bool {
		return sim.Draw(c, "v", rapid.SampledFrom(p.Values())) == "c"
	})
	skipping := command(func(c *sim.Step, p *sim.Pool[string]) bool { p.Draw(c, "v"); c.Skip(); return true })
	for _, c := range []struct {
		then, now func(*sim.Sim)
		says      string
	}{
		{orders(0), orders(-5), "use(v={Quantity:&7})"},
		{pooled, sampled, "now draws it from a generator"},
		{sampled, pooled, "now draws it from a pool"},
		{pooled, skipping, "was skipped"},
	} {
		saved := simtest.Finds(t, sched.Assertion, c.then).Failure.History
		require.Contains(t, sim.Search(t, c.now, sim.Replay(saved)).Text, c.says)
	}
}

// The bug makes an entity that the fixed code does not, and the history names that one.
func TestAHistoryThatCanNoLongerHappenIsNoFailure(t *testing.T) {
	scenario := func(fixed bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			var ids []int
			s.Command("create", func(*sim.Step) {
				if ids = append(ids, len(ids)); !fixed {
					ids = append(ids, -1)
				}
			})
			s.Command("ship", func(c *sim.Step) {
				id := sim.Draw(c, "id", rapid.SampledFrom(ids))
				require.Contains(c, ids, id)
				require.NotEqual(c, -1, id)
			}, sim.When(func() bool { return len(ids) > 0 }))
		}
	}
	saved := sim.Replay(simtest.Finds(t, sched.Assertion, scenario(false)).Failure.History)
	require.NotNil(t, sim.Search(t, scenario(false), saved).Failure)
	r := sim.Search(t, scenario(true), saved)
	require.Nil(t, r.Failure, r.Text)
	require.Contains(t, r.Text, "does not make at that moment")
}
