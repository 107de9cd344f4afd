package sim_test

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// tick runs a ticker until the run ends.
func tick(s *sim.Sim, each func()) {
	ctx := s.Context()
	s.Go("ticker", func() {
		ticker := time.NewTicker(100 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				each()
			case <-ctx.Done():
				return
			}
		}
	})
}

func TestNoTaskKillsOrHangsTheBinary(t *testing.T) {
	for _, test := range []struct {
		name     string
		kind     sched.Kind
		says     []string
		scenario func(*sim.Sim)
	}{
		{"panic", sched.Panic, []string{"panic in worker (failure_test.go:", "boom"}, func(s *sim.Sim) {
			s.Go("worker", func() { panic("boom") })
		}},
		{"Fatalf in a task", sched.Assertion, []string{"assertion in worker (failure_test.go:", "no 7"}, func(s *sim.Sim) {
			s.Go("worker", func() { s.Fatalf("no %d", 7) })
		}},
		{"Fatalf on a plain goroutine", sched.Assertion, []string{"stray"}, func(s *sim.Sim) {
			var wg sync.WaitGroup
			wg.Go(func() { s.Fatalf("stray") })
			wg.Wait()
		}},
		{"Errorf goes on", sched.Assertion, []string{"one\ntwo"}, func(s *sim.Sim) {
			s.Errorf("one")
			s.Errorf("two")
		}},
		{"testify", sched.Assertion, []string{"(failure_test.go:", "Not equal"}, func(s *sim.Sim) {
			s.Command("check", func(c *sim.Step) {
				assert.NotNil(s, c)
				require.Equal(c, 1, 2)
			})
		}},
		{"deadlock", sched.Deadlock, []string{"main", "chan receive", "other", "chan send", "failure_test.go:"}, func(s *sim.Sim) {
			s.Go("other", func() { make(chan int) <- 1 })
			<-make(chan int)
		}},
		{"deadlock behind a ticker", sched.Deadlock, []string{"main", "chan receive"}, func(s *sim.Sim) {
			tick(s, s.Yield)
			<-make(chan int)
		}},
		{"deadlock behind a silent ticker", sched.Deadlock, []string{"main", "chan receive"}, func(s *sim.Sim) {
			tick(s, func() {})
			<-make(chan int)
		}},
		{"command that never returns", sched.Deadlock, []string{"wait", "chan receive"}, func(s *sim.Sim) {
			tick(s, s.Yield)
			s.Command("wait", func(*sim.Step) { <-make(chan int) })
		}},
		{"command that sleeps indefinitely", sched.Limit, []string{"DrainLimit=10000", "sleep"}, func(s *sim.Sim) {
			s.Command("wait", func(*sim.Step) {
				for {
					time.Sleep(time.Second)
					s.Yield()
				}
			})
		}},
		{"advance past the end of time", sched.Misuse, []string{"the year 2200"}, func(s *sim.Sim) { s.Advance(math.MaxInt64) }},
		{"leaked task", sched.Leak, []string{"leaker", "chan receive", "failure_test.go:"}, func(s *sim.Sim) {
			s.Go("leaker", func() { <-make(chan int) })
		}},
		{"leaked goroutine", sched.Leak, []string{"chan receive", "failure_test.go:"}, func(*sim.Sim) {
			go func() { <-make(chan int) }()
		}},
		{"loop that ignores its context", sched.Leak, []string{"poller", "sleep"}, func(s *sim.Sim) {
			s.Loop("poller", func(context.Context) error {
				for {
					time.Sleep(time.Second)
					s.Yield()
				}
			})
		}},
		{"drain that never ends", sched.Limit, []string{"does not come to rest"}, func(s *sim.Sim) {
			s.Worker("churn", func(context.Context) error {
				call := s.Root().Sched().Call(sched.Op{On: "db", Name: "write"})
				defer call.End()
				call.Changed()
				return nil
			})
		}},
		{"spinning on Yield", sched.Limit, []string{"spinning"}, func(s *sim.Sim) {
			for {
				s.Yield()
			}
		}},
		{"mutex that is never unlocked", sched.Deadlock, []string{"second", "sync.Mutex.Lock", "failure_test.go:"}, func(s *sim.Sim) {
			var mu sync.Mutex
			mu.Lock()
			s.Go("second", func() { mu.Lock(); defer mu.Unlock() })
			<-make(chan int)
		}},
		{"lock order", sched.Deadlock, []string{"ab", "ba", "sync.Mutex.Lock", "1 switch"}, func(s *sim.Sim) {
			var a, b sync.Mutex
			both := func(first, second *sync.Mutex) func() {
				return func() {
					first.Lock()
					defer first.Unlock()
					s.Yield()
					second.Lock()
					defer second.Unlock()
				}
			}
			s.Go("ab", both(&a, &b))
			s.Go("ba", both(&b, &a))
		}},
		{"teardown does not replace the failure", sched.Assertion, []string{"first"}, func(s *sim.Sim) {
			s.Cleanup(func() { panic("second") })
			s.Go("leaker", func() { <-make(chan int) })
			s.Settle()
			s.Fatalf("first")
		}},
		{"failure in a cleanup", sched.Assertion, []string{"late"}, func(s *sim.Sim) {
			s.Cleanup(func() { s.Fatalf("late") })
		}},
		{"check that blocks", sched.Misuse, []string{"a check blocked"}, func(s *sim.Sim) {
			s.Invariant("slow", func() error { time.Sleep(time.Second); return nil })
		}},
		{"check that takes a step", sched.Misuse, []string{"a check must not take steps"}, func(s *sim.Sim) {
			s.Invariant("busy", func() error { s.Advance(time.Second); return nil })
		}},
		{"command declared twice", sched.Misuse, []string{`"a" is declared twice`}, func(s *sim.Sim) {
			s.Command("a", func(*sim.Step) {})
			s.Command("a", func(*sim.Step) {})
		}},
		{"process named as the root", sched.Misuse, []string{"the name of the root process"}, func(s *sim.Sim) {
			s.Process("test", func(*sim.Process) {})
		}},
		{"nil precondition", sched.Misuse, []string{"nil precondition"}, func(s *sim.Sim) {
			s.Command("a", func(*sim.Step) {}, sim.When(nil))
		}},
		{"loop given to Worker", sched.Deadlock, []string{"declare it with Loop"}, func(s *sim.Sim) {
			s.Worker("relay", func(ctx context.Context) error { <-ctx.Done(); return nil })
		}},
		{"fake that is not bound to its process", sched.Deadlock, []string{"p used cells without For(p)"}, func(s *sim.Sim) {
			db := newCells(s)
			s.Process("p", func(*sim.Process) { db.get("k") })
			s.Crash("p")
			select {}
		}},
		{"unknown worker", sched.Misuse, []string{`no step "run worker relay"`}, func(s *sim.Sim) { s.RunWorker("relay") }},
		{"pause that nothing reaches", sched.Misuse, []string{`"db: comit"`}, func(s *sim.Sim) { s.PauseAt("db", "comit") }},
		{"bad weight", sched.Misuse, []string{"must be positive"}, func(s *sim.Sim) {
			s.Command("a", func(*sim.Step) {}, sim.Weight(-1))
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			if sched.Control() == sched.Plain && slices.Contains(test.says, "sync.Mutex.Lock") {
				test.kind, test.says = sched.Unsupported, []string{"contended mutex", "sync.Mutex.Lock", "full control"}
			}
			r := simtest.Finds(t, test.kind, test.scenario, sim.PointLimit(200_000), sim.TickLimit(20_000), sim.Patience(2*time.Second))
			for _, text := range append(test.says, "seed 1") {
				require.Contains(t, r.Text, text)
			}
			t.Log("\n" + r.Text)
		})
	}
}

