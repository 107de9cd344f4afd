package sim_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// startTicker calls onTick once in each period, until the run ends.
func startTicker(s *sim.Sim, period time.Duration, onTick func()) {
	ctx := s.Context()
	s.Go(fmt.Sprint("every ", period), func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				onTick()
			}
		}
	})
}

// Each scenario counts once, and a retry counts again unless it was cancelled.
func TestDrainFindsLateWrite(t *testing.T) {
	byTimer := func(_ *sim.Sim, delay time.Duration, f func()) { time.AfterFunc(delay, f) }
	byGoroutine := func(_ *sim.Sim, delay time.Duration, f func()) { go func() { time.Sleep(delay); f() }() }
	byStoppableTask := func(s *sim.Sim, delay time.Duration, f func()) {
		ctx := s.Context()
		s.Go("retry", func() {
			select {
			case <-ctx.Done():
			case <-time.After(delay):
				f()
			}
		})
	}
	byTwoTimers := func(_ *sim.Sim, delay time.Duration, f func()) {
		time.AfterFunc(delay/2, func() { time.AfterFunc(delay/2, f) })
	}
	byBackoff := func(_ *sim.Sim, delay time.Duration, f func()) {
		go func() {
			for backoff := time.Second; backoff < delay; backoff *= 2 {
				time.Sleep(backoff)
			}
			f()
		}()
	}
	for name, c := range map[string]struct {
		schedule     func(*sim.Sim, time.Duration, func())
		delay        time.Duration
		tickerPeriod time.Duration
		options      []sim.Option
	}{
		"timer":                    {schedule: byTimer, delay: 30 * time.Second},
		"goroutine":                {schedule: byGoroutine, delay: time.Second},
		"timer within sim.Rest":    {schedule: byTimer, delay: 59 * time.Minute, options: []sim.Option{sim.Rest(time.Hour)}},
		"timer beyond the horizon": {schedule: byTimer, delay: 70 * time.Hour, options: []sim.Option{sim.Rest(72 * time.Hour)}},
		"timer after a day":        {schedule: byTimer, delay: 24 * time.Hour},
		"task that waits to stop":  {schedule: byStoppableTask, delay: 2 * time.Hour},
		"chain of timers":          {schedule: byTwoTimers, delay: 10 * time.Hour},
		"exponential backoff":      {schedule: byBackoff, delay: time.Hour},
		"timer beside a ticker":    {schedule: byTimer, delay: 2 * time.Minute, tickerPeriod: 10 * time.Millisecond},
		"day beside a ticker":      {schedule: byTimer, delay: 24 * time.Hour, tickerPeriod: time.Second},
		"sim.Rest beside a ticker": {schedule: byTimer, delay: 30 * time.Minute, tickerPeriod: 100 * time.Millisecond, options: []sim.Option{sim.Rest(time.Hour)}},
	} {
		for _, hasSteps := range []bool{false, true} {
			newScenario := func(cancelled bool) func(*sim.Sim) {
				return func(s *sim.Sim) {
					expected, actual := int64(0), new(atomic.Int64)
					s.AtRest("counted once", func() error { return sim.Diff(expected, actual.Load()) })
					if c.tickerPeriod > 0 {
						startTicker(s, c.tickerPeriod, s.Yield)
					}
					count := func() {
						expected++
						actual.Add(1)
						c.schedule(s, c.delay, func() {
							if !cancelled {
								actual.Add(1)
							}
						})
					}
					if hasSteps {
						s.Command("count", func(*sim.Step) { count() })
					} else {
						count()
					}
				}
			}
			t.Run(fmt.Sprintf("%s, steps=%v", name, hasSteps), func(t *testing.T) {
				if c.tickerPeriod > 0 || c.delay > time.Minute && c.options == nil {
					simtest.FullOnly(t)
				}
				r := simtest.Finds(t, sched.Invariant, newScenario(false), append(c.options, sim.Runs(10))...)
				require.Contains(t, r.Failure.Name, "counted once")
				simtest.Finds(t, sched.Invariant, newScenario(false), append(c.options, sim.Replay(r.Failure.History))...)
				simtest.Passes(t, 20, newScenario(true), c.options...)
			})
		}
	}
}

