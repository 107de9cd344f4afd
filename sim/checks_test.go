package sim_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func TestAnInvariantWatchesTasksThatHaveNoSteps(t *testing.T) {
	scenario := func(exclusive bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			inside, door := 0, make(chan struct{}, 2)
			if exclusive {
				door <- struct{}{}
			}
			for range 2 {
				s.Go("visitor", func() {
					door <- struct{}{}
					s.Yield()
					inside++
					s.Yield()
					inside--
					<-door
				})
			}
			s.Invariant("one at a time", func() error { return sim.Diff(false, inside > 1) })
			s.Sometimes("someone is inside", func() bool { return inside == 1 })
		}
	}
	exhaustive := sim.Exhaustive(sim.Bounds{Switches: 2})
	require.Equal(t, 2, simtest.Finds(t, sched.Invariant, scenario(false)).Failure.Switches)
	simtest.Finds(t, sched.Invariant, scenario(false), exhaustive)
	simtest.Passes(t, 500, scenario(true))
	require.True(t, simtest.Passes(t, 100_000, scenario(true), exhaustive).Complete)
}

func TestAnInvariantIsCheckedDuringAnAdvance(t *testing.T) {
	scenario := func(worst int) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db := newCells(s)
			s.Invariant("never negative", func() error { return sim.Diff(false, db.get("n") < 0) })
			s.Go("dip", func() {
				for _, n := range []int{worst, 1} {
					time.Sleep(time.Second)
					db.set("n", n)
				}
			})
			s.Advance(time.Minute)
		}
	}
	simtest.Finds(t, sched.Invariant, scenario(-1), sim.Runs(1))
	simtest.Passes(t, 5, scenario(0))
}

// The worker holds its mutex through a pass, and a check wants that mutex too.
func TestACheckThatLocksHidesNoBug(t *testing.T) {
	simtest.FullOnly(t)
	scenario := func(copyFirst bool, statsLimit int) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db := newCells(s)
			var passes func() int
			s.Process("mover", func(p *sim.Process) {
				var mu sync.Mutex
				db, n := db.For(p), 0
				passes = func() int { mu.Lock(); defer mu.Unlock(); return n }
				p.Worker("mover", func(context.Context) error {
					mu.Lock()
					defer mu.Unlock()
					if n++; db.get("moved") == 0 {
						order := map[bool][]string{true: {"copy", "moved"}, false: {"moved", "copy"}}[copyFirst]
						db.set(order[0], 1)
						db.set(order[1], 1)
					}
					return nil
				})
			}, sim.MayCrash())
			s.Invariant("few passes", func() error { return sim.Diff(false, passes() > statsLimit) })
			s.AtRest("it is copied", func() error { return sim.Diff(1, db.get("copy")) })
		}
	}
	r := simtest.Finds(t, sched.Invariant, scenario(false, 1000))
	require.Equal(t, []string{"run worker mover", "crash mover"}, r.Failure.Steps)
	require.Equal(t, r.Failure.Name, sim.Search(t, scenario(false, 1000), sim.Replay(r.Failure.History)).Failure.Name)
	require.NotContains(t, simtest.Passes(t, 300, scenario(true, 1000)).Text, "discarded")
	require.Contains(t, simtest.Finds(t, sched.Invariant, scenario(true, 2)).Failure.Name, "few passes")
}

func TestStateOutsideTheScenarioIsNamed(t *testing.T) {
	for _, limit := range []int{10, 1000} { // passed during the warm-up, and long after it
		calls := 0
		r := simtest.Finds(t, sched.Nondeterminism, func(s *sim.Sim) {
			s.Command("call", func(*sim.Step) { calls++ })
			s.Compare("few calls", func() error {
				if calls > limit {
					return errors.New("too many")
				}
				return nil
			})
		})
		require.Contains(t, r.Text, "runs depend on each other")
	}
}

