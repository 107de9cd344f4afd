package sim_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func TestWeightsAndPreconditions(t *testing.T) {
	r := simtest.Passes(t, 1000, func(s *sim.Sim) {
		open := false
		s.Command("light", func(*sim.Step) {})
		s.Command("heavy", func(*sim.Step) {}, sim.Weight(9))
		s.Command("open", func(*sim.Step) { open = true })
		s.Command("close", func(c *sim.Step) { require.True(c, open); open = false }, sim.When(func() bool { return open }))
		s.Command("never", func(c *sim.Step) { c.Fatalf("taken") }, sim.When(func() bool { return false }))
	})
	require.Greater(t, r.Counts["heavy"], 3*r.Counts["light"])
	require.Positive(t, r.Counts["close"])
	require.Contains(t, r.Text, "NEVER HAPPENED: never")
}

func TestHistoriesStartShortAndGrow(t *testing.T) {
	var lengths []int
	simtest.Passes(t, 500, func(s *sim.Sim) {
		lengths = append(lengths, 0)
		s.Command("step", func(*sim.Step) { lengths[len(lengths)-1]++ })
	}, sim.Steps(100))
	require.Less(t, lengths[0], 10)
	require.Equal(t, 100, slices.Max(lengths))
}

// Some runs must leave "reset" out altogether, or the count would never get so high.
func TestSwarmTurnsCommandsOff(t *testing.T) {
	r := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
		n := 0
		s.Command("count", func(c *sim.Step) { n++; require.Less(c, n, 35) })
		s.Command("reset", func(*sim.Step) { n = 0 })
	})
	require.Len(t, r.Failure.Steps, 35)
}

func TestCommandsOverlapOnlyOnDifferentKeys(t *testing.T) {
	scenario := func(options ...sim.CommandOption) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db, model, inFlight, overlapped := newCells(s), map[string]int{}, 0, false
			s.Command("add", func(c *sim.Step) {
				key := sim.Draw(c, "key", rapid.SampledFrom([]string{"a", "b"}))
				inFlight++
				overlapped = overlapped || inFlight > 1
				db.add(key, 1, false)
				inFlight--
				model[key]++
			}, options...)
			s.Compare("cells", func() error { return sim.Diff(model, db.values) })
			s.Sometimes("two in flight", func() bool { return overlapped })
		}
	}
	simtest.Finds(t, "vacuous", scenario(), sim.Runs(500))
	simtest.Passes(t, 500, scenario(sim.Key("key")))
	r := simtest.Finds(t, sched.Invariant, scenario(sim.Overlap()))
	require.Equal(t, []string{"add(key=a)", "add(key=a)"}, r.Failure.Story)
	require.Equal(t, 1, r.Failure.Switches)
	require.Contains(t, simtest.Finds(t, sched.Misuse, scenario(sim.Key("id"))).Text, `has the keys ["id"]`)
}

func TestInvariantSeesPausedCommandsAndCompareDoesNot(t *testing.T) {
	scenario := func(declare func(*sim.Sim, string, func() error)) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db := newCells(s)
			s.Command("transfer", func(*sim.Step) { db.add("from", -1, true); db.add("to", 1, true) })
			declare(s, "conserved", func() error { return sim.Diff(0, db.get("from")+db.get("to")) })
		}
	}
	simtest.Passes(t, 500, scenario((*sim.Sim).Compare))
	r := simtest.Finds(t, sched.Invariant, scenario((*sim.Sim).Invariant))
	require.Equal(t, []string{"transfer"}, r.Failure.Steps)
	require.Contains(t, r.Text, "PAUSED before cells: set")
}

func TestTimeStandsStillUnderAPausedCommand(t *testing.T) {
	r := simtest.Passes(t, 500, func(s *sim.Sim) {
		s.UseTime()
		s.Command("stamp", func(c *sim.Step) {
			before := time.Now()
			s.Yield()
			require.Equal(c, before, time.Now())
		})
	})
	require.Positive(t, r.Counts["advance time"])
	require.Positive(t, r.Counts["resume"])
}