func TestRealIOIsNamed(t *testing.T) {
	r := simtest.Finds(t, sched.Stuck, func(s *sim.Sim) {
		reader, writer, err := os.Pipe()
		require.NoError(s, err)
		s.Cleanup(func() { _ = errors.Join(writer.Close(), reader.Close()) })
		s.Go("reader", func() { _, _ = reader.Read(make([]byte, 1)) })
		s.Settle()
	}, sim.Patience(300*time.Millisecond))
	require.Regexp(t, `reader +IO wait +failure_test.go:`, r.Text)
}

func TestBusyLoopIsNamed(t *testing.T) {
	simtest.PlainOnly(t)
	var over atomic.Bool
	defer over.Store(true)
	r := simtest.Finds(t, sched.Limit, func(s *sim.Sim) {
		s.Go("spinner", func() {
			for !over.Load() {
				continue
			}
		})
	}, sim.Patience(300*time.Millisecond))
	require.Contains(t, r.Text, "busy loop")
	require.Regexp(t, `spinner +runn`, r.Text)
}

func TestSynctestWaitIsExplained(t *testing.T) {
	simtest.PlainOnly(t)
	r := simtest.Finds(t, sched.Misuse, func(*sim.Sim) { synctest.Wait() })
	require.Contains(t, r.Text, "call Settle")
}

var packageMutex sync.Mutex

