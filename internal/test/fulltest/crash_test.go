package fulltest

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A sharedStore is a test double whose two balances add up to 0 whenever its lock is free.
type sharedStore struct {
	mu       sync.RWMutex
	from, to int
}

// transfer calls midway between its two writes.
func (store *sharedStore) transfer(midway func()) {
	store.mu.Lock()
	defer store.mu.Unlock()
	store.from--
	midway()
	store.to++
}

func (store *sharedStore) checkSum() error {
	store.mu.RLock()
	defer store.mu.RUnlock()
	if sum := store.from + store.to; sum != 0 {
		return fmt.Errorf("sum=%d, expected 0", sum)
	}
	return nil
}

// runAtomicOperation is a scheduling point.
func runAtomicOperation() { new(atomic.Int32).Add(1) }

// crashAfterSettling starts f in a new process, and crashes that when all tasks have blocked.
func crashAfterSettling(s *sim.Sim, f func(*sim.Process)) {
	var once sync.Once // The drain restarts the process.
	s.Process("victim", func(p *sim.Process) { once.Do(func() { p.Go("task", func() { f(p) }) }) })
	s.Settle()
	s.Crash("victim")
}

func TestCrashDoesNotTearSharedMemory(t *testing.T) {
	for name, midway := range map[string]func(ctx context.Context, inner *sync.RWMutex){
		"atomic operation":  func(context.Context, *sync.RWMutex) { runAtomicOperation() },
		"sleep":             func(context.Context, *sync.RWMutex) { time.Sleep(time.Second) },
		"timer channel":     func(context.Context, *sync.RWMutex) { <-time.After(time.Second) },
		"nested write lock": func(_ context.Context, inner *sync.RWMutex) { runLocked(inner, runAtomicOperation) },
		"nested read lock":  func(_ context.Context, inner *sync.RWMutex) { runLocked(inner.RLocker(), runAtomicOperation) },
		"select on the context": func(ctx context.Context, _ *sync.RWMutex) {
			select {
			case <-ctx.Done():
			case <-time.Tick(time.Second):
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			simtest.Passes(t, 200, func(s *sim.Sim) {
				store, inner := new(sharedStore), new(sync.RWMutex)
				for _, name := range []string{"a", "b"} {
					s.Process(name, func(p *sim.Process) {
						p.Go("transfer", func() { store.transfer(func() { midway(p.Context(), inner) }) })
						p.Go("inner", func() { runLocked(inner, runAtomicOperation) })
						p.Go("audit", func() {
							if err := store.checkSum(); err != nil {
								s.Errorf("%v", err)
							}
						})
					}, sim.MayCrash())
				}
				s.AtRest("the sum is 0", store.checkSum)
			})
		})
	}
}

func TestCrashUnderPrivateMutexIsFound(t *testing.T) {
	for name, newLock := range map[string]func() sync.Locker{
		"Mutex":   func() sync.Locker { return new(sync.Mutex) },
		"RWMutex": func() sync.Locker { return new(sync.RWMutex) },
		"RLocker": func() sync.Locker { return new(sync.RWMutex).RLocker() },
	} {
		t.Run(name, func(t *testing.T) {
			simtest.Finds(t, sched.Invariant, func(s *sim.Sim) {
				store := new(sharedStore)
				s.Process("api", func(p *sim.Process) {
					p.Go("transfer", func() {
						runLocked(newLock(), func() {
							runLocked(&store.mu, func() { store.from-- })
							runLocked(&store.mu, func() { store.to++ })
						})
					})
				}, sim.MayCrash())
				s.AtRest("the sum is 0", store.checkSum)
			})
		})
	}
}

func TestCrashAtFakeUnderMutexIsFound(t *testing.T) {
	simtest.Finds(t, sched.Invariant, func(s *sim.Sim) {
		store, queue := new(sharedStore), fakequeue.New[int](s, "events")
		queue.Consume(func(context.Context, int) error { return nil })
		s.Process("api", func(p *sim.Process) {
			p.Go("transfer", func() { store.transfer(func() { _ = queue.For(p).Publish(p.Context(), 1) }) })
		}, sim.MayCrash())
		s.AtRest("the sum is 0", store.checkSum)
	})
}

func TestFrozenTaskRunsOnlyUntilRequestedUnlock(t *testing.T) {
	simtest.Passes(t, 20, func(s *sim.Sim) {
		var outer sync.RWMutex
		var inner sync.Mutex
		var events []string
		expectEvents := func(expected ...string) {
			if !slices.Equal(events, expected) {
				s.Fatalf("events=%q, expected %q", events, expected)
			}
		}
		crashAfterSettling(s, func(*sim.Process) {
			defer func() { events = append(events, "defer") }()
			runLocked(outer.RLocker(), func() {
				runLocked(&inner, func() { time.Sleep(time.Hour); events = append(events, "inner") })
				events = append(events, "outer")
			})
		})
		time.Sleep(2 * time.Hour)
		runLocked(outer.RLocker(), func() { expectEvents() })
		if !inner.TryLock() {
			s.Fatalf("TryLock failed on the lock of a frozen task")
		}
		expectEvents("inner")
		runLocked(&outer, func() { expectEvents("inner", "outer") })
	})
}

