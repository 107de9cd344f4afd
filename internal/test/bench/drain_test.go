package bench_test

import (
	"context"
	"testing"
	"time"

	"github.com/settlesim/settle/sim"
)

// BenchmarkIdleTicker is a run of a no-op command beside a 10 ms ticker. The baseline has a one-minute ticker.
func BenchmarkIdleTicker(b *testing.B) {
	search := func(period time.Duration) {
		mustPass(b, func(s *sim.Sim) {
			s.Loop("poller", func(ctx context.Context) error {
				for ticks := time.Tick(period); ; {
					select {
					case <-ticks:
					case <-ctx.Done():
						return nil
					}
				}
			})
			s.Command("no-op", func(*sim.Step) {})
		}, sim.Runs(b.N))
	}
	start := time.Now()
	search(time.Minute)
	baseline := time.Since(start)
	b.ResetTimer()
	search(10 * time.Millisecond)
	b.ReportMetric(float64(b.Elapsed())/float64(baseline), "x-minute")
}

// BenchmarkSleepingTasks is 10 runs of 5,000 tasks that each wake at another instant.
func BenchmarkSleepingTasks(b *testing.B) {
	growth(b, 500, func(taskCount int) {
		mustPass(b, func(s *sim.Sim) {
			finishedCount := 0
			for i := range taskCount {
				s.Go("sleeper", func() {
					time.Sleep(time.Duration(i) * time.Millisecond)
					finishedCount++
				})
			}
			s.AtRest("all finished", func() error { return sim.Diff(taskCount, finishedCount) })
		}, sim.Runs(10))
	})
}