func TestDrainWaitsForPeriodicTimerAfterLastWrite(t *testing.T) {
	simtest.FullOnly(t)
	newScenario := func(deduplicates bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db := newCells(s)
			time.AfterFunc(90*time.Minute, func() { db.add("late", 1, true) })
			startTicker(s, time.Hour, func() {
				if db.get("late") > 0 && db.get("sent") == 0 {
					db.add("sent", 1, true)
				} else if !deduplicates && db.get("sent") == 1 {
					db.add("sent", 1, true)
				}
			})
			s.AtRest("sent at most once", func() error { return sim.Diff(true, db.get("sent") <= 1) })
		}
	}
	simtest.Finds(t, sched.Invariant, newScenario(false), sim.Runs(1))
	simtest.Passes(t, 40, newScenario(true))
}

// Each job is correct unless it is disabled, and a poller runs beside it.
func TestDrainLetsSlowJobFinish(t *testing.T) {
	simtest.FullOnly(t)
	for name, start := range map[string]func(s *sim.Sim, finish func()){
		"daily job": func(s *sim.Sim, finish func()) { startTicker(s, 24*time.Hour, finish) },
		"rescue after an hour": func(s *sim.Sim, finish func()) {
			due := time.Now().Add(time.Hour)
			startTicker(s, 30*time.Second, func() {
				if time.Now().After(due) {
					finish()
				}
			})
		},
		"job that counts ticks": func(s *sim.Sim, finish func()) {
			tickCount := 0
			startTicker(s, 50*time.Millisecond, func() {
				if tickCount++; tickCount == 5000 {
					finish()
				}
			})
		},
	} {
		newScenario := func(enabled bool) func(*sim.Sim) {
			return func(s *sim.Sim) {
				finished := false
				startTicker(s, 50*time.Millisecond, func() {})
				start(s, func() { finished = enabled })
				s.Command("noop", func(*sim.Step) {})
				s.AtRest("finished", func() error { return sim.Diff(true, finished) })
			}
		}
		t.Run(name, func(t *testing.T) {
			simtest.Passes(t, 20, newScenario(true))
			r := simtest.Finds(t, sched.Invariant, newScenario(false))
			require.Regexp(t, `timer of 50ms at drain_test.go:\d+ .*sim.DrainLimit`, r.Failure.Message)
		})
	}
}

// A skip makes the renewal late, which no real execution of this program does.
func TestSkippedTicksDecideNoFailure(t *testing.T) {
	simtest.FullOnly(t)
	newScenario := func(period time.Duration) func(*sim.Sim) {
		return func(s *sim.Sim) {
			renewedAt := time.Now()
			startTicker(s, period, func() {
				require.LessOrEqual(s, time.Since(renewedAt), 3*time.Second, "the lease expired")
				renewedAt = time.Now()
			})
			time.AfterFunc(4*time.Hour, func() {})
			s.Command("noop", func(*sim.Step) {})
		}
	}
	simtest.Passes(t, 10, newScenario(time.Second), sim.Strategy("none"))
	simtest.Finds(t, sched.Assertion, newScenario(4*time.Second), sim.Strategy("none"))
}

// A drain that skips the ticks must still stop at each one-shot timer, or they would fire late and together.
func TestSkippedTicksDelayNoTimer(t *testing.T) {
	simtest.FullOnly(t)
	var delays []time.Duration // A late timer is only a provisional failure, so it is recorded outside the run.
	simtest.Passes(t, 5, func(s *sim.Sim) {
		startTicker(s, time.Second, func() {})
		due := time.Now().Add(7 * time.Hour)
		time.AfterFunc(time.Until(due), func() { delays = append(delays, time.Since(due)) })
		time.AfterFunc(9*time.Hour, func() {})
	}, sim.Stall(0))
	require.NotEmpty(t, delays)
	require.Zero(t, slices.Max(delays))
}

