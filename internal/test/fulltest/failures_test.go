package fulltest

import (
	"context"
	"iter"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func recurse(n int) int { return recurse(n+1) + 1 } //nolint:staticcheck // It is meant to overflow.

func TestFailuresNameTheirLineAndReplay(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	shortTimeout := []sim.Option{sim.Patience(200 * time.Millisecond)}
	for _, test := range []struct {
		name     string
		kind     sched.Kind
		message  string
		options  []sim.Option
		scenario func(*sim.Sim)
	}{
		{"panic on a plain goroutine", sched.Panic, "boom", nil, func(*sim.Sim) { runConcurrently(func() { panic("boom") }) }},
		{"panic in a timer", sched.Panic, "late", nil, func(*sim.Sim) {
			time.AfterFunc(time.Second, func() { panic("late") })
			time.Sleep(time.Minute)
		}},
		{"send on a closed channel", sched.Panic, "closed channel", nil, func(*sim.Sim) {
			c := make(chan int, 1)
			var mu sync.Mutex
			runConcurrently(func() { runLocked(&mu, func() { c <- 1 }) }, func() { runLocked(&mu, func() { close(c) }) })
		}},
		{"unlock of an unlocked mutex", sched.Panic, "unlock of unlocked", nil, func(*sim.Sim) { new(sync.Mutex).Unlock() }},
		{"RUnlock of an unlocked RWMutex", sched.Panic, "RUnlock of unlocked", nil, func(*sim.Sim) { new(sync.RWMutex).RUnlock() }},
		{"an iterator that is never stopped", sched.Leak, "never stopped", nil, func(*sim.Sim) {
			next, _ := iter.Pull(slices.Values([]int{1, 2}))
			next()
		}},
		{"stack overflow", sched.Panic, "stack overflow", nil, func(s *sim.Sim) { s.Logf("%d", recurse(0)) }},
		{"a lock taken twice", sched.Deadlock, "lock cycle: main waits for main", nil, func(*sim.Sim) {
			var mu sync.Mutex
			mu.Lock()
			mu.Lock()
		}},
		{"leak", sched.Leak, "chan send", nil, func(*sim.Sim) { go func() { make(chan int) <- 1 }() }},
		{"leak with no frame of ours", sched.Leak, "WaitGroup", nil, func(*sim.Sim) {
			var wg sync.WaitGroup
			wg.Add(1)
			go wg.Wait()
		}},
		{"leak from a local Once", sched.Leak, "chan receive", nil, func(*sim.Sim) {
			new(sync.Once).Do(func() { go func() { <-make(chan int) }() })
		}},
		{"busy loop", sched.Limit, "busy loop", shortTimeout, func(*sim.Sim) {
			for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
				continue
			}
		}},
		{"spin on an atomic", sched.Limit, "spinning", []sim.Option{sim.PointLimit(10_000)}, func(*sim.Sim) {
			for never := new(atomic.Bool); !never.Load(); {
				continue
			}
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := simtest.Finds(t, test.kind, test.scenario, test.options...)
			assertContains(t, r.Text, test.message, "failures_test.go:")
			simtest.Finds(t, test.kind, test.scenario, append(test.options, sim.Replay(r.Failure.History))...)
		})
	}
}

func TestRealIOBetweenTasksIsReported(t *testing.T) {
	requirePassInChild(t, func() {
		r := simtest.Finds(t, sched.Stuck, func(s *sim.Sim) {
			reader, writer, err := os.Pipe()
			if err != nil {
				s.Fatalf("%v", err)
			}
			go func() { _, _ = writer.Write([]byte{1}) }()
			_, _ = reader.Read(make([]byte, 1))
			runtime.KeepAlive(writer)
		}, sim.Patience(200*time.Millisecond))
		assertContains(t, r.Text, "IO wait", "failures_test.go:")
	})
}

