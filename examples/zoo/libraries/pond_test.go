package libraries

import (
	"context"
	"sync"
	"testing"

	"github.com/alitto/pond/v2"

	"github.com/settlesim/settle/sched"
)

// Neither program stops its pool, whose workers end by themselves. Stop runs on pond's
// package-level pool, which the baseline's stock bubbles cannot share.

// submitAll has two clients keep a small pool busy. Every task must run.
func submitAll(reporter) {
	const clients, tasks = 2, 3
	pool := pond.NewPool(1, pond.WithQueueSize(1))
	var wg sync.WaitGroup
	wg.Add(clients * tasks)
	for range clients {
		wg.Go(func() {
			for range tasks {
				pool.Submit(wg.Done)
			}
		})
	}
	wg.Wait()
}

func TestPondSubmit(t *testing.T) {
	onRelease(t, pond.NewPool, submitAll, releases{
		"v2.3.1": {Title: "pond v2.3.1: lost wake-up of a blocked submitter", Kind: sched.Deadlock, Shrunk: unaided()},
		"v2.3.4": nil,
	})
}

// cancelGroup cancels a pool's context while a group uses it. Wait must return.
func cancelGroup(reporter) {
	ctx, cancel := context.WithCancel(context.Background())
	pool := pond.NewPool(1, pond.WithContext(ctx))
	go cancel()

	group := pool.NewGroup()
	for range 3 {
		group.Submit(func() {})
	}
	_ = group.Wait() // nil or an error, as the race falls
}

func TestPondGroup(t *testing.T) {
	onRelease(t, pond.NewPool, cancelGroup, releases{
		"v2.6.2": {Title: "pond v2.6.2: group wait hangs after cancellation", Kind: sched.Deadlock, Shrunk: unaided()},
		"v2.7.0": nil,
	})
}
