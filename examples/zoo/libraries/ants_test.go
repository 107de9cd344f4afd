package libraries

import (
	"sync"
	"testing"
	"time"

	"github.com/panjf2000/ants/v2"

	"github.com/settlesim/settle/sched"
)

// releasePool releases a pool while clients submit to it. Every Submit must return.
func releasePool(t reporter) {
	pool, err := ants.NewPool(1)
	if err != nil {
		t.Errorf("%v", err)
		return
	}
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() { _ = pool.Submit(work) }) // it may be refused
	}
	wg.Go(pool.Release)
	wg.Wait()
	time.Sleep(2 * ants.DefaultCleanIntervalTime) // the cleaner ends at its next tick
}

func work() { time.Sleep(10 * time.Millisecond) }

func TestAntsRelease(t *testing.T) {
	onRelease(t, ants.NewPool, releasePool, releases{
		"v2.4.7": {Title: "ants v2.4.7: submitters stay blocked after Release", Kind: sched.Deadlock, Shrunk: unaided()},
		// The added broadcast comes before the count of workers falls.
		"v2.4.8": {
			Title: "ants v2.4.8: submitters stay blocked after Release", Kind: sched.Deadlock, Shrunk: oneSwitch(),
			Kept: "testdata/ants-v2.4.8-release.json",
		},
		// A submitter does not look at the closed state before its first wait.
		"v2.12.1": {Kind: sched.Deadlock, Rare: true, Kept: "testdata/ants-v2.12.1-release.json"},
	})
}

// panicInPool submits short tasks, of which one panics. No Submit may wait for long.
func panicInPool(t reporter) {
	const cleanEvery = 10 * time.Second
	pool, err := ants.NewPool(1, ants.WithExpiryDuration(cleanEvery), ants.WithPanicHandler(func(any) {}))
	if err != nil {
		t.Errorf("%v", err)
		return
	}
	for i, task := range []func(){work, func() { panic("bad task") }, work} {
		start := time.Now()
		if err := pool.Submit(task); err != nil {
			t.Errorf("task %d: %v", i+1, err)
		}
		if waited := time.Since(start); waited > cleanEvery/2 {
			t.Errorf("task %d waited %v for a worker", i+1, waited)
		}
	}
	pool.Release()
	time.Sleep(2 * cleanEvery) // the cleaner ends at its next tick
}

func TestAntsPanic(t *testing.T) {
	const late = "for a worker"
	onRelease(t, ants.NewPool, panicInPool, releases{
		"v2.4.3": {Title: "ants v2.4.3: a panicking task leaves submitters asleep", Kind: sched.Assertion, Says: late, Shrunk: unaided()},
		// The added signal is sent without the lock, so it can come just before the wait.
		"v2.4.4": {
			Title: "ants v2.4.4: a panicking task leaves submitters asleep", Kind: sched.Assertion, Says: late, Shrunk: oneSwitch(),
			Kept: "testdata/ants-v2.4.4-panic.json",
		},
		"v2.12.1": {
			Title: "ants v2.12.1: a panicking task leaves submitters asleep", Kind: sched.Assertion, Says: late, Shrunk: oneSwitch(),
			Kept: "testdata/ants-v2.12.1-panic.json",
		},
	})
}
