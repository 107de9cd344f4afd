package bench_test

import (
	"context"
	"testing"

	"github.com/benbjohnson/clock"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/examples/booking"
	"github.com/settlesim/settle/examples/booking/bookingtest"
	"github.com/settlesim/settle/sim"
)

// forgetsSentRows recognises a retried confirmation only while its outbox row is
// unsent. It takes four steps, and no schedule or fault, so rapid can find it too:
// create, confirm, run the relay, confirm.
func forgetsSentRows() bookingtest.Code {
	code := bookingtest.Correct()
	code.NewService = func(store bookingtest.Store, clock clock.Clock) bookingtest.Service {
		return forgetful{booking.NewService(store, clock), bookingtest.RetryPublishesTwice().NewService(store, clock), store}
	}
	return code
}

type forgetful struct {
	*booking.Service
	repeating bookingtest.Service
	store     bookingtest.Store
}

func (s forgetful) Confirm(ctx context.Context, id, key string) error {
	rows, err := s.store.Unsent(ctx, 100)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if row.Event.BookingID == id && row.Event.Status == booking.Confirmed {
			return s.Service.Confirm(ctx, id, key)
		}
	}
	return s.repeating.Confirm(ctx, id, key)
}

// A score sums up how a shrinker did.
type score struct{ minimal, runs float64 }

func (s *score) add(steps, deviations, runs int) {
	if s.runs += float64(runs); steps == 4 && deviations == 0 {
		s.minimal++
	}
}

// BenchmarkShrinking finds and shrinks one bug on 30 seeds, and has rapid do the
// same. An op is all 30 of ours.
func BenchmarkShrinking(b *testing.B) {
	const seeds = 30
	var ours, theirs score
	for b.Loop() {
		ours = score{}
		for seed := range uint64(seeds) {
			r := sim.Search(nil, bookingtest.InMemory(forgetsSentRows), sim.Seed(seed+1))
			if r.Failure == nil {
				b.Fatal(r.Text)
			}
			ours.add(len(r.Failure.Steps), r.Failure.Faults+r.Failure.Switches, r.Failure.ShrinkRuns)
		}
	}
	for seed := range seeds {
		// Rapid counts up from its seed, so neighbours would share their runs.
		setRapid(b, map[string]any{"checks": 5000, "steps": 30, "seed": (seed + 1) << 32, "nofailfile": true})
		steps, runs := shrinkWithRapid(b)
		theirs.add(steps, 0, runs)
	}
	b.ReportMetric(ours.minimal, "minimal-of-30")
	b.ReportMetric(ours.runs/seeds, "runs/shrink")
	b.ReportMetric(theirs.minimal, "rapid-minimal-of-30")
	b.ReportMetric(theirs.runs/seeds, "rapid-runs/shrink")
	b.ReportMetric(ours.runs/theirs.runs, "x-rapid-runs")
}

// shrinkWithRapid returns the length of the history that rapid reports, which is
// the one it runs last, and how many runs followed the first failure.
func shrinkWithRapid(b *testing.B) (steps, runs int) {
	t := &expectFailure{B: b}
	failed := false
	rapid.Check(t, func(t *rapid.T) {
		if steps = 0; failed {
			runs++
		}
		defer func() { failed = failed || t.Failed() }()
		inBubble(t, func() { runHandWired(t, forgetsSentRows(), &steps) })
	})
	if !t.failed {
		b.Fatal("rapid did not find the bug")
	}
	return steps, runs
}

// expectFailure keeps rapid's report from failing the benchmark.
type expectFailure struct {
	*testing.B
	failed bool
}

func (t *expectFailure) Errorf(string, ...any) { t.failed = true }
func (t *expectFailure) Logf(string, ...any)   {}
func (t *expectFailure) Log(...any)            {}
