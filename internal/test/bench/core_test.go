package bench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/fakeclock"
	"github.com/settlesim/settle/sim"
)

func mustPass(b *testing.B, scenario func(*sim.Sim), options ...sim.Option) sim.Result {
	b.Helper()
	r := sim.Search(nil, scenario, append([]sim.Option{sim.Seed(1)}, options...)...)
	if r.Failure != nil {
		b.Fatal(r.Text)
	}
	return r
}

// BenchmarkEmptyRun is the fixed cost of a run.
func BenchmarkEmptyRun(b *testing.B) {
	b.ReportAllocs()
	mustPass(b, func(*sim.Sim) {}, sim.Runs(b.N))
}

// BenchmarkStep is the cost of a command with one argument and two points, and of
// one check after it.
func BenchmarkStep(b *testing.B) {
	b.ReportAllocs()
	steps, digits := 0, rapid.IntRange(0, 9)
	mustPass(b, func(s *sim.Sim) {
		for _, name := range []string{"a", "b", "c"} {
			s.Command(name, func(c *sim.Step) {
				steps++
				sim.Draw(c, "n", digits)
				s.Yield()
				s.Yield()
			})
		}
		s.Compare("nothing", func() error { return nil })
	}, sim.Runs(b.N))
	b.ReportMetric(float64(b.Elapsed())/float64(steps), "ns/step")
}

// growth times a job at a size and at ten times that. An op is the larger job.
func growth(b *testing.B, size int, job func(size int)) {
	var small time.Duration
	for range b.N {
		b.StopTimer()
		began := time.Now()
		job(size)
		small += time.Since(began)
		b.StartTimer()
		job(10 * size)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(small), "x-tenth")
}

func replayOf(steps int, step string) sim.Option {
	data := []byte(`{"version": 1, "level": "plain", "steps": [`)
	for i := range steps {
		data = fmt.Appendf(data, `{"id": %d, "step": %q, "args": {"n": 1}},`, i+1, step)
	}
	return sim.Replay(append(data[:len(data)-1], "]}"...))
}

func BenchmarkGrowth(b *testing.B) {
	counter := func(failAt int) func(*sim.Sim) {
		return func(s *sim.Sim) {
			n := 0
			s.Command("count", func(c *sim.Step) {
				sim.Draw(c, "n", rapid.IntRange(0, 1))
				if n++; n == failAt {
					c.Fatalf("reached")
				}
			})
		}
	}
	b.Run("steps=10000", func(b *testing.B) {
		growth(b, 1000, func(n int) { mustPass(b, counter(0), sim.Steps(n), sim.Runs(100)) })
	})
	b.Run("replay=10000", func(b *testing.B) {
		growth(b, 1000, func(n int) {
			if sim.Search(nil, counter(n), replayOf(n, "count")).Failure == nil {
				b.Fatal("it passed")
			}
		})
	})
	b.Run("tasks=10000", func(b *testing.B) {
		growth(b, 1000, func(n int) {
			mustPass(b, func(s *sim.Sim) {
				for i := range n {
					s.Go(fmt.Sprint("task ", i), func() { s.Yield(); time.Sleep(time.Duration(i%7) * time.Second); s.Yield() })
				}
			}, sim.Runs(12))
		})
	})
	b.Run("timers=10000", func(b *testing.B) {
		growth(b, 1000, func(n int) {
			mustPass(b, func(s *sim.Sim) {
				clk := fakeclock.New(s)
				for i := range n {
					clk.AfterFunc(time.Duration(i*7919%n)*time.Second, func() {})
				}
				clk.Advance(time.Duration(n) * time.Second)
			}, sim.Runs(2))
		})
	})
	b.Run("ticker=30days", func(b *testing.B) {
		growth(b, 3, func(days int) {
			mustPass(b, func(s *sim.Sim) {
				s.Loop("poller", func(ctx context.Context) error {
					for ticker := time.NewTicker(time.Second); ; s.Yield() {
						select {
						case <-ticker.C:
						case <-ctx.Done():
							return nil
						}
					}
				})
				s.Advance(time.Duration(days) * 24 * time.Hour)
			}, sim.Runs(1))
		})
	})
	b.Run("linearizable=10000", func(b *testing.B) {
		growth(b, 1000, func(n int) {
			mustPass(b, func(s *sim.Sim) {
				sum := 0
				ops := sim.Linearizable(s, "sum", sim.Spec[int, int, int]{Apply: func(sum, n int) (int, int) { return sum + n, sum + n }})
				s.Command("add", func(c *sim.Step) {
					ops.Do(c, 1, func() (int, bool) { s.Yield(); sum++; return sum, true })
				}, sim.Overlap())
			}, sim.Steps(n), sim.Runs(40))
		})
	})
	b.Run("exhaustive=100000", func(b *testing.B) {
		growth(b, 1, func(n int) {
			mustPass(b, func(s *sim.Sim) {
				for i := range 10 {
					s.Command(fmt.Sprint(i), func(*sim.Step) {})
				}
			}, sim.Exhaustive(sim.Bounds{Steps: 4 + n/10}))
		})
	})
}

// BenchmarkWorkers compares the runs of a 10-second search on two workers and on one.
func BenchmarkWorkers(b *testing.B) {
	runs := func(workers int) float64 {
		out := b.TempDir()
		search := exec.Command(os.Args[0], "-test.run=^TestBookingSearch$", "-sim.time=10s", "-sim.out="+out, fmt.Sprint("-sim.workers=", workers))
		output, err := search.CombinedOutput()
		require.NoError(b, err, "%s", output)
		data, err := os.ReadFile(filepath.Join(out, "TestBookingSearch.json"))
		require.NoError(b, err)
		var result struct{ Runs float64 }
		require.NoError(b, json.Unmarshal(data, &result))
		return result.Runs
	}
	for range b.N {
		one, two := runs(1), runs(2)
		b.ReportMetric(one/10, "runs/s")
		b.ReportMetric(two/one, "x-one-worker")
	}
}
