package engine_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/engine/full"
	"github.com/settlesim/settle/internal/engine/plain"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/rt"
	"github.com/settlesim/settle/internal/strategy"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

// forEachBackend runs a subtest on each backend that this binary has.
func forEachBackend(t *testing.T, test func(*testing.T, *engine.Engine)) {
	run := func(name string, newFactory func(*testing.T) engine.BackendFactory) {
		t.Run(name, func(t *testing.T) {
			e := engine.New(newFactory(t), nil)
			defer e.Close()
			test(t, e)
		})
	}
	if run("plain", plain.NewFactory); full.Available() {
		run("full", full.NewFactory)
	}
}

// A journal is the smallest fake: a durable list of words.
type journal struct{ words []string }

var opWrite = record.Op{On: "journal", Name: "write"}

func (j *journal) write(p *engine.Process, word string) {
	call := p.Call(opWrite)
	defer call.End()
	if call.ChooseFault("stutter", 0.1, false, 2) == 1 {
		j.words = append(j.words, word)
	}
	j.words = append(j.words, word)
	call.Eventf("write %d", len(j.words))
}

func (j *journal) String() string { return strings.Join(j.words, " ") }

// newWriters returns a program that has tasks of its own, goroutines of an errgroup and sleepers.
func newWriters(j *journal) func(*engine.Run) {
	return func(r *engine.Run) {
		for _, name := range []string{"a", "b", "c"} {
			r.Root().Go(name, func() {
				j.write(r.Root(), name+"1")
				time.Sleep(time.Second)
				j.write(r.Root(), name+"2")
				r.Yield()
				j.write(r.Root(), name+"3")
			})
		}
		var g errgroup.Group
		g.Go(func() error { j.write(r.Root(), "g"); return nil })
		_ = g.Wait()
		time.Sleep(time.Minute)
	}
}

var strategyNames = []string{"random", "sticky", "pct3", "pos", "hold"}

// newConfig returns the configuration of a search's run with that number, under the named strategy.
func newConfig(seed uint64, number int, name string) engine.Config {
	portfolio := strategy.Portfolio{Seed: seed, Strategy: name}
	source := portfolio.NewSource(number, strategy.ScenarioProfile{Known: true, PointCount: 15, DecisionCount: 15})
	schedule := source.Start()
	return engine.Config{Seed: seed, Strategy: schedule.Strategy, NeedsSites: schedule.NeedsSites, Chooser: source, MaxStall: time.Second}
}

func TestDefaultScheduleKeepsRunningOldestFirst(t *testing.T) {
	forEachBackend(t, func(t *testing.T, e *engine.Engine) {
		var j journal
		outcome := e.Run(engine.Config{Recording: engine.AllEvents}, func(r *engine.Run) {
			for _, name := range []string{"a", "b"} {
				r.Root().Go(name, func() { j.write(r.Root(), name); j.write(r.Root(), name) })
			}
			j.write(r.Root(), "main")
			r.Settle()
		})
		require.Nil(t, outcome.Failure)
		require.Empty(t, outcome.Deviations)
		require.Equal(t, "main a a b b", j.String())
	})
}

func TestSeedDecidesAndDeviationsReplay(t *testing.T) {
	forEachBackend(t, func(t *testing.T, e *engine.Engine) {
		for _, name := range strategyNames {
			journals := map[string]bool{}
			for seed := range uint64(100) {
				run := func(config engine.Config, recording engine.Recording) (string, record.Outcome) {
					var j journal
					config.Seed, config.Recording = seed, recording
					outcome := e.Run(config, newWriters(&j))
					require.Nil(t, outcome.Failure)
					return j.String(), outcome
				}
				expected, first := run(newConfig(seed, 2, name), engine.AllEvents)
				journals[expected] = true
				for i, config := range []engine.Config{newConfig(seed, 2, name), {Plan: first.Deviations}, {Plan: first.Deviations}} {
					actual, second := run(config, engine.AllEvents+engine.Recording(i/2))
					require.Equal(t, expected, actual, "%s, seed %d", name, seed)
					require.Equal(t, first.Digest, second.Digest)
					require.Equal(t, first.Deviations, second.Deviations)
					require.Empty(t, second.Unmatched)
				}
			}
			require.Greater(t, len(journals), 30, name)
		}
	})
}

func TestOneTaskRunsAtATime(t *testing.T) {
	forEachBackend(t, func(t *testing.T, e *engine.Engine) {
		var runningCount, overlapCount, switchCount int32
		for number := 2; number < 20; number++ {
			outcome := e.Run(newConfig(1, number, ""), func(r *engine.Run) {
				var last *engine.Task
				for range 5 {
					r.Root().Go("task", func() {
						for range 20 {
							// Gosched invites the Go scheduler to run any other goroutine that is runnable.
							rt.RunAtomically(func() {
								if atomic.AddInt32(&runningCount, 1) > 1 {
									atomic.AddInt32(&overlapCount, 1)
								}
								runtime.Gosched()
								atomic.AddInt32(&runningCount, -1)
							})
							r.RunAtomically("a section", func() {
								if self := r.CurrentTask(); self != last {
									last = self
									switchCount++
								}
							})
							r.Yield()
						}
					})
				}
			})
			require.Nil(t, outcome.Failure)
		}
		require.Zero(t, overlapCount)
		require.Greater(t, switchCount, int32(200), "the tasks must interleave")
	})
}

