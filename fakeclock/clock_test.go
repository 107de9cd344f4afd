package fakeclock_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/fakeclock"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

func Example() {
	result := sim.Search(nil, func(s *sim.Sim) {
		clk := fakeclock.New(s)
		start := clk.Now()
		clk.AfterFunc(time.Minute, func() { fmt.Println("fired after", clk.Since(start)) })
		clk.Advance(30 * time.Second)
		clk.AdvanceToNext()
	}, sim.Runs(1))
	fmt.Println(result.Failure == nil)
	// Output:
	// fired after 1m0s
	// true
}

// Every kind of timer must be done exactly when package time's is.
func TestAgreesWithTimeAndContext(t *testing.T) {
	simtest.Passes(t, 300, func(s *sim.Sim) {
		clk := fakeclock.New(s)
		type watch struct {
			due  time.Time
			done func() bool
		}
		var watches []watch
		s.Command("set", func(c *sim.Step) {
			d := time.Duration(sim.Draw(c, "ms", rapid.IntRange(1, 5000))) * time.Millisecond
			timeout, cancel := clk.WithTimeout(context.Background(), d)
			c.Cleanup(cancel)
			deadline, cancel := clk.WithDeadline(context.Background(), clk.Now().Add(d))
			c.Cleanup(cancel)
			due := time.Now().Add(d)
			watches = append(watches,
				watch{due, func() bool { return errors.Is(timeout.Err(), context.DeadlineExceeded) }},
				watch{due, func() bool { return errors.Is(deadline.Err(), context.DeadlineExceeded) }})
			for _, fires := range []<-chan time.Time{clk.After(d), clk.Timer(d).C, clk.Tick(d)} {
				fired := false
				watches = append(watches, watch{due, func() bool {
					select {
					case <-fires:
						fired = true
					default:
					}
					return fired
				}})
			}
		})
		s.Compare("timers", func() error {
			for i, w := range watches {
				if w.done() == time.Now().Before(w.due) {
					return fmt.Errorf("watch %d is wrong %v after it was due", i, time.Since(w.due))
				}
			}
			return sim.Diff(time.Now(), clk.Now())
		})
	}, sim.DrainEachStep(), sim.Steps(12))
}

func TestAdvanceByHand(t *testing.T) {
	simtest.Passes(t, 50, func(s *sim.Sim) {
		clk := fakeclock.New(s)
		start := clk.Now()
		var woke []time.Duration
		s.Go("sleeper", func() {
			clk.Sleep(3 * time.Second)
			woke = append(woke, clk.Since(start))
			time.Sleep(4 * time.Second)
			s.Yield()
			woke = append(woke, clk.Since(start))
		})
		stopped := clk.AfterFunc(time.Second, func() { s.Errorf("a stopped timer fired") })
		require.True(s, stopped.Stop())
		clk.AdvanceTo(start.Add(2 * time.Second))
		require.Empty(s, woke)
		require.True(s, clk.AdvanceToNext())
		require.True(s, clk.AdvanceToNext())
		require.Equal(s, []time.Duration{3 * time.Second, 7 * time.Second}, woke)
		require.False(s, clk.AdvanceToNext())

		ticker, before := clk.Ticker(time.Minute), clk.Now()
		for n := range 3 {
			require.True(s, clk.AdvanceToNext())
			require.Equal(s, before.Add(time.Duration(n+1)*time.Minute), <-ticker.C)
		}
	})
}

func TestAdvancesLandAroundDeadlines(t *testing.T) {
	const lease = 7300 * time.Millisecond
	scenario := func(valid func(left time.Duration) bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			clk := fakeclock.New(s)
			end := clk.Now().Add(lease)
			ctx, cancel := clk.WithDeadline(context.Background(), end)
			s.Cleanup(cancel)
			s.Command("use", func(c *sim.Step) { require.Equal(c, ctx.Err() == nil, valid(clk.Until(end))) })
		}
	}
	for want, valid := range map[string]func(time.Duration) bool{
		"advance time 7.299s": func(left time.Duration) bool { return left > time.Millisecond },
		"advance time 7.3s":   func(left time.Duration) bool { return left >= 0 },
		"advance time 7.301s": func(left time.Duration) bool { return left > 0 || left == -time.Millisecond },
	} {
		r := simtest.Finds(t, sched.Assertion, scenario(valid))
		require.Equal(t, []string{want, "use"}, r.Failure.Story, r.Text)
	}
	simtest.Passes(t, 500, scenario(func(left time.Duration) bool { return left > 0 }))
}

