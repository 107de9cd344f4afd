package bench_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/rt"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func needFullControl(b *testing.B) {
	if sched.Control() != sched.Full {
		b.Skip("it needs full control: go tool settle test")
	}
}

// pipeline has 3 producers send 100 ints, 1 ms apart, through a channel of 4 to 3
// workers that sum under a mutex, which a monitor takes on a 5 ms ticker.
func pipeline() (sum int) {
	const producers, workers, ints = 3, 3, 100
	var mu sync.Mutex
	var producing, working, monitoring sync.WaitGroup
	queue, done := make(chan int, 4), make(chan struct{})
	for p := range producers {
		producing.Go(func() {
			for n := p; n < ints; n += producers {
				queue <- n
				time.Sleep(time.Millisecond)
			}
		})
	}
	for range workers {
		working.Go(func() {
			for n := range queue {
				mu.Lock()
				sum += n
				mu.Unlock()
			}
		})
	}
	monitoring.Go(func() {
		ticker := time.NewTicker(5 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				mu.Lock()
				_ = sum
				mu.Unlock()
			case <-done:
				return
			}
		}
	})
	producing.Wait()
	close(queue)
	working.Wait()
	close(done)
	monitoring.Wait()
	return sum
}

// BenchmarkPipeline is a search with the default strategies. An op is a run.
func BenchmarkPipeline(b *testing.B) {
	needFullControl(b)
	b.ReportAllocs()
	mustPass(b, func(s *sim.Sim) {
		if sum := pipeline(); sum != 4950 {
			s.Fatalf("the sum is %d", sum)
		}
	}, sim.Runs(b.N))
	b.StopTimer()

	b.Setenv("SIM_SYNCTEST", "off")
	began := time.Now()
	for range b.N {
		synctest.Test(new(testing.T), func(*testing.T) { pipeline() })
	}
	b.ReportMetric(float64(b.Elapsed())/float64(time.Since(began)), "x-synctest")
}

// BenchmarkFullSwitch has goroutines that only call Gosched, and so take turns. An
// op is one switch, through the scheduler or on the bare machine. A switch that
// departs from the default is also recorded: BenchmarkYieldSwitch times that.
func BenchmarkFullSwitch(b *testing.B) {
	needFullControl(b)
	for _, goroutines := range []int{10, 10_000} {
		turns := max(100, 10_000/goroutines)
		spin := func() {
			for range turns {
				runtime.Gosched()
			}
		}
		measure := func(b *testing.B, run func() (switches int)) {
			switches := 0
			for switches < b.N {
				switches += run()
			}
			b.StopTimer()
			each := float64(b.Elapsed()) / float64(switches)
			b.ReportMetric(each, "ns/op")
			b.ReportMetric(each/handOff(b), "x-handoff")
		}

		b.Run(fmt.Sprintf("via=scheduler/goroutines=%d", goroutines), func(b *testing.B) {
			e := newEngine()
			defer e.Close()
			measure(b, func() int {
				result := e.Run(engine.Config{}, func(r *engine.Run) {
					for range goroutines {
						r.Root().Go("task", spin)
					}
					r.Settle()
				})
				if result.Failure != nil || result.DecisionCount < goroutines*turns {
					b.Fatalf("failure %v, %d decisions", result.Failure, result.DecisionCount)
				}
				return goroutines * turns
			})
		})
		b.Run(fmt.Sprintf("via=machine/goroutines=%d", goroutines), func(b *testing.B) {
			measure(b, func() int {
				m := rt.Start(rt.Config{Point: func(rt.G, record.SyncOp, unsafe.Pointer, uintptr, bool) bool { return true }})
				defer m.Close()
				for range goroutines {
					m.Go(0, spin)
				}
				for turn := range goroutines * turns {
					m.Run(rt.G(turn % goroutines))
				}
				return goroutines * turns
			})
		})
	}
}
