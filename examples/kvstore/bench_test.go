package kvstore_test

import (
	"context"
	"testing"
	"time"

	"github.com/settlesim/settle/examples/kvstore"
	"github.com/settlesim/settle/sim"
)

// BenchmarkRun times a run of 100 writes, beside one that yields and writes to a map.
func BenchmarkRun(b *testing.B) {
	search := func(scenario func(*sim.Sim)) time.Duration {
		start := time.Now()
		if r := sim.Search(nil, scenario, sim.Runs(b.N)); r.Failure != nil {
			b.Fatal(r.Text)
		}
		return time.Since(start)
	}
	baseline := search(func(s *sim.Sim) {
		m := map[string]int{}
		for i := range 100 {
			s.Yield()
			m["k"] = i
		}
	})
	b.ResetTimer()
	fake := search(func(s *sim.Sim) {
		kv := kvstore.New[int](s, "kv")
		for i := range 100 {
			_ = kv.Set(context.Background(), "k", i, 0)
		}
	})
	b.ReportMetric(float64(baseline)/float64(b.N), "map-ns/op")
	b.ReportMetric(float64(fake)/float64(baseline), "x-map")
}
