package fulltest

import (
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func TestObjectsOutliveTheirRun(t *testing.T) {
	var (
		made   sync.Once
		slots  chan int
		wg     *sync.WaitGroup
		timer  *time.Timer
		ticker *time.Ticker
	)
	outer, cancel := context.WithCancel(context.Background())
	defer cancel()
	realTimer := time.NewTimer(time.Hour) // on the real clock
	use := func() {
		made.Do(func() {
			slots, wg, timer, ticker = make(chan int, 1), new(sync.WaitGroup), time.NewTimer(time.Hour), time.NewTicker(time.Millisecond)
		})
		wg.Go(func() { slots <- 1 })
		wg.Wait()
		select {
		case <-slots:
		case <-outer.Done():
		}
		for _, each := range []*time.Timer{timer, realTimer} {
			each.Reset(time.Millisecond)
			<-each.C
		}
		<-ticker.C
	}
	simtest.Passes(t, 100, func(*sim.Sim) { use() })
	use()
	simtest.Passes(t, 100, func(*sim.Sim) { use() })
	ticker.Stop()
}

// Settle's own package-level state reaches the run, and must not excuse its leaks.
func TestLeakIsNotMistakenForGlobalGoroutine(t *testing.T) {
	for name, scenario := range map[string]func(t *testing.T, s *sim.Sim){
		"a cleanup holds its channel": func(_ *testing.T, s *sim.Sim) {
			c := make(chan int)
			s.Cleanup(func() { _ = len(c) })
			s.Go("holder", func() { go func() { <-c }() })
		},
		"a point has touched its Cond": func(_ *testing.T, s *sim.Sim) {
			s.Go("holder", func() { cond := sync.NewCond(new(sync.Mutex)); go runLocked(cond.L, cond.Wait) })
		},
		"it waits for the end of the test": func(t *testing.T, _ *sim.Sim) { go func() { <-t.Context().Done() }() },
	} {
		t.Run(name, func(t *testing.T) {
			output, passed := runInChild(t, func() {
				sim.Check(t, func(s *sim.Sim) { scenario(t, s) }, sim.Runs(5), sim.Patience(100*time.Millisecond))
			})
			if passed || !strings.Contains(output, "leak") {
				t.Error(output)
			}
		})
	}
}

// Package-level state, for tests that have a process to themselves.
var (
	jobs      = make(chan func())
	startOnce sync.Once
	cacheMu   sync.Mutex
	cache     map[string]bool
)

func runWorker() {
	for job := range jobs {
		job()
	}
}

// incrementViaPool runs two increments on the pool, which are atomic only if fixed.
func incrementViaPool(s *sim.Sim, fixed bool) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	n, began := 0, time.Now()
	for range 2 {
		wg.Add(1)
		jobs <- func() {
			defer wg.Done()
			time.Sleep(time.Hour)
			read := 0
			runLocked(&mu, func() { read = n })
			runLocked(&mu, func() {
				if fixed {
					read = n
				}
				n = read + 1
			})
		}
	}
	if wg.Wait(); n != 2 || time.Since(began) < time.Hour {
		s.Fatalf("n is %d", n)
	}
}

func TestExternalWorkersAreAttached(t *testing.T) {
	requirePassInChild(t, func() {
		go runWorker()
		go runWorker()
		assertContains(t, simtest.Finds(t, sched.Assertion, func(s *sim.Sim) { incrementViaPool(s, false) }).Text, "n is 1", "1 switch")
		if r := simtest.Passes(t, 1000, func(s *sim.Sim) { incrementViaPool(s, true) }); strings.Contains(r.Text, "depend") {
			t.Error(r.Text)
		}
		done := make(chan time.Time)
		jobs <- func() { done <- time.Now() }
		if now := <-done; time.Since(now) > time.Hour {
			t.Errorf("a worker still has the fake time %v", now)
		}
	})
}

func TestLazyWorkersGetAProcessForEachRun(t *testing.T) {
	for _, fixed := range []bool{false, true} {
		t.Run(fmt.Sprint("fixed=", fixed), func(t *testing.T) {
			output, passed := runInChild(t, func() {
				sim.Check(t, func(s *sim.Sim) {
					startOnce.Do(func() {
						go runWorker()
						go runWorker()
						go func() {
							for range time.Tick(time.Minute) {
								continue
							}
						}()
					})
					incrementViaPool(s, fixed)
				}, sim.Seed(1), sim.Runs(map[bool]int{false: 500, true: 10}[fixed]))
				done := make(chan bool)
				jobs <- func() { close(done) } // they live on, for other tests
				<-done
			})
			assertContains(t, output, "package-level state", "state_test.go:", "fresh process")
			if passed != fixed || !fixed && !strings.Contains(output, "n is 1") {
				t.Error(output)
			}
		})
	}
}

func TestAFailureThatNeedsAColdCacheNamesIt(t *testing.T) {
	output, passed := runInChild(t, func() {
		sim.Check(t, func(s *sim.Sim) {
			cacheMu.Lock()
			defer cacheMu.Unlock()
			if cache == nil {
				cache = map[string]bool{}
				s.Errorf("cold")
			}
		})
	})
	if passed {
		t.Error("it passed")
	}
	assertContains(t, output, "only in a fresh process", "package-level variable used in", "state_test.go:")
}