func TestTimersOfOneInstantRunInSeededOrders(t *testing.T) {
	orders := map[string]bool{}
	scenario := func(s *sim.Sim) {
		clk, order := fakeclock.New(s), ""
		for _, name := range []string{"a", "b", "c"} {
			clk.AfterFunc(time.Second, func() { order += name; simtest.GetRun(s).Mark(name) })
		}
		clk.Advance(time.Second)
		orders[order] = true
	}
	require.Equal(t, simtest.Passes(t, 300, scenario).Digest, simtest.Passes(t, 300, scenario).Digest)
	require.Len(t, orders, 6)
}

func TestCrashCancelsTimers(t *testing.T) {
	simtest.Passes(t, 20, func(s *sim.Sim) {
		clk, fired := fakeclock.New(s), 0
		s.Process("p", func(p *sim.Process) {
			clk.For(p).AfterFunc(time.Second, func() { fired++ })
			p.Go("sleeper", func() { clk.For(p).Sleep(time.Second); fired += 10 })
		})
		s.Crash("p")
		s.Restart("p")
		clk.Advance(time.Minute)
		require.Equal(s, 11, fired, "only the second life's")
	})
}

func TestSkew(t *testing.T) {
	// A holder trusts its lease up to a margin before the end; a taker waits for the end.
	lease := func(margin time.Duration, options ...fakeclock.Option) func(*sim.Sim) {
		return func(s *sim.Sim) {
			clk := fakeclock.New(s, options...)
			end := clk.Now().Add(time.Minute)
			var holder, taker *fakeclock.Clock
			s.Process("holder", func(p *sim.Process) { holder = clk.For(p) })
			s.Process("taker", func(p *sim.Process) { taker = clk.For(p) })
			s.Command("look", func(c *sim.Step) {
				require.False(c, holder.Until(end) > margin && taker.Until(end) <= 0, "both have the lease")
			})
		}
	}
	simtest.Passes(t, 500, lease(0))
	r := simtest.Finds(t, sched.Assertion, lease(0, fakeclock.Skew(time.Second)))
	require.Equal(t, 1, r.Failure.Faults)
	require.Contains(t, r.Text, "is off by")
	simtest.Passes(t, 500, lease(2*time.Second, fakeclock.Skew(time.Second)))
}

func TestJumpsMoveTheWallClockOnly(t *testing.T) {
	monotonic := func(options ...fakeclock.Option) func(*sim.Sim) {
		return func(s *sim.Sim) {
			clk := fakeclock.New(s, options...)
			last := clk.Now()
			s.Command("stamp", func(c *sim.Step) {
				require.False(c, clk.Now().Before(last))
				last = clk.Now()
			})
		}
	}
	simtest.Passes(t, 200, monotonic())
	r := simtest.Finds(t, sched.Assertion, monotonic(fakeclock.Jumps(time.Hour)))
	require.Equal(t, []string{"jump clock(process=test, by=-1m0s)", "stamp"}, r.Failure.Story)
	r = simtest.Finds(t, sched.Misuse, func(s *sim.Sim) { fakeclock.New(s).Jump("nobody", time.Hour) })
	require.Contains(t, r.Text, `there is no process "nobody"`)

	simtest.Passes(t, 5, func(s *sim.Sim) {
		clk := fakeclock.New(s)
		var own *fakeclock.Clock
		s.Process("p", func(p *sim.Process) { own = clk.For(p) })
		timer := own.Timer(time.Minute)
		clk.Jump("p", time.Hour)
		require.Equal(s, time.Hour, own.Now().Sub(clk.Now()))
		require.True(s, timer.Stop())
		ctx, cancel := own.WithDeadline(context.Background(), own.Now().Add(time.Second))
		defer cancel()
		after := own.After(time.Second)
		clk.Advance(time.Second)
		require.Error(s, ctx.Err())
		require.Equal(s, own.Now(), <-after)
	})
}

func TestNoJumpWhileAPauseHoldsUpACommand(t *testing.T) {
	r := simtest.Passes(t, 200, func(s *sim.Sim) {
		clock := fakeclock.New(s, fakeclock.Jumps(time.Hour))
		s.Command("read twice", func(c *sim.Step) {
			before := clock.Now()
			s.Yield()
			require.Equal(c, before, clock.Now())
		})
	})
	require.Positive(t, r.Counts["jump clock"])
	require.Positive(t, r.Counts["resume"])
}