func TestFrozenTaskWaitsForLiveHolder(t *testing.T) {
	simtest.Passes(t, 50, func(s *sim.Sim) {
		store, inner := new(sharedStore), new(sync.Mutex)
		go runLocked(inner, func() { time.Sleep(time.Hour) })
		s.Settle()
		crashAfterSettling(s, func(*sim.Process) { store.transfer(func() { runLocked(inner, func() {}) }) })
		if store.mu.TryLock() {
			s.Fatalf("TryLock succeeded although the frozen holder cannot continue")
		}
		audit := func() {
			if err := store.checkSum(); err != nil {
				s.Errorf("%v", err)
			}
		}
		runConcurrently(audit, audit)
	})
}

func TestFrozenTaskThatCannotUnlockIsDestroyed(t *testing.T) {
	for name, midway := range map[string]func(p *sim.Process, requesterLock *sync.Mutex){
		"channel": func(*sim.Process, *sync.Mutex) { <-make(chan int) },
		"Cond":    func(*sim.Process, *sync.Mutex) { c := sync.NewCond(new(sync.Mutex)); runLocked(c.L, c.Wait) },
		"fake": func(p *sim.Process, _ *sync.Mutex) {
			p.Sched().Call(sched.Op{On: "fake", Name: "call"}).End()
		},
		"the requester's lock": func(_ *sim.Process, requesterLock *sync.Mutex) { requesterLock.Lock() },
		"point limit": func(*sim.Process, *sync.Mutex) {
			for {
				runAtomicOperation()
			}
		},
		"sleep limit": func(*sim.Process, *sync.Mutex) {
			for {
				time.Sleep(time.Second)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			simtest.Passes(t, 5, func(s *sim.Sim) {
				store, requesterLock := new(sharedStore), new(sync.Mutex)
				crashAfterSettling(s, func(p *sim.Process) {
					store.transfer(func() { time.Sleep(time.Hour); midway(p, requesterLock) })
				})
				requesterLock.Lock()
				if store.checkSum() == nil {
					s.Fatalf("the frozen task completed its transfer")
				}
			})
		})
	}
}

func TestFrozenTaskLeavesNoTimerPending(t *testing.T) {
	result := simtest.Finds(t, sched.Deadlock, func(s *sim.Sim) {
		crashAfterSettling(s, func(p *sim.Process) {
			new(sync.Mutex).Lock()
			select {
			case <-p.Context().Done():
			case <-time.Tick(time.Second):
			}
		})
		select {}
	}, sim.PointLimit(1000))
	assertContains(t, result.Text, "no task can go on")
}

func TestPipeTransferSurvivesCrash(t *testing.T) {
	for name, newPipe := range map[string]func() (io.ReadCloser, io.WriteCloser){
		"net": func() (io.ReadCloser, io.WriteCloser) { return net.Pipe() },
		"io":  func() (io.ReadCloser, io.WriteCloser) { return io.Pipe() },
	} {
		for _, victim := range []string{"reader", "writer"} {
			t.Run(name+"/"+victim, func(t *testing.T) {
				simtest.Passes(t, 300, func(s *sim.Sim) {
					reader, writer := newPipe()
					s.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
					tasks := map[string]func(){
						"reader": func() { _, _ = io.Copy(io.Discard, reader) },
						"writer": func() { _, _ = writer.Write([]byte("request")) },
					}
					s.Process(victim, func(p *sim.Process) { p.Go(victim, tasks[victim]) }, sim.MayCrash())
					s.Go("survivor", tasks[map[string]string{"reader": "writer", "writer": "reader"}[victim]])
				})
			})
		}
	}
}

func TestActorIsNotBlockedByCrashedClient(t *testing.T) {
	simtest.Passes(t, 300, func(s *sim.Sim) {
		requests, stop := make(chan chan string), make(chan struct{})
		s.Cleanup(func() { close(stop) })
		s.Go("actor", func() {
			for {
				select {
				case reply := <-requests:
					for range 5 {
						reply <- "row"
					}
					close(reply)
				case <-stop:
					return
				}
			}
		})
		s.Process("client", func(p *sim.Process) {
			p.Go("query", func() {
				reply := make(chan string)
				requests <- reply
				for range reply {
					continue
				}
			})
		}, sim.MayCrash())
	})
}

func TestOrphanedQueueLosesNoJob(t *testing.T) {
	simtest.Passes(t, 50, func(s *sim.Sim) {
		var jobs chan int
		crashAfterSettling(s, func(*sim.Process) { jobs = make(chan int); <-jobs })
		for job := range 5 {
			jobs <- job
		}
		for expected := range 5 {
			if job := <-jobs; job != expected {
				s.Fatalf("job=%d, expected %d", job, expected)
			}
		}
		select {
		case jobs <- 5:
			s.Fatalf("the channel is still buffered after a live task has emptied it")
		default:
		}
	})
}

func TestSharedQueueStaysUnbufferedAfterCrash(t *testing.T) {
	simtest.Finds(t, sched.Deadlock, func(s *sim.Sim) {
		jobs := make(chan int)
		crashAfterSettling(s, func(*sim.Process) { <-jobs })
		jobs <- 1
	})
}
