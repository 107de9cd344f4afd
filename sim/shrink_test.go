package sim_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func failsOn[V any](g *rapid.Generator[V], bad func(V) bool) func(*sim.Sim) {
	return func(s *sim.Sim) {
		s.Command("noise", func(*sim.Step) {})
		s.Command("put", func(c *sim.Step) { require.False(c, bad(sim.Draw(c, "v", g))) })
	}
}

func TestArgumentsShrinkAndReplay(t *testing.T) {
	type secret struct{ n int }
	shared := []*secret{{1}, {2}, {3}}
	for want, scenario := range map[string]func(*sim.Sim){
		"put(v=100)":    failsOn(rapid.IntRange(0, 1000), func(n int) bool { return n >= 100 }),
		"put(v=-3)":     failsOn(rapid.Int64(), func(n int64) bool { return n < -2 }),
		"put(v=true)":   failsOn(rapid.Bool(), func(b bool) bool { return b }),
		"put(v=ab)":     failsOn(rapid.StringMatching("[a-c]{0,4}"), func(s string) bool { return len(s) > 1 && s[0] != s[1] }),
		"put(v=[0 0])":  failsOn(rapid.SliceOfN(rapid.IntRange(0, 3), 0, 6), func(s []int) bool { return len(s) > 1 }),
		"put(v=2s)":     failsOn(rapid.SampledFrom([]time.Duration{time.Hour, time.Second, 2 * time.Second}), func(d time.Duration) bool { return d > time.Second }),
		"put(v={n:5})":  failsOn(rapid.Map(rapid.IntRange(0, 9), func(n int) secret { return secret{n} }), func(s secret) bool { return s.n > 4 }),
		"put(v=&{n:2})": failsOn(rapid.SampledFrom(shared), func(s *secret) bool { return s == shared[1] }),
		`put(v="\xff")`: failsOn(rapid.SampledFrom([]string{"", "\xff"}), func(s string) bool { return s != "" }),
		`put(v="a\nb")`: failsOn(rapid.SampledFrom([]string{"", "a\nb"}), func(s string) bool { return s != "" }),
	} {
		for seed := range uint64(5) {
			r := simtest.Finds(t, sched.Assertion, scenario, sim.Seed(seed))
			require.Equal(t, []string{want}, r.Failure.Story)
			require.Equal(t, []string{want}, simtest.Finds(t, sched.Assertion, scenario, sim.Replay(r.Failure.History)).Failure.Story)
		}
	}
}

func TestShrinkingDrawsOnlyWhatTheGeneratorCan(t *testing.T) {
	for seed := range uint64(10) {
		r := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
			made, touched := 0, map[int]int{}
			s.Command("make", func(*sim.Step) { made++ })
			s.Command("touch", func(c *sim.Step) {
				id := sim.Draw(c, "id", rapid.IntRange(1, made))
				touched[id]++
				require.True(c, id <= made && (id < 3 || touched[id] < 2))
			}, sim.When(func() bool { return made > 0 }))
		}, sim.Seed(seed))
		require.Equal(t, []string{"make", "make", "make", "touch(id=3)", "touch(id=3)"}, r.Failure.Story)
	}
}

func lostUpdate(tasks int, atomically bool) func(*sim.Sim) {
	return func(s *sim.Sim) {
		db := newCells(s)
		for range tasks {
			s.Go("adder", func() {
				for range 3 {
					db.add("n", 1, atomically)
				}
			})
		}
		s.AtRest("sum", func() error { return sim.Diff(3*tasks, db.get("n")) })
	}
}

func TestRaceShrinksToOneSwitch(t *testing.T) {
	for seed := range uint64(20) {
		r := simtest.Finds(t, sched.Invariant, lostUpdate(5, false), sim.Seed(seed))
		require.Equal(t, []int{1, 0}, []int{r.Failure.Switches, r.Failure.Faults}, r.Text)
	}
	simtest.Passes(t, 1000, lostUpdate(5, true))
}

// A bank is a scenario that a test can change between saving and replaying.
type bank struct {
	fixed, extraRead bool
	gained           bool   // a command
	deposit, label   string // the names of a command and of its argument
}