// mover moves jobs from "todo" to "done". The faulty one can lose a job in a crash.
func mover(faulty bool, declare func(*sim.Process, func(context.Context) error), options ...sim.ProcessOption) func(*sim.Sim) {
	return func(s *sim.Sim) {
		db, added := newCells(s), 0
		s.Process("mover", func(p *sim.Process) {
			db := db.For(p)
			declare(p, func(ctx context.Context) error {
				for db.get("taken") < db.get("added") {
					next := db.get("taken") + 1
					if faulty {
						db.set("taken", next)
						if ctx.Err() != nil {
							return ctx.Err()
						}
					}
					db.set(fmt.Sprint("done ", next), 1)
					db.set("taken", next)
				}
				return nil
			})
		}, options...)
		s.Command("add", func(*sim.Step) { added++; db.set("added", added) })
		s.AtRest("all done", func() error {
			for n := 1; n <= added; n++ {
				if db.get(fmt.Sprint("done ", n)) == 0 {
					return fmt.Errorf("job %d was lost", n)
				}
			}
			return nil
		})
	}
}

func onePass(p *sim.Process, pass func(context.Context) error) { p.Worker("mover", pass) }

func onTicker(period time.Duration) func(*sim.Process, func(context.Context) error) {
	return func(p *sim.Process, pass func(context.Context) error) {
		p.Loop("mover", func(ctx context.Context) error {
			ticker := time.NewTicker(period)
			defer ticker.Stop()
			for ctx.Err() == nil {
				select {
				case <-ticker.C:
					_ = pass(ctx)
				case <-ctx.Done():
				}
			}
			return ctx.Err()
		})
	}
}

func TestCrashAndStopAtAnyPoint(t *testing.T) {
	for _, test := range []struct {
		name    string
		declare func(*sim.Process, func(context.Context) error)
		option  sim.ProcessOption
		want    string
	}{
		{"pass, crash", onePass, sim.MayCrash(), "add; crash mover; run worker mover"},
		{"pass, stop", onePass, sim.MayStop(), "add; run worker mover; stop mover"},
		{"loop, crash", onTicker(time.Second), sim.MayCrash(), "add; advance time.*; crash mover"},
		{"loop, stop", onTicker(time.Second), sim.MayStop(), "add; advance time.*; stop mover"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if testing.Short() && strings.HasPrefix(test.name, "loop") {
				t.Skip("a ticker makes its shrinking slow")
			}
			for seed := range uint64(simtest.Soak(3, 10)) {
				r := simtest.Finds(t, sched.Invariant, mover(true, test.declare, test.option), sim.Seed(seed))
				steps := slices.Sorted(slices.Values(r.Failure.Steps))
				require.Regexp(t, "^"+test.want+"$", strings.Join(steps, "; "), r.Text)
				require.Len(t, steps, 3, r.Text)
				require.Equal(t, 1, r.Failure.Switches, r.Text)
			}
			simtest.Passes(t, 300, mover(false, test.declare, test.option))
			simtest.Passes(t, 300, mover(true, test.declare))
		})
	}
}

func TestDrainWaitsForSlowAndHiddenWork(t *testing.T) {
	t.Run("a ticker slower than the span of rest", func(t *testing.T) {
		simtest.Passes(t, 100, mover(false, onTicker(10*time.Minute)))
	})
	t.Run("work in a slice, one item a pass", func(t *testing.T) {
		simtest.Passes(t, 20, func(s *sim.Sim) {
			todo := 0
			s.Command("add", func(*sim.Step) { todo += 50 })
			s.Worker("w", func(context.Context) error { todo = max(todo-1, 0); return nil })
			s.AtRest("empty", func() error { return sim.Diff(0, todo) })
		})
	})
	t.Run("a backoff", func(t *testing.T) {
		simtest.Passes(t, 100, func(s *sim.Sim) {
			var due time.Time
			s.Command("fail", func(*sim.Step) { due = time.Now().Add(20 * time.Minute) })
			s.Worker("retry", func(context.Context) error {
				if time.Now().After(due) {
					due = time.Time{}
				}
				return nil
			})
			s.AtRest("retried", func() error { return sim.Diff(true, due.IsZero()) })
		})
	})
	t.Run("passes that take time", func(t *testing.T) {
		simtest.Passes(t, 20, func(s *sim.Sim) {
			for _, poll := range []time.Duration{time.Millisecond, 7 * time.Second, 20 * time.Second} {
				s.Worker(poll.String(), func(context.Context) error { time.Sleep(poll); return nil })
			}
		})
	})
	t.Run("a heartbeat does not prevent rest", func(t *testing.T) {
		simtest.Passes(t, 5, func(s *sim.Sim) {
			db := newCells(s)
			onTicker(time.Second)(s.Root(), func(context.Context) error { db.add("beats", 1, true); return nil })
		})
	})
	t.Run("tasks that sleep long", func(t *testing.T) {
		simtest.Finds(t, sched.Invariant, func(s *sim.Sim) {
			db := newCells(s)
			s.Go("late", func() { time.Sleep(30 * time.Hour); db.set("n", 1) })
			s.AtRest("untouched", func() error { return sim.Diff(0, db.get("n")) })
		})
	})
}

