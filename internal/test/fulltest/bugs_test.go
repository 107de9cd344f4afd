package fulltest

import (
	"bytes"
	"encoding/gob"
	"encoding/json/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// runConcurrently runs functions on plain goroutines, and waits for them.
func runConcurrently(functions ...func()) {
	var wg sync.WaitGroup
	for _, f := range functions {
		wg.Go(f)
	}
	wg.Wait()
}

func runLocked(mu sync.Locker, f func()) {
	mu.Lock()
	defer mu.Unlock()
	f()
}

func checkThenAct(s *sim.Sim, fixed bool) {
	var mu sync.Mutex
	balance := 100
	withdraw := func() {
		enough := false
		runLocked(&mu, func() { enough = balance >= 100 })
		runLocked(&mu, func() {
			if enough && (!fixed || balance >= 100) {
				balance -= 100
			}
		})
	}
	runConcurrently(withdraw, withdraw)
	if balance < 0 {
		s.Fatalf("overdrawn")
	}
}

func lostUpdate(s *sim.Sim, fixed bool) {
	var n int32
	increment := func() {
		if fixed {
			atomic.AddInt32(&n, 1)
		} else {
			atomic.StoreInt32(&n, atomic.LoadInt32(&n)+1)
		}
	}
	runConcurrently(increment, increment)
	if n != 2 {
		s.Fatalf("lost an update")
	}
}

func doubleStore(s *sim.Sim, fixed bool) {
	var m sync.Map
	var owners atomic.Int32
	claim := func() {
		if _, taken := m.Load("job"); !taken {
			if _, taken := m.Swap("job", true); !fixed || !taken {
				owners.Add(1)
			}
		}
	}
	runConcurrently(claim, claim)
	if owners.Load() != 1 {
		s.Fatalf("two owners")
	}
}

func lostWakeUp(_ *sim.Sim, fixed bool) {
	var mu sync.Mutex
	var ready atomic.Bool
	changed := sync.NewCond(&mu)
	runConcurrently(func() {
		runLocked(&mu, func() {
			for !ready.Load() {
				changed.Wait()
			}
		})
	}, func() {
		if fixed {
			mu.Lock()
			defer mu.Unlock()
		}
		ready.Store(true)
		changed.Signal()
	})
}

func lockCycle(s *sim.Sim, fixed bool) {
	var accounts, audit sync.Mutex
	ctx := s.Context()
	go func() {
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
		}
	}()
	first, second := &audit, &accounts
	if fixed {
		first, second = second, first
	}
	runConcurrently(
		func() { runLocked(&accounts, func() { runLocked(&audit, func() {}) }) },
		func() { runLocked(first, func() { runLocked(second, func() {}) }) },
	)
}

func nestedReadLock(_ *sim.Sim, fixed bool) {
	var mu sync.RWMutex
	runConcurrently(func() {
		runLocked(mu.RLocker(), func() {
			if !fixed {
				runLocked(mu.RLocker(), func() {})
			}
		})
	}, func() { runLocked(&mu, func() {}) })
}

func mapOrder(s *sim.Sim, fixed bool) {
	oldest := ""
	for name := range map[string]bool{"a": true, "b": true, "c": true} {
		if oldest == "" || fixed && name < oldest {
			oldest = name
		}
	}
	if oldest != "a" {
		s.Fatalf("picked %s", oldest)
	}
}

func selectOrder(s *sim.Sim, fixed bool) {
	results, done := make(chan int, 1), make(chan struct{})
	results <- 1
	close(done)
	select {
	case <-results:
	case <-done:
		if !fixed || <-results != 1 {
			s.Fatalf("dropped a result")
		}
	}
}

func expiredLease(s *sim.Sim, fixed bool) {
	var mu sync.Mutex
	epoch := 1
	expiry := time.AfterFunc(200*time.Millisecond, func() { runLocked(&mu, func() { epoch++ }) })
	defer expiry.Stop()
	held := false
	runLocked(&mu, func() { held = epoch == 1 })
	runLocked(&mu, func() {
		if writes := held && (!fixed || epoch == 1); writes && epoch != 1 {
			s.Errorf("wrote without the lease")
		}
	})
}

func TestFindsBugsInUnmodifiedGo(t *testing.T) {
	for _, bug := range []struct {
		name             string
		program          func(s *sim.Sim, fixed bool)
		kind             sched.Kind
		switches, stalls int
		assertContains   string
	}{
		{"check then act", checkThenAct, sched.Assertion, 1, 0, "overdrawn"},
		{"atomic functions", lostUpdate, sched.Assertion, 1, 0, "lost an update"},
		{"sync.Map", doubleStore, sched.Assertion, 1, 0, "two owners"},
		{"lost wake-up", lostWakeUp, sched.Deadlock, 1, 0, "sync.Cond.Wait"},
		{"lock cycle behind a ticker", lockCycle, sched.Deadlock, 1, 0, "lock cycle: "},
		{"nested read lock", nestedReadLock, sched.Deadlock, 1, 0, "lock cycle: "},
		{"map order", mapOrder, sched.Assertion, 0, 0, "picked"},
		{"select order", selectOrder, sched.Assertion, 0, 0, "dropped"},
		{"lease and stall", expiredLease, sched.Assertion, 0, 1, "without the lease"},
	} {
		t.Run(bug.name, func(t *testing.T) {
			buggy := func(s *sim.Sim) { bug.program(s, false) }
			for seed := range uint64(simtest.Soak(3, 30)) {
				r := simtest.Finds(t, bug.kind, buggy, sim.Runs(1000), sim.Seed(seed))
				if f := r.Failure; f.Switches != bug.switches || f.Faults != bug.stalls {
					t.Fatalf("expected %d switches and %d stalls:\n%s", bug.switches, bug.stalls, r.Text)
				}
				assertContains(t, r.Text, bug.assertContains, "bugs_test.go:")
				simtest.Finds(t, bug.kind, buggy, sim.Replay(r.Failure.History))
			}
			simtest.Passes(t, 10_000, func(s *sim.Sim) { bug.program(s, true) })
		})
	}
}

func TestAnEncoderThatKeepsMapOrderIsFound(t *testing.T) {
	twice := func(encode func() ([]byte, error)) func(*sim.Sim) {
		return func(s *sim.Sim) {
			first, _ := encode()
			if second, err := encode(); err != nil || !bytes.Equal(first, second) {
				s.Fatalf("%q, and then %q (%v)", first, second, err)
			}
		}
	}
	counts := map[string]int{"a": 1, "b": 2, "c": 3}
	for _, v := range []any{counts, []any{map[string]any{"a": 1, "b": 2, "c": 3}}} {
		simtest.Finds(t, sched.Assertion, twice(func() ([]byte, error) { return json.Marshal(v) }))
		simtest.Passes(t, 100, twice(func() ([]byte, error) { return json.Marshal(v, json.Deterministic(true)) }))
	}
	simtest.Finds(t, sched.Assertion, twice(func() ([]byte, error) {
		var out bytes.Buffer
		err := gob.NewEncoder(&out).Encode(counts)
		return out.Bytes(), err
	}))
}