func TestHeartbeatDoesNotPreventRest(t *testing.T) {
	simtest.Passes(t, 5, func(s *sim.Sim) {
		db := newCells(s)
		startTicker(s, 5*time.Second, func() { db.add("beats", 1, true) })
		s.Drain()
		require.Less(s, db.get("beats"), 100)
	})
}

// No step advances time in this scenario, and its bug needs three commands.
func TestSleepingCommandDoesNotEndHistory(t *testing.T) {
	newScenario := func(capacity int) func(*sim.Sim) {
		return func(s *sim.Sim) {
			count := 0
			s.Command("add", func(*sim.Step) {
				time.Sleep(time.Second)
				s.Yield() // Under plain control, this orders the write after the checks.
				count = min(count+1, capacity)
			})
			s.Invariant("at most two", func() error { return sim.Diff(min(count, 2), count) })
		}
	}
	simtest.Finds(t, sched.Invariant, newScenario(3))
	simtest.Passes(t, 50, newScenario(2))
}

func TestTruncatedDrainIsCountedInSummary(t *testing.T) {
	newScenario := func(period time.Duration) func(*sim.Sim) {
		return func(s *sim.Sim) { startTicker(s, period, s.Yield) }
	}
	require.Contains(t, simtest.Passes(t, 1, newScenario(time.Millisecond)).Text, "truncated")
	require.NotContains(t, simtest.Passes(t, 1, newScenario(time.Second)).Text, "truncated")
}

func TestLongSleepBesideTickerIsNoDeadlock(t *testing.T) {
	simtest.FullOnly(t)
	newScenario := func(wait func()) func(*sim.Sim) {
		return func(s *sim.Sim) {
			startTicker(s, time.Second, s.Yield)
			wait()
		}
	}
	simtest.Passes(t, 3, newScenario(func() { time.Sleep(30 * 24 * time.Hour) }), sim.TickLimit(1000))
	simtest.Finds(t, sched.Deadlock, newScenario(func() { select {} }), sim.TickLimit(1000))
}

func TestPollingTaskLetsTimePass(t *testing.T) {
	newScenario := func(setsFlag bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			var mu sync.Mutex
			done := false
			isDone := func() bool { mu.Lock(); defer mu.Unlock(); return done }
			s.Go("poller", func() {
				for !isDone() {
					s.Yield()
				}
			})
			time.Sleep(time.Second)
			mu.Lock()
			defer mu.Unlock()
			done = setsFlag
		}
	}
	simtest.Passes(t, 10, newScenario(true), sim.PointLimit(20_000))
	simtest.Finds(t, sched.Limit, newScenario(false), sim.PointLimit(20_000))
}

func TestLongComputationTakesNoTime(t *testing.T) {
	simtest.Passes(t, 5, func(s *sim.Sim) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
		defer cancel()
		for range 50_000 {
			s.Yield()
		}
		require.NoError(s, ctx.Err())
	})
}

func TestStallBesideNanosecondTickerEnds(t *testing.T) {
	simtest.FullOnly(t)
	stallCount := 0
	simtest.Passes(t, 30, func(s *sim.Sim) {
		stop, began := make(chan struct{}), time.Now()
		defer close(stop)
		go func() {
			for ticks := time.Tick(time.Nanosecond); ; {
				select {
				case <-ticks:
				case <-stop:
					return
				}
			}
		}()
		s.Settle()
		if s.Yield(); time.Now().After(began) {
			stallCount++
		}
	})
	require.Positive(t, stallCount)
}