func TestMutexHeldAcrossPointPassesOrIsUnsupported(t *testing.T) {
	add := func(s *sim.Sim, mu *sync.Mutex, n *int) {
		mu.Lock()
		old := *n
		s.Yield()
		*n = old + 1
		mu.Unlock()
	}
	total := func(s *sim.Sim, mu *sync.Mutex, n *int, want func() int) {
		s.AtRest("total", func() error {
			mu.Lock()
			defer mu.Unlock()
			return sim.Diff(want(), *n)
		})
	}
	for name, scenario := range map[string]func(*sim.Sim){
		"tasks": func(s *sim.Sim) {
			mu, n := new(sync.Mutex), 0
			for range 3 {
				s.Go("adder", func() { add(s, mu, &n) })
			}
			total(s, mu, &n, func() int { return 3 })
		},
		"package-level": func(s *sim.Sim) {
			n := 0
			for range 3 {
				s.Go("adder", func() { add(s, &packageMutex, &n) })
			}
			total(s, &packageMutex, &n, func() int { return 3 })
		},
		"errgroup": func(s *sim.Sim) {
			mu, n := new(sync.Mutex), 0
			var g errgroup.Group
			for range 3 {
				g.Go(func() error { add(s, mu, &n); return nil })
			}
			require.NoError(s, g.Wait())
			total(s, mu, &n, func() int { return 3 })
		},
		"paused worker and a precondition": func(s *sim.Sim) {
			mu, n, passes := new(sync.Mutex), 0, 0
			s.Worker("adder", func(context.Context) error { passes++; add(s, mu, &n); return nil })
			s.Command("nothing", func(*sim.Step) {}, sim.When(func() bool {
				mu.Lock()
				defer mu.Unlock()
				return n > 0
			}))
			total(s, mu, &n, func() int { return passes })
		},
		"crash": func(s *sim.Sim) {
			s.Process("p", func(p *sim.Process) {
				mu, n := new(sync.Mutex), 0
				p.Worker("w", func(context.Context) error { add(s, mu, &n); return nil })
				p.Go("closer", func() { <-p.Context().Done(); add(s, mu, &n) })
			}, sim.MayCrash())
		},
	} {
		t.Run(name, func(t *testing.T) {
			switch {
			case sched.Control() == sched.Full:
				require.NotContains(t, simtest.Passes(t, 300, scenario).Text, "discarded")
			case name != "package-level": // An abandoned run leaves the mutex locked.
				require.Contains(t, simtest.Finds(t, sched.Unsupported, scenario, sim.Patience(time.Second)).Text, "full control")
			}
		})
	}
}

func TestMutexHeldAcrossSleepPassesOrIsUnsupported(t *testing.T) {
	scenario := func(s *sim.Sim) {
		var mu sync.Mutex
		for range 2 {
			s.Go("sleeper", func() {
				mu.Lock()
				defer mu.Unlock()
				time.Sleep(time.Second)
			})
		}
	}
	if sched.Control() == sched.Full {
		simtest.Passes(t, 20, scenario)
	} else {
		simtest.Finds(t, sched.Unsupported, scenario, sim.Patience(time.Second))
	}
}

func TestCrashRunsNoDeferredFunction(t *testing.T) {
	newScenario := func(claimSurvivesCrash bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db, claimed := newCells(s), false
			s.Process("p", func(p *sim.Process) {
				var mu sync.Mutex
				claimed = claimed && claimSurvivesCrash
				p.Worker("job", func(context.Context) error {
					if claimed {
						return nil
					}
					claimed = true
					defer func() { claimed = false }()
					// If the deferred Unlock ran after a crash in the call, it would end the test binary.
					mu.Lock()
					defer mu.Unlock()
					mu.Unlock()
					db.get("n")
					mu.Lock()
					return nil
				})
			}, sim.MayCrash())
			s.AtRest("the job is not claimed", func() error { return sim.Diff(false, claimed) })
		}
	}
	simtest.Finds(t, sched.Invariant, newScenario(true))
	simtest.Passes(t, 300, newScenario(false))
}

func TestCleanupsRunLastFirstAfterTheContextEnds(t *testing.T) {
	for _, fail := range []bool{false, true} {
		var order []string
		r := sim.Search(t, func(s *sim.Sim) {
			order = nil
			ctx := s.Context()
			s.Cleanup(func() { order = append(order, "first") })
			s.Cleanup(func() { order = append(order, "second: "+ctx.Err().Error()) })
			if fail {
				s.Fatalf("stop")
			}
		}, sim.Runs(3))
		require.Equal(t, fail, r.Failure != nil)
		require.Equal(t, []string{"second: context canceled", "first"}, order)
	}
}

func TestUnrepeatableFailureIsStillShown(t *testing.T) {
	runs := 0
	r := simtest.Finds(t, sched.Nondeterminism, func(s *sim.Sim) {
		runs++
		call := s.Root().Sched().Call(sched.Op{On: "db", Name: "read"})
		call.Eventf("read %d", min(runs, 4))
		call.End()
		if runs == 3 {
			s.Fatalf("third time")
		}
	})
	for _, text := range []string{"third time", "failure_test.go:", "first event that differed", "db: read 3", "db: read 4"} {
		require.Contains(t, r.Text, text)
	}
}
