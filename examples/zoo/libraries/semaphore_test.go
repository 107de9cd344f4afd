package libraries

import (
	"context"
	"sync"
	"testing"

	"golang.org/x/sync/semaphore"

	"github.com/settlesim/settle/sched"
)

// dispatch starts jobs, two at a time, until Acquire fails. None may start once the
// context has been cancelled.
func dispatch(t reporter) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(cancel)

	slots := semaphore.NewWeighted(2)
	for job := range 4 {
		cancelled := ctx.Err() != nil
		if slots.Acquire(ctx, 1) != nil {
			break
		}
		if cancelled {
			t.Errorf("job %d starts after the cancellation", job+1)
		}
		wg.Go(func() { slots.Release(1) })
	}
	wg.Wait()
}

func TestSemaphore(t *testing.T) {
	onRelease(t, semaphore.NewWeighted, dispatch, releases{
		"v0.6.0": {
			Title: "x/sync v0.6.0: Acquire succeeds on a cancelled context",
			Kind:  sched.Assertion, Says: "after the cancellation", Shrunk: unaided(),
		},
		"v0.7.0": nil,
	})
}
