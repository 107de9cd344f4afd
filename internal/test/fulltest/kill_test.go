package fulltest

import (
	"iter"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/engine/full"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/rt"
	"github.com/settlesim/settle/internal/simtest"
)

// A waitObjects holds what the killed goroutines wait on. Consecutive runs share it.
type waitObjects struct {
	mu         sync.Mutex
	rw         sync.RWMutex
	cond       *sync.Cond
	wg         sync.WaitGroup
	unbuffered chan *[64]int
	buffered   chan *[64]int
}

func newWaitObjects() *waitObjects {
	return &waitObjects{cond: sync.NewCond(new(sync.Mutex)), unbuffered: make(chan *[64]int), buffered: make(chan *[64]int, 2)}
}

// callAtDepth calls f under enough frames that the stack grows, and can later shrink.
func callAtDepth(n int, f func()) {
	var frame [16]*int
	frame[n%16] = new(n)
	if n == 0 {
		f()
	} else {
		callAtDepth(n-1, f)
	}
	runtime.KeepAlive(frame)
}

// blockRandomly does something that can block, in each way that there is.
func (objects *waitObjects) blockRandomly() {
	switch rand.IntN(16) {
	case 0:
		runLocked(&objects.mu, func() { time.Sleep(time.Second) })
	case 1:
		runLocked(&objects.rw, runtime.Gosched)
	case 2:
		runLocked(objects.rw.RLocker(), func() { time.Sleep(time.Second) })
	case 3:
		runLocked(objects.cond.L, objects.cond.Wait)
	case 4:
		objects.cond.Signal()
	case 5:
		objects.wg.Wait()
	case 6:
		objects.unbuffered <- new([64]int)
	case 7:
		<-objects.unbuffered
	case 8:
		select {
		case <-objects.unbuffered:
		case <-objects.buffered:
		case <-time.After(time.Second):
		}
	case 9:
		select {
		case objects.buffered <- new([64]int):
		case <-time.Tick(time.Second):
		}
	case 10:
		next, stop := iter.Pull(func(yield func(int) bool) { time.Sleep(time.Second); yield(1) })
		defer stop()
		next()
	case 11:
		defer func() { time.Sleep(time.Second); _ = recover() }()
		panic("in flight")
	case 12:
		callAtDepth(rand.IntN(200), func() { time.Sleep(time.Second) })
	case 13:
		go objects.blockRandomly()
	case 14:
		runLocked(&objects.mu, objects.blockRandomly)
	case 15:
		runLocked(objects.rw.RLocker(), objects.blockRandomly)
	}
}

// killRandomly runs and kills goroutines at random, and leaves the rest to Close.
func (objects *waitObjects) killRandomly(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	m := rt.Start(rt.Config{Seed: seed, Point: func(rt.G, record.SyncOp, unsafe.Pointer, uintptr, bool) bool { return random.IntN(3) == 0 }})
	defer m.Close()
	var all, runnable []rt.G
	crashed := map[rt.G]bool{}
	for range 12 {
		all = append(all, m.Go(0, func() {
			if rand.IntN(100) == 0 {
				runtime.LockOSThread()
			}
			for range 5 {
				objects.blockRandomly()
			}
		}))
	}
	runnable = slices.Clone(all)
	for range 80 {
		for g, born := range m.Wakeups {
			if runnable = append(runnable, g); born {
				all = append(all, g)
			}
		}
		g := all[random.IntN(len(all))]
		switch n := random.IntN(10); {
		case n == 0:
			m.Describe(g)
			if seed%2 == 0 {
				m.Kill(g)
			} else if !crashed[g] {
				crashed[g] = true
				m.Crash(g)
				m.FinishCrash(1)
			}
		case n == 1 || len(runnable) == 0:
			m.AdvanceClock(time.Now().Add(time.Second))
			continue
		default:
			if g = runnable[random.IntN(len(runnable))]; m.Run(g) == rt.Parked {
				continue
			}
		}
		runnable = slices.DeleteFunc(runnable, func(other rt.G) bool { return other == g })
	}
}

// requireUnused hangs or fails unless every lock is free and every queue is empty.
func (objects *waitObjects) requireUnused(t *testing.T) {
	if !objects.mu.TryLock() || !objects.rw.TryLock() {
		t.Fatal("a lock is still held")
	}
	objects.mu.Unlock()
	objects.rw.Unlock()
	objects.cond.L.Lock()
	go runLocked(objects.cond.L, objects.cond.Signal)
	objects.cond.Wait()
	objects.cond.L.Unlock()
	select {
	case objects.unbuffered <- nil:
		t.Fatal("a receiver is still queued")
	case <-objects.unbuffered:
		t.Fatal("a sender is still queued")
	default:
	}
	go objects.wg.Done()
	objects.wg.Wait()
}

func TestKillStress(t *testing.T) {
	for _, procs := range []string{"GOMAXPROCS=1", "GOMAXPROCS=4"} {
		requirePassInChild(t, func() {
			for seed, objects := uint64(0), newWaitObjects(); seed < uint64(simtest.Soak(2000, 50_000)); seed++ {
				objects.wg.Add(1)
				objects.killRandomly(seed)
				objects.requireUnused(t)
			}
		}, "GOGC=1", procs)
	}
}

// An external goroutine sends and signals continuously, so some wakeups are in progress when their goroutine is killed.
func TestKillDuringExternalWakeup(t *testing.T) {
	requirePassInChild(t, func() {
		objects := newWaitObjects()
		objects.wg.Add(1)
		go func() {
			for {
				select {
				case objects.unbuffered <- nil:
				case <-objects.buffered:
				default:
					objects.cond.Signal()
				}
			}
		}()
		for seed := range uint64(simtest.Soak(2000, 50_000)) {
			objects.killRandomly(seed)
		}
	}, "GOMAXPROCS=4")
}

func TestFailingRunsRetainNoMemory(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector's own memory grows with every goroutine")
	}
	e := engine.New(full.NewFactory(t), nil)
	defer e.Close()
	after := func(runs int) (bytes uint64, goroutines int) {
		for seed := range uint64(runs) {
			result := e.Run(engine.Config{Seed: seed}, func(*engine.Run) {
				objects := newWaitObjects()
				objects.wg.Add(1)
				for range 4 {
					go objects.blockRandomly()
				}
				objects.wg.Wait()
			})
			if result.Failure == nil || result.Dependency != "" {
				t.Fatalf("seed %d: %+v", seed, result)
			}
		}
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc + stats.StackInuse, runtime.NumGoroutine()
	}
	bytesBefore, goroutinesBefore := after(5000)
	bytes, goroutines := after(100_000)
	t.Logf("%d KB before, %d KB after", bytesBefore>>10, bytes>>10)
	if bytes > bytesBefore+1<<20 || goroutines > goroutinesBefore {
		t.Errorf("from %d bytes and %d goroutines to %d and %d", bytesBefore, goroutinesBefore, bytes, goroutines)
	}
}