func TestDrainEachStepChecksEachCommandsEffects(t *testing.T) {
	scenario := func(s *sim.Sim) {
		db, wanted := newCells(s), 0
		s.Command("ask", func(c *sim.Step) {
			require.Equal(c, wanted, db.get("copy"), "the last command's effect is not there yet")
			wanted++
			db.set("original", wanted)
		})
		s.Worker("copier", func(context.Context) error {
			if n := db.get("original"); n != db.get("copy") {
				db.set("copy", n)
			}
			return nil
		})
	}
	simtest.Passes(t, 200, scenario, sim.DrainEachStep())
	simtest.Finds(t, sched.Assertion, scenario)
}

func TestStepsByHand(t *testing.T) {
	r := simtest.Passes(t, 50, func(s *sim.Sim) {
		db, boots, closed := newCells(s), 0, 0
		s.Process("p", func(p *sim.Process) {
			boots++
			p.Worker("adder", func(context.Context) error {
				if db := db.For(p); db.get("n") < 3 {
					db.add("n", 1, false)
				}
				return nil
			})
			p.OnStop(func() { closed++ })
		})
		start := time.Now()
		s.RunWorker("adder")
		require.Equal(s, 1, db.get("n"))

		s.PauseAt("cells", "set")
		s.RunWorker("adder")
		s.Advance(30 * time.Second)
		require.Equal(s, 1, db.get("n"))
		s.Resume()
		require.Equal(s, 2, db.get("n"))

		s.PauseAt("cells", "set")
		s.RunWorker("adder")
		s.Crash("p")
		s.Restart("p")
		s.Inject("cells", "request lost")
		s.RunWorker("adder")
		s.Stop("p")
		require.Equal(s, []int{2, 2, 1}, []int{db.get("n"), boots, closed})
		require.Equal(s, 30*time.Second, time.Since(start))
	})
	require.Equal(t, 50, r.Runs)
}

func TestCommandMayTakeStepsByHand(t *testing.T) {
	simtest.Passes(t, 100, func(s *sim.Sim) {
		passes := 0
		s.Worker("w", func(context.Context) error { passes++; return nil })
		s.Command("flush", func(c *sim.Step) {
			before, then := passes, time.Now()
			s.Advance(time.Second)
			require.Equal(c, time.Second, time.Since(then))
			s.Drain()
			require.Greater(c, passes, before)
		})
	})
}

func TestUnknownOutcomes(t *testing.T) {
	scenario := func(retries bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db := newCells(s)
			db.lossy = true
			var api cells
			s.Process("api", func(p *sim.Process) { api = db.For(p) }, sim.MayCrash())
			var model sim.Possible[int]
			next := func(n int) int { return n + 1 }
			s.Command("add", func(c *sim.Step) {
				c.OnCrash(func() { model.Maybe(next) })
				known := api.add("n", 1, true)
				if !known && retries {
					known = api.add("n", 1, true)
				}
				s.Yield()
				if known {
					require.NoError(c, model.Apply(func(n int) (int, bool) { return n + 1, true }))
				} else {
					model.Maybe(next)
				}
			}, sim.In("api"))
			s.Compare("count", func() error { return model.Observe(api.get("n")) })
		}
	}
	r := simtest.Passes(t, 1000, scenario(false))
	require.Positive(t, r.Counts["crash api"])
	require.Positive(t, r.Counts["cells: reply lost"])
	r = simtest.Finds(t, sched.Invariant, scenario(true))
	require.Equal(t, []string{"add"}, r.Failure.Steps)
	require.Contains(t, r.Text, "FAULT reply lost")
}