func TestSpinnerCannotStarveTheOthers(t *testing.T) {
	forEachBackend(t, func(t *testing.T, e *engine.Engine) {
		for _, name := range append([]string{"none"}, strategyNames...) {
			outcome := e.Run(engine.Config{Strategy: newConfig(1, 2, name).Strategy, Limits: record.Limits{Points: 100_000}}, func(r *engine.Run) {
				done := make(chan struct{})
				r.Root().Go("setter", func() { r.Yield(); close(done) })
				for {
					select {
					case <-done:
						return
					default:
						r.Yield()
					}
				}
			})
			require.Nil(t, outcome.Failure, name)
		}
	})
}

func TestNothingOfACrashedProcessReachesAFake(t *testing.T) {
	forEachBackend(t, func(t *testing.T, e *engine.Engine) {
		for seed := range uint64(50) {
			var j journal
			rolledBack := false
			outcome := e.Run(engine.Config{Strategy: newConfig(seed, 2, "random").Strategy}, func(r *engine.Run) {
				p := r.NewProcess("p")
				p.OnCrash(func() { rolledBack = true })
				late := func(word string) { j.write(p, word); j.write(r.Root(), word) }
				var never engine.Signal
				for name, wait := range map[string]func(){
					"paused":  func() { r.AddTrigger(record.Pause, record.Op{Name: "yield"}); r.Yield() },
					"asleep":  func() { time.Sleep(time.Second) },
					"context": func() { <-p.Context().Done() },
					"waiting": func() {
						call := p.Call(record.Op{On: "lock", Name: "wait"})
						defer call.End()
						_ = call.Wait(context.Background(), &never, time.Time{})
					},
				} {
					p.Go(name, func() {
						defer func() { j.words = append(j.words, "deferred "+name) }()
						wait()
						late(name)
					})
				}
				p.Do(func() { go func() { time.Sleep(time.Second); late("goroutine") }() })
				p.Go("early", func() { j.write(p, "before") })
				r.Settle()
				p.Go("unborn", func() { late("unborn") })
				p.Crash()
				time.Sleep(time.Minute)
				j.write(r.NewProcess("p"), "after")
			})
			require.Nil(t, outcome.Failure)
			require.True(t, rolledBack)
			require.Equal(t, "before after", j.String())
		}
	})
}

func TestStopLetsTasksFinish(t *testing.T) {
	forEachBackend(t, func(t *testing.T, e *engine.Engine) {
		var j journal
		outcome := e.Run(engine.Config{}, func(r *engine.Run) {
			p := r.NewProcess("p")
			r.AddTrigger(record.Pause, opWrite)
			p.Go("busy", func() { j.write(p, "finished") })
			p.Go("idle", func() { <-p.Context().Done(); j.write(p, "flushed") })
			r.Settle()
			j.write(r.Root(), "stop")
			p.Stop()
			r.Settle()
		})
		require.Nil(t, outcome.Failure)
		require.Equal(t, "stop finished flushed", j.String())
	})
}

func TestWaitEndsOnSignalDeadlineOrContext(t *testing.T) {
	forEachBackend(t, func(t *testing.T, e *engine.Engine) {
		var ended []string
		outcome := e.Run(engine.Config{}, func(r *engine.Run) {
			start := time.Now()
			var signal engine.Signal
			timeout, cancel := context.WithTimeout(context.Background(), 3*time.Second)
			defer cancel()
			wait := func(ctx context.Context, name string, s *engine.Signal, deadline time.Time) {
				r.Root().Go(name, func() {
					call := r.Root().Call(record.Op{On: "fake", Name: "wait"})
					defer call.End()
					err := call.Wait(ctx, s, deadline)
					ended = append(ended, fmt.Sprint(name, " ", time.Since(start), " ", err))
				})
			}
			wait(timeout, "context", nil, time.Time{})
			wait(timeout, "deadline", nil, start.Add(2*time.Second))
			wait(timeout, "signal", &signal, time.Time{})
			time.Sleep(time.Second)
			call := r.Root().Call(record.Op{On: "fake", Name: "wake"})
			signal.Wake()
			call.End()
			time.Sleep(time.Minute)
		})
		require.Nil(t, outcome.Failure)
		require.Equal(t, []string{"signal 1s <nil>", "deadline 2s <nil>", "context 3s context deadline exceeded"}, ended)
	})
}

func TestFakeOfAnEndedRunIsRefused(t *testing.T) {
	forEachBackend(t, func(t *testing.T, e *engine.Engine) {
		var stale *engine.Process
		e.Run(engine.Config{}, func(r *engine.Run) { stale = r.Root() })
		outcome := e.Run(engine.Config{}, func(*engine.Run) { new(journal).write(stale, "late") })
		require.Contains(t, outcome.Failure.Message, "after its run ended")
	})
}