// The search finds the race with the cache full. A replay starts with it empty, and
// to fill it takes as many points as lie before the race.
func TestAReplayInANewProcessStillFails(t *testing.T) {
	var table atomic.Pointer[int]
	scenario := func(s *sim.Sim) {
		var n atomic.Int64
		for range 2 {
			s.Go("adder", func() {
				if table.Load() == nil {
					table.Store(new(int))
				}
				n.Store(n.Load() + 1)
			})
		}
		s.AtRest("both count", func() error { return sim.Diff(2, int(n.Load())) })
	}
	table.Store(new(int))
	history := simtest.Finds(t, sched.Invariant, scenario).Failure.History
	table.Store(nil)
	assertContains(t, simtest.Finds(t, sched.Invariant, scenario, sim.Replay(history)).Text, "filled the program's caches")
}

func TestExternalSenderIsNoDeadlock(t *testing.T) {
	fed := make(chan int)
	ctx := t.Context()
	go func() {
		for ctx.Err() == nil {
			time.Sleep(2 * time.Millisecond)
			select {
			case fed <- 1:
			default:
			}
		}
	}()
	simtest.Passes(t, 20, func(*sim.Sim) { <-fed })

	unfed := make(chan int)
	r := simtest.Finds(t, sched.Deadlock, func(*sim.Sim) { <-unfed }, sim.Patience(100*time.Millisecond))
	assertContains(t, r.Text, "made outside the simulation")
}

var (
	subscriptionMutex sync.Mutex
	subscriptions     []chan int
)

// subscribe starts a goroutine that a package-level variable reaches, unless there are limit already.
func subscribe(limit int) {
	subscriptionMutex.Lock()
	defer subscriptionMutex.Unlock()
	if len(subscriptions) < limit {
		events := make(chan int)
		subscriptions = append(subscriptions, events)
		go func() { <-events }()
	}
}

func TestUnboundedSurvivorsAreALeak(t *testing.T) {
	for _, limit := range []int{math.MaxInt, 50} {
		t.Run(fmt.Sprint("limit=", limit), func(t *testing.T) {
			output, passed := runInChild(t, func() {
				sim.Check(t, func(s *sim.Sim) {
					s.Command("idle", func(*sim.Step) {})
					s.Command("subscribe", func(*sim.Step) { subscribe(limit) })
				}, sim.Seed(1), sim.Runs(10))
			})
			if passed != (limit == 50) {
				t.Fatal(output)
			}
			if !passed {
				assertContains(t, output, "leak", "they are not a pool", "state_test.go:", "to 1 step")
			}
		})
	}
}

func TestSavedLeakOfSurvivorsIsReplayed(t *testing.T) {
	requirePassInChild(t, func() {
		limit := math.MaxInt
		scenario := func(*sim.Sim) { subscribe(limit) }
		replay := sim.Replay(simtest.Finds(t, sched.Leak, scenario).Failure.History)
		simtest.Finds(t, sched.Leak, scenario, replay)
		limit = len(subscriptions) + 5
		simtest.Passes(t, 1, scenario, replay)
	})
}

var singleton atomic.Pointer[int]

func getSingleton(fixed bool) *int {
	if instance := singleton.Load(); instance != nil {
		return instance
	}
	instance := new(int)
	if !fixed {
		singleton.Store(instance)
	} else if !singleton.CompareAndSwap(nil, instance) {
		return singleton.Load()
	}
	return instance
}

func TestRaceInALazySingletonIsFound(t *testing.T) {
	for _, fixed := range []bool{false, true} {
		t.Run(fmt.Sprint("fixed=", fixed), func(t *testing.T) {
			output, passed := runInChild(t, func() {
				sim.Check(t, func(s *sim.Sim) {
					var first, second *int
					var group sync.WaitGroup
					group.Go(func() { first = getSingleton(fixed) })
					group.Go(func() { second = getSingleton(fixed) })
					if group.Wait(); first != second {
						s.Errorf("there are two instances")
					}
				}, sim.Seed(1), sim.Runs(30))
			})
			if passed != fixed {
				t.Fatal(output)
			}
			assertContains(t, output, map[bool]string{false: "two instances", true: "cold start: "}[fixed])
		})
	}
}

func TestColdStartDoesNotBlameMissingSetUp(t *testing.T) {
	assertContains(t, requirePassInChild(t, func() {
		isSetUp := os.Getenv(executor.WorkerVariable) == "" // It stands for the work of another test.
		sim.Check(t, func(s *sim.Sim) {
			if getSingleton(true); !isSetUp {
				s.Errorf("it is not set up")
			}
		}, sim.Runs(10))
	}), "that code was not explored")
}

func TestStatelessScenarioStartsNoProcess(t *testing.T) {
	output := requirePassInChild(t, func() { sim.Check(t, func(s *sim.Sim) { s.Yield() }, sim.Runs(10)) })
	if strings.Contains(output, "cold start") {
		t.Error(output)
	}
}