func TestCrashRunsNoDeferAndFreesLocks(t *testing.T) {
	simtest.Passes(t, 200, func(s *sim.Sim) {
		var mu sync.Mutex
		var survivorCount atomic.Int32
		incarnationCount := 0
		s.Process("server", func(*sim.Process) {
			if incarnationCount++; incarnationCount > 1 {
				return
			}
			time.AfterFunc(time.Second, func() { survivorCount.Add(1) })
			go func() {
				defer survivorCount.Add(1)
				runLocked(&mu, func() { time.Sleep(time.Second) })
			}()
		})
		s.Settle()
		s.Crash("server")
		time.Sleep(time.Minute)
		if !mu.TryLock() || survivorCount.Load() != 0 {
			s.Fatalf("%d parts of the process outlived its crash, or its lock did", survivorCount.Load())
		}
	})
}

func TestNoTaskIsPausedInsideAContext(t *testing.T) {
	simtest.Passes(t, 500, func(s *sim.Sim) {
		s.Process("server", func(p *sim.Process) {
			p.Worker("deriver", func(ctx context.Context) error {
				_, cancel := context.WithCancel(ctx)
				cancel()
				return nil
			})
		}, sim.MayStop())
	})
}

func TestCorrectProgramsPass(t *testing.T) {
	for name, scenario := range map[string]func(*sim.Sim){
		"a holder that locks again at once starves nobody": func(*sim.Sim) {
			var mu sync.RWMutex
			var served atomic.Int32
			serve := func(l sync.Locker) func() { return func() { runLocked(l, func() { served.Add(1) }) } }
			runConcurrently(func() {
				for served.Load() < 2 {
					runLocked(&mu, func() { time.Sleep(time.Millisecond) })
				}
			}, serve(&mu), serve(mu.RLocker()))
		},
		"a spin lock": func(*sim.Sim) {
			var mu sync.Mutex
			spin := func() {
				for !mu.TryLock() {
					runtime.Gosched()
				}
				mu.Unlock()
			}
			runConcurrently(spin, spin, spin)
		},
		"one goroutine unlocks for another": func(*sim.Sim) {
			var mu sync.RWMutex
			mu.RLock()
			go mu.RUnlock()
			mu.Lock()
			go mu.Unlock()
			runLocked(&mu, func() {})
		},
		"a lock is overwritten while held": func(*sim.Sim) {
			mu := new(sync.Mutex)
			mu.Lock()
			*mu = sync.Mutex{}
			runLocked(mu, func() {})
		},
		"a coroutine blocks": func(s *sim.Sim) {
			c := make(chan int)
			next, stop := iter.Pull(func(yield func(int) bool) {
				for time.Sleep(time.Second); yield(<-c); {
					continue
				}
			})
			defer stop()
			go func() { c <- 7 }()
			runConcurrently(func() {
				if n, _ := next(); n != 7 {
					s.Errorf("got %d", n)
				}
			})
		},
		"goroutines are locked to threads": func(*sim.Sim) {
			c := make(chan int)
			runConcurrently(func() { runtime.LockOSThread(); c <- 1 }, func() { runtime.LockOSThread(); <-c; runtime.UnlockOSThread() })
		},
		"a timer that is reset to the present fires before Wait returns": func(s *sim.Sim) {
			var fired atomic.Bool
			time.AfterFunc(time.Hour, func() { fired.Store(true) }).Reset(0)
			if synctest.Wait(); !fired.Load() {
				s.Errorf("it has not")
			}
		},
		"a task listens for signals": func(s *sim.Sim) {
			_, stop := signal.NotifyContext(s.Context(), syscall.SIGHUP)
			time.Sleep(time.Second)
			stop()
		},
		"a task waits for a finalizer": func(*sim.Sim) {
			done := make(chan bool)
			runtime.SetFinalizer(new([64]int), func(*[64]int) { close(done) })
			runtime.GC()
			<-done
		},
		"a task collects garbage": func(*sim.Sim) { runConcurrently(runtime.GC, runtime.Gosched) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			simtest.Passes(t, 200, scenario)
		})
	}
}
