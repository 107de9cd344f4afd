package fulltest

import (
	"os"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/settlesim/settle/internal/rt"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// runForRealTime calls step in a simulated goroutine until duration of real time has passed.
func runForRealTime(config rt.Config, duration time.Duration, step func()) rt.Stop {
	expired := false // The flag is not atomic, since that would be a scheduling point.
	defer time.AfterFunc(duration, func() { setUnchecked(&expired) }).Stop()
	simulation := rt.Start(config)
	defer simulation.Close()
	return simulation.Run(simulation.Go(0, func() {
		for !getUnchecked(&expired) {
			step()
		}
	}))
}

//go:norace
//go:noinline
func setUnchecked(flag *bool) { *flag = true }

//go:norace
//go:noinline
func getUnchecked(flag *bool) bool { return *flag }

func TestComputationIsLimitedOnlyByCPUTimeout(t *testing.T) {
	if stop := runForRealTime(rt.Config{WaitTimeout: time.Millisecond, CPUTimeout: time.Hour}, 200*time.Millisecond, func() {}); stop != rt.Exited {
		t.Errorf("stop=%d under a short WaitTimeout, expected Exited", stop)
	}
	if stop := runForRealTime(rt.Config{WaitTimeout: time.Hour, CPUTimeout: 50 * time.Millisecond}, time.Hour, func() {}); stop != rt.CPUTimeout {
		t.Errorf("stop=%d under a short CPUTimeout, expected CPUTimeout", stop)
	}
}

func TestManyShortRealWaitsAreNotOneLongWait(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	var feeder sync.WaitGroup
	defer feeder.Wait()
	defer func() { _ = reader.Close() }()
	feeder.Go(func() {
		for err := error(nil); err == nil; _, err = writer.Write([]byte{1}) {
			time.Sleep(time.Millisecond)
		}
		_ = writer.Close()
	})
	if stop := runForRealTime(rt.Config{WaitTimeout: time.Second}, 1500*time.Millisecond, func() { _, _ = reader.Read(make([]byte, 1)) }); stop != rt.Exited {
		t.Errorf("stop=%d, expected Exited", stop)
	}
}

//nolint:staticcheck // It is meant to overflow.
func recurseWithPoints(mu *sync.Mutex) {
	runLocked(mu, func() {})
	recurseWithPoints(mu)
}

// The scheduler runs on the task's stack, so the deepest frames of this recursion are the scheduler's.
func TestStackOverflowInsideSchedulingPointIsPanic(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	result := simtest.Finds(t, sched.Panic, func(*sim.Sim) { recurseWithPoints(new(sync.Mutex)) })
	assertContains(t, result.Text, "stack overflow", "watchdog_test.go:")
}

func recurseToDepth(depth int) int {
	var frame [1 << 10]byte
	if depth == 0 {
		return 0
	}
	frame[depth%len(frame)] = 1
	return recurseToDepth(depth-1) + int(frame[0])
}

// Shrinking lowers the limit on the stack, which must not change the verdict.
func TestDeepRecursionDoesNotHideAnotherFailure(t *testing.T) {
	simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
		s.Command("recurse", func(step *sim.Step) { step.Fatalf("count=%d", recurseToDepth(12_000)) })
	})
}