func TestAdvanceEndsWhenPauseDelaysCommand(t *testing.T) {
	simtest.FullOnly(t)
	newScenario := func(holdTime time.Duration) func(*sim.Sim) {
		return func(s *sim.Sim) {
			s.UseTime()
			var mu sync.Mutex
			s.Command("wait", func(c *sim.Step) {
				began := time.Now()
				time.AfterFunc(time.Second, func() {
					mu.Lock()
					defer mu.Unlock()
					time.Sleep(holdTime)
				})
				time.Sleep(2 * time.Second)
				mu.Lock()
				defer mu.Unlock()
				require.Equal(c, 2*time.Second, time.Since(began))
			})
		}
	}
	simtest.Passes(t, 1000, newScenario(0))
	simtest.Finds(t, sched.Assertion, newScenario(time.Minute))
}

func TestBacklogKeepsDrainGoing(t *testing.T) {
	newScenario := func(sendCount int) func(*sim.Sim) {
		return func(s *sim.Sim) {
			sent, due := 0, time.Now().Add(5*time.Hour)
			s.AddBacklog(func() sim.Backlog { return sim.Backlog{Name: "mail", Items: 1 - min(sent, 1)} })
			s.Worker("mailer", func(context.Context) error {
				if sent == 0 && time.Now().After(due) {
					sent = sendCount
				}
				return nil
			})
			s.AtRest("sent at most once", func() error {
				if sent > 1 {
					return errors.New("sent twice")
				}
				return nil
			})
		}
	}
	simtest.Finds(t, sched.Invariant, newScenario(2), sim.Runs(1))
	simtest.Passes(t, 20, newScenario(1))
}

func TestFastTickerDoesNotTruncateDrain(t *testing.T) {
	scenario := func(ticks int) func(*sim.Sim) {
		return func(s *sim.Sim) {
			ctx := s.Context()
			s.Go("ticker", func() {
				for n := 1; n <= ticks; n++ {
					time.Sleep(10 * time.Millisecond)
					s.Yield()
					require.NoError(s, ctx.Err(), "the run ended first")
					require.Less(s, n, 400, "too many")
				}
			})
		}
	}
	require.Contains(t, simtest.Finds(t, sched.Assertion, scenario(400)).Text, "too many")
	simtest.Passes(t, 40, scenario(399))
}

func TestALongTaskGetsToFinish(t *testing.T) {
	simtest.Passes(t, 2, func(s *sim.Sim) {
		done := false
		s.Go("slow", func() {
			for range 30_000 {
				time.Sleep(time.Millisecond)
				s.Yield()
			}
			done = true
		})
		s.AtRest("it is done", func() error { return sim.Diff(true, done) })
	})
}

func TestATaskMayAskForTheContextLate(t *testing.T) {
	simtest.Passes(t, 3, func(s *sim.Sim) {
		s.Go("late", func() {
			for range 3000 {
				time.Sleep(time.Millisecond)
				s.Yield()
			}
			ctx := s.Context()
			s.Yield()
			<-ctx.Done()
		})
		s.AtRest("nothing", func() error { return nil })
	})
}

// gRPC's transparent retry is such a loop: it holds its stream's lock until the connection's reader has run.
func TestPollingUnderLockResumesPausedTask(t *testing.T) {
	simtest.FullOnly(t)
	simtest.Passes(t, 200, func(s *sim.Sim) {
		var pendingCount atomic.Int32
		var hasPolled atomic.Bool
		s.Command("update", func(*sim.Step) {
			pendingCount.Add(1)
			pendingCount.Add(-1)
		}, sim.Overlap())
		s.Command("poll", func(*sim.Step) {
			var mutex sync.Mutex
			mutex.Lock()
			defer mutex.Unlock()
			for pendingCount.Load() > 0 {
				hasPolled.Store(true)
			}
		}, sim.Overlap())
		s.Sometimes("a poll meets a pending update", hasPolled.Load)
	}, sim.PointLimit(100_000))
}
