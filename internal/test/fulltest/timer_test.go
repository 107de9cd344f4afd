package fulltest

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/rt"
)

// startBlocked starts a machine and runs the functions until each has blocked or returned.
func startBlocked(functions ...func()) *rt.Simulation {
	m := rt.Start(rt.Config{Point: func(rt.G, record.SyncOp, unsafe.Pointer, uintptr, bool) bool { return false }})
	for _, f := range functions {
		m.Run(m.Go(0, f))
	}
	return m
}

func listTimers(m *rt.Simulation) (timers []rt.Timer) {
	m.VisitTimers(func(timer rt.Timer) bool { timers = append(timers, timer); return true })
	slices.SortFunc(timers, func(a, b rt.Timer) int { return a.When.Compare(b.When) })
	return timers
}

func TestVisitTimersDescribesEachKindOfTimer(t *testing.T) {
	sleep := func(d time.Duration) func() { return func() { time.Sleep(d) } }
	m := startBlocked(
		sleep(1*time.Second),
		sleep(2*time.Second),
		func() { <-time.After(3 * time.Second) },
		func() { time.AfterFunc(4*time.Second, func() {}) },
		func() {
			ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
			defer cancel()
			<-ctx.Done()
		},
		func() { <-time.Tick(6 * time.Second) },
		func() { time.AfterFunc(time.Hour, func() {}).Reset(7 * time.Second) },
		func() { time.AfterFunc(time.Hour, func() {}).Stop() },
		func() { time.NewTimer(time.Hour) },
	)
	start, timers := time.Now(), listTimers(m)
	m.Close()
	if len(timers) != 7 {
		t.Fatalf("len(timers)=%d, expected 7: %v", len(timers), timers)
	}
	callPaths := map[uint64]bool{}
	for index, timer := range timers {
		frame, _ := runtime.CallersFrames([]uintptr{timer.Site}).Next()
		if timer.When.Sub(start) != time.Duration(index+1)*time.Second || !timer.ArmedAt.Equal(start) || !strings.HasSuffix(frame.File, "timer_test.go") {
			t.Errorf("timers[%d]=%+v, set in %s", index, timer, frame.Function)
		}
		callPaths[timer.CallPath] = true
	}
	if len(callPaths) < 6 {
		t.Errorf("len(callPaths)=%d, expected one for each of 6 call sites", len(callPaths))
	}
}

func TestVisitTimersSkipsOnlyLaterTimers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	drawDelay := func() time.Duration { return time.Duration(1+random.IntN(5000)) * time.Second }
	const horizon = 20 * time.Second
	expectedCount := 0
	m := startBlocked(func() {
		timers, delays := make([]*time.Timer, 5000), make([]time.Duration, 5000)
		for index := range timers {
			delays[index] = drawDelay()
			timers[index] = time.AfterFunc(delays[index], func() {})
		}
		for range 100 {
			index := random.IntN(len(timers))
			delays[index] = drawDelay() / 100
			timers[index].Reset(delays[index])
			index = random.IntN(len(timers))
			delays[index] = time.Hour
			timers[index].Stop()
		}
		for _, delay := range delays {
			if delay <= horizon {
				expectedCount++
			}
		}
	})
	limit, visitCount, earlyCount := time.Now().Add(horizon), 0, 0
	allocationCount := testing.AllocsPerRun(10, func() {
		visitCount, earlyCount = 0, 0
		m.VisitTimers(func(timer rt.Timer) bool {
			if visitCount++; !timer.When.After(limit) {
				earlyCount++
			}
			return !timer.When.After(limit)
		})
	})
	m.Close()
	if earlyCount != expectedCount || visitCount > 500 || allocationCount != 0 {
		t.Errorf("earlyCount=%d, visitCount=%d, allocationCount=%v; expected %d, at most 500 and 0", earlyCount, visitCount, allocationCount, expectedCount)
	}
}

func TestJumpClockDropsTicksAndKeepsPhase(t *testing.T) {
	tickCount := 0
	m := startBlocked(
		func() {
			for range time.Tick(time.Second) {
				tickCount++
			}
		},
		func() {
			for {
				time.Sleep(2 * time.Second)
			}
		},
	)
	start, before := time.Now(), listTimers(m)
	m.JumpClock(start.Add(10500 * time.Millisecond))
	for g := range m.Wakeups {
		m.Run(g)
	}
	after := listTimers(m)
	m.Close()
	for index, expected := range [][2]time.Duration{{10000, 11000}, {10500, 12500}} {
		timer := after[index]
		if timer.ArmedAt.Sub(start) != expected[0]*time.Millisecond || timer.When.Sub(start) != expected[1]*time.Millisecond || timer.CallPath != before[index].CallPath {
			t.Errorf("after[%d]=%+v, expected ArmedAt and When at %d ms, and CallPath=%d", index, timer, expected, before[index].CallPath)
		}
	}
	if tickCount != 1 {
		t.Errorf("tickCount=%d, expected 1", tickCount)
	}
}
