package sim_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// These hold the engine to small promises that no larger scenario depends on.

func TestHandleOfACrashedProcessIsFencedForAnyTask(t *testing.T) {
	simtest.Passes(t, 10, func(s *sim.Sim) {
		db := newCells(s)
		var stale cells
		s.Process("p", func(p *sim.Process) { stale = db.For(p) })
		s.Crash("p")
		s.Go("outsider", func() { stale.set("n", 1) })
		s.Settle()
		require.Zero(s, db.get("n"))
	})
}

func TestCrashedTaskCannotFailTheRun(t *testing.T) {
	simtest.Passes(t, 10, func(s *sim.Sim) {
		var life *sim.Process
		s.Process("p", func(p *sim.Process) { life = p })
		ctx := life.Context()
		life.Go("task", func() {
			<-ctx.Done()
			s.Errorf("cancelled")
		})
		s.Crash("p")
	})
}

func TestOccurrencesCountFromOneInEachStep(t *testing.T) {
	scenario := func(s *sim.Sim) {
		db := newCells(s)
		onTicker(time.Second)(s.Root(), func(context.Context) error { db.get("n"); return nil })
		s.Command("look", func(c *sim.Step) { require.False(c, simtest.GetRun(s).HasPausedTasks()) })
	}
	r := simtest.Finds(t, sched.Assertion, scenario, sim.Replay([]byte(`{"version": 1, "level": "plain", "steps": [
		{"step": "advance time", "by": "3s"},
		{"step": "advance time", "by": "1s", "departures": [{"kind": "pause", "task": "mover@0", "on": "cells", "op": "get", "occurrence": 1}]},
		{"step": "look"}]}`)))
	require.NotContains(t, r.Text, "random schedule")
}

func TestStallsShareOneBudget(t *testing.T) {
	longest, mostStalls := time.Duration(0), 0
	simtest.Passes(t, 500, func(s *sim.Sim) {
		began, stallCount := time.Now(), 0
		for range 10 {
			before := time.Now()
			if s.Yield(); time.Now().After(before) {
				stallCount++
			}
		}
		longest, mostStalls = max(longest, time.Since(began)), max(mostStalls, stallCount)
	})
	require.Equal(t, time.Second, longest)
	require.Greater(t, mostStalls, 2)
}

func TestNoFaultStrikesInADrain(t *testing.T) {
	simtest.Passes(t, 300, func(s *sim.Sim) {
		db, draining := newCells(s), false
		db.lossy = true
		awaitDrain := func() { draining = false; s.Outage(func() { draining = true }) }
		awaitDrain()
		s.AtRest("drained", func() error { awaitDrain(); return nil })
		s.Worker("writer", func(context.Context) error {
			if before := draining; db.get("n") < 30 {
				require.True(s, db.add("n", 1, true) || !before)
			}
			return nil
		})
	})
}

func TestShrinkingDoesNotSlipToAnotherFailure(t *testing.T) {
	r := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
		n := 0
		s.Command("count", func(*sim.Step) { n++ })
		s.AtRest("two bugs", func() error {
			require.Less(s, n, 2)
			return errors.New("the other bug, which needs no step")
		})
	})
	require.Greater(t, r.Failure.FoundSteps, 2)
	require.Len(t, r.Failure.Steps, 2)
}

func TestShrinkingKeepsPreconditions(t *testing.T) {
	r := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
		open := false
		s.Command("open", func(*sim.Step) { open = true })
		s.Command("use", func(c *sim.Step) { c.Fatalf("broken") }, sim.When(func() bool { return open }))
	})
	require.Equal(t, []string{"open", "use"}, r.Failure.Steps)
}

func TestCoinTossIsNotTakenForARepeatableFailure(t *testing.T) {
	for seed := range uint64(10) {
		coin := rand.New(rand.NewPCG(seed, 0)) // outlives each run
		simtest.Finds(t, sched.Nondeterminism, func(s *sim.Sim) { require.Zero(s, coin.IntN(2)) })
	}
}

func TestNothingUsesAProcessThatIsDownOrBooting(t *testing.T) {
	r := simtest.Passes(t, 500, func(s *sim.Sim) {
		db, serving := newCells(s), false
		s.Process("api", func(p *sim.Process) {
			p.Sched().OnCrash(func() { serving = false })
			db.For(p).get("cache")
			serving = true
		}, sim.MayCrash())
		s.Command("call", func(c *sim.Step) { require.True(c, serving) }, sim.In("api"))
		s.Compare("serving", func() error { return sim.Diff(true, serving) })
	})
	require.Positive(t, r.Counts["restart api"])
}