func TestTheContextOfTheTestCanBeUsed(t *testing.T) {
	simtest.Passes(t, 5, func(s *sim.Sim) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		<-ctx.Done()

		call := s.Root().Sched().Call(sched.Op{On: "fake", Name: "wait"})
		defer call.End()
		require.NoError(s, call.Wait(t.Context(), nil, time.Now().Add(time.Second)))
	})
}

func TestTasksMeetPausesAndStallsAfterASleep(t *testing.T) {
	pair := func(atomic bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			a, b := 0, 0
			s.Go("writer", func() {
				time.Sleep(time.Minute)
				s.Yield()
				if a++; !atomic {
					s.Yield()
				}
				b++
			})
			s.Invariant("they agree", func() error { return sim.Diff(a, b) })
		}
	}
	simtest.Finds(t, sched.Invariant, pair(false))
	simtest.Passes(t, 300, pair(true))

	lease := func(length time.Duration) func(*sim.Sim) {
		return func(s *sim.Sim) {
			s.Go("holder", func() {
				time.Sleep(time.Minute)
				ends := time.Now().Add(length)
				s.Yield()
				require.True(s, time.Now().Before(ends))
			})
		}
	}
	simtest.Finds(t, sched.Assertion, lease(500*time.Millisecond))
	simtest.Passes(t, 300, lease(2*time.Second))
}

func TestRejectedDoesNotBlameACallForAnotherTasksWrite(t *testing.T) {
	errNo := errors.New("no")
	scenario := func(writes bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db, due := newCells(s), 0
			s.Command("ask", func(*sim.Step) { due++ })
			s.Worker("adder", func(context.Context) error {
				for ; due > 0; due-- {
					db.add("n", 1, true)
				}
				return nil
			})
			s.Command("invalid", func(c *sim.Step) {
				s.Yield()
				sim.Rejected(c, errNo, func() int { return db.get("n") }, func() error {
					if s.Yield(); writes {
						db.add("n", 1, true)
					}
					return errNo
				})
			})
		}
	}
	simtest.Finds(t, sched.Assertion, scenario(true))
	simtest.Passes(t, 2000, scenario(false))
}

func TestWorkersKeepRunningWhileAProgressCheckWaits(t *testing.T) {
	scenario := func(stages int, ticking bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			var due time.Time
			left := 0
			s.Worker("expirer", func(context.Context) error {
				if left > 0 && !time.Now().Before(due) {
					left, due = left-1, time.Now().Add(90*time.Second)
				}
				return nil
			})
			s.Command("hold", func(*sim.Step) { left, due = stages, time.Now().Add(90*time.Second) })
			s.Command("slow export", func(*sim.Step) { time.Sleep(6 * time.Minute); s.Yield() })
			for _, idler := range []string{"a", "b", "c", "d"} {
				s.Worker(idler, func(context.Context) error { return nil })
			}
			s.Loop("metrics", func(ctx context.Context) error {
				for ; ctx.Err() == nil && ticking; s.Yield() {
					time.Sleep(100 * time.Millisecond)
				}
				return nil
			})
			s.Eventually("holds expire", 5*time.Minute, func() error { return sim.Diff(0, left) })
		}
	}
	simtest.Finds(t, sched.Invariant, scenario(4, false))
	simtest.Passes(t, 100, scenario(3, false))
	simtest.Passes(t, 5, scenario(3, true))
}

func TestAnInvariantWatchesATimerAndWaitsForNoPause(t *testing.T) {
	scenario := func(locks bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			a, b, lock := 0, 0, make(chan struct{}, 1)
			time.AfterFunc(2*time.Second, func() {
				if s.Yield(); locks {
					lock <- struct{}{}
					defer func() { <-lock }()
				}
				a++
				s.Yield()
				b++
			})
			s.Invariant("they agree", func() error {
				lock <- struct{}{}
				defer func() { <-lock }()
				return sim.Diff(a, b)
			})
		}
	}
	simtest.Finds(t, sched.Invariant, scenario(false))
	require.NotContains(t, simtest.Passes(t, 300, scenario(true)).Text, "dropped")
}