func (b bank) scenario(s *sim.Sim) {
	db, model := newCells(s), 0
	if b.gained {
		s.Command("audit", func(*sim.Step) { db.get("balance") })
	}
	s.Command(b.deposit, func(c *sim.Step) {
		amount := sim.Draw(c, b.label, rapid.IntRange(1, 9))
		if b.extraRead {
			db.set("balance", db.get("balance")+db.get("fee")+amount)
		} else {
			db.add("balance", amount, b.fixed)
		}
		model += amount
	}, sim.Overlap())
	s.Compare("balance", func() error { return sim.Diff(model, db.get("balance")) })
}

func TestSavedHistoryAfterTheTestChanges(t *testing.T) {
	original := bank{deposit: "deposit", label: "amount"}
	saved := simtest.Finds(t, sched.Invariant, original.scenario).Failure.History
	with := func(change func(*bank)) func(*sim.Sim) {
		b := original
		change(&b)
		return b.scenario
	}
	edited := func(from, to string) sim.Option {
		require.Contains(t, string(saved), from)
		return sim.Replay(bytes.ReplaceAll(saved, []byte(from), []byte(to)))
	}

	simtest.Finds(t, sched.Invariant, with(func(b *bank) { b.gained = true }), sim.Replay(saved))
	simtest.Finds(t, sched.Invariant, with(func(b *bank) { b.extraRead = true }), sim.Replay(saved))
	simtest.Passes(t, 1, with(func(b *bank) { b.fixed = true }), sim.Replay(saved))

	r := simtest.Finds(t, "history", with(func(b *bank) { b.deposit = "pay in" }), sim.Replay(saved))
	require.Contains(t, r.Text, `step 1 is "deposit", and the test has no such command`)
	require.Contains(t, r.Text, "delete the file")
	r = simtest.Finds(t, "history", with(func(b *bank) { b.label, b.fixed = "sum", true }), sim.Replay(saved))
	require.Contains(t, r.Text, `has the argument "amount"`)
	simtest.Finds(t, "history", func(*sim.Sim) {}, sim.Replay(saved))

	r = simtest.Finds(t, sched.Invariant, original.scenario, edited(`"amount": 1`, `"amount": 700`))
	require.Equal(t, []string{"deposit(amount=700)", "deposit(amount=700)"}, r.Failure.Story)
	r = simtest.Finds(t, "history", original.scenario, edited(`"amount": 1`, `"amount": "one"`))
	require.Contains(t, r.Text, `"one", which is not a int`)

	// A departure that no longer matches is no reason to pass.
	r = simtest.Finds(t, sched.Invariant, original.scenario, edited(`"op": "set"`, `"op": "store"`))
	require.Contains(t, r.Text, "under a random schedule")
	r = simtest.Passes(t, 1, with(func(b *bank) { b.fixed = true }), edited(`"op": "set"`, `"op": "store"`))
	require.Contains(t, r.Text, `"cells: store" no longer matches`)
}

func TestSameSeedSameSearch(t *testing.T) {
	scenario := mover(false, onTicker(time.Second), sim.MayCrash(), sim.MayStop())
	first := simtest.Passes(t, 200, scenario)
	require.Equal(t, first.Digest, simtest.Passes(t, 200, scenario).Digest)
	require.NotEqual(t, first.Digest, simtest.Passes(t, 200, scenario, sim.Seed(2)).Digest)
}

// Deleting one push or one pop changes the depth, so only the deletion of both keeps the failure.
func TestStepsThatCancelOutAreDeleted(t *testing.T) {
	for seed := range uint64(20) {
		r := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
			depth := 0
			s.Command("push", func(*sim.Step) { depth++ })
			s.Command("pop", func(*sim.Step) { depth-- })
			s.Command("flush", func(c *sim.Step) { require.NotEqual(c, 3, depth) })
		}, sim.Seed(seed))
		require.Equal(t, []string{"push", "push", "push", "flush"}, r.Failure.Steps, "seed %d", seed)
	}
}
