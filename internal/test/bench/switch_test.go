package bench_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/engine/full"
	"github.com/settlesim/settle/internal/engine/plain"
	"github.com/settlesim/settle/internal/record"
)

// handOff returns the time of one unbuffered channel hand-off in a stock bubble.
func handOff(b *testing.B) float64 {
	b.Setenv("SIM_SYNCTEST", "off")
	const rounds = 500_000
	began := time.Now()
	synctest.Test(new(testing.T), func(*testing.T) {
		ping, pong := make(chan int), make(chan int)
		go func() {
			for n := range ping {
				pong <- n
			}
		}()
		for n := range rounds {
			ping <- n
			<-pong
		}
		close(ping)
	})
	return float64(time.Since(began)) / (2 * rounds)
}

// roundRobin switches at every point, so that each Yield is a switch.
type roundRobin struct{}

func (roundRobin) Add(*record.Candidate)    {}
func (roundRobin) Remove(*record.Candidate) {}

func (roundRobin) Pick(d record.Decision) *record.Candidate { return d.Alternatives.At(0) }

// newEngine returns an engine at the highest level of control that the binary has.
func newEngine() *engine.Engine {
	if full.Available() {
		return engine.New(full.NewFactory(new(testing.T)), nil)
	}
	return engine.New(plain.NewFactory(new(testing.T)), nil)
}

// BenchmarkYieldSwitch has 4 tasks that only Yield. An op is one switch, recorded
// as a search records it.
func BenchmarkYieldSwitch(b *testing.B) {
	const tasks, yields = 4, 250
	e := newEngine()
	defer e.Close()
	switches := 0
	for switches < b.N {
		result := e.Run(engine.Config{Strategy: roundRobin{}, Recording: engine.EventsOnFailure}, func(r *engine.Run) {
			for range tasks {
				r.Root().Go("task", func() {
					for range yields {
						r.Yield()
					}
				})
			}
			r.Settle()
		})
		if result.Failure != nil || result.DecisionCount < tasks*yields*9/10 {
			b.Fatalf("failure %v, %d switches", result.Failure, result.DecisionCount)
		}
		switches += tasks * yields
	}
	b.StopTimer()
	each := float64(b.Elapsed()) / float64(switches)
	b.ReportMetric(each, "ns/op")
	b.ReportMetric(each/handOff(b), "x-handoff")
}