func TestCommandThroughACrashedProcessIsMisuse(t *testing.T) {
	r := simtest.Finds(t, sched.Misuse, func(s *sim.Sim) {
		var api cells
		s.Process("api", func(p *sim.Process) { api = newCells(s).For(p) }, sim.MayCrash())
		s.Command("get", func(*sim.Step) { api.get("n") })
	})
	require.Contains(t, r.Text, "sim.In")
}

func TestStallsFireTimersUnderARunnableTask(t *testing.T) {
	lease := func(length time.Duration) func(*sim.Sim) {
		return func(s *sim.Sim) {
			ctx, cancel := context.WithTimeout(context.Background(), length)
			defer cancel()
			var wg sync.WaitGroup
			wg.Add(1)
			s.Go("holder", func() {
				defer wg.Done()
				if ctx.Err() == nil {
					s.Yield()
					require.NoError(s, ctx.Err())
				}
			})
			wg.Wait()
		}
	}
	require.Contains(t, simtest.Finds(t, sched.Assertion, lease(900*time.Millisecond)).Text, "STALLED for")
	simtest.Passes(t, 1000, lease(1100*time.Millisecond))
	simtest.Passes(t, 300, lease(time.Millisecond), sim.Stall(0))
}

func TestStallBoundsThePausesOfATestWithSteps(t *testing.T) {
	scenario := func(s *sim.Sim) {
		s.UseTime()
		s.Worker("holder", func(context.Context) error {
			leased := time.Now()
			s.Yield()
			s.Yield()
			require.LessOrEqual(s, time.Since(leased), 10*time.Second)
			return nil
		})
	}
	simtest.Finds(t, sched.Assertion, scenario)
	simtest.Finds(t, sched.Assertion, scenario, sim.Stall(11*time.Second))
	simtest.Passes(t, 1000, scenario, sim.Stall(10*time.Second))
}

func TestSpinningOnAStalledTaskIsNoLimit(t *testing.T) {
	simtest.Passes(t, 100, func(s *sim.Sim) {
		db := newCells(s)
		s.Go("setter", func() { db.set("done", 1) })
		for db.get("done") == 0 {
			continue
		}
	}, sim.PointLimit(50_000))
}

func TestGoroutineThatOnlySleepsIsNoLeak(t *testing.T) {
	simtest.Passes(t, 50, func(*sim.Sim) { go time.Sleep(time.Hour) })
	simtest.Passes(t, 50, func(s *sim.Sim) { time.AfterFunc(49*time.Hour, func() { s.Errorf("fired beyond the horizon") }) })
}

func TestEventually(t *testing.T) {
	scenario := func(period time.Duration) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db := newCells(s)
			onTicker(period)(s.Root(), func(context.Context) error {
				if db.get("dirty") == 1 {
					db.set("dirty", 0)
				}
				return nil
			})
			s.Command("soil", func(*sim.Step) { db.set("dirty", 1) })
			s.Eventually("clean", 10*time.Second, func() error {
				if db.get("dirty") == 1 {
					return errors.New("still dirty")
				}
				return nil
			})
		}
	}
	simtest.Passes(t, 200, scenario(10*time.Second))
	r := simtest.Finds(t, sched.Invariant, scenario(11*time.Second))
	require.Equal(t, []string{"soil"}, r.Failure.Steps)
	require.Contains(t, r.Text, "not within 10s of the faults stopping: still dirty")
}

func TestTheFaultsOfAHandWrittenScenarioAreCounted(t *testing.T) {
	r := simtest.Passes(t, 200, func(s *sim.Sim) {
		db := newCells(s)
		db.lossy = true
		db.set("k", 1)
		s.Advance(time.Second)
	})
	require.Positive(t, r.Counts["cells: reply lost"], r.Text)
}
