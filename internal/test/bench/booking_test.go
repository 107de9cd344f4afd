package bench_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/examples/booking"
	"github.com/settlesim/settle/examples/booking/bookingtest"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sim"
)

// TestBookingSearch is what BenchmarkBookingHistories runs in worker processes.
func TestBookingSearch(t *testing.T) {
	sim.Check(t, bookingtest.InMemory(bookingtest.Correct), sim.Runs(500))
}

// BenchmarkBookingHistories compares the steps a second of a search with those of
// the same service and model, hand-wired on rapid. Histories have about 30 steps
// in both. An op is 5,000 runs. The baseline has no faults, crashes or schedules.
func BenchmarkBookingHistories(b *testing.B) {
	runs := 5000 * b.N
	result := mustPass(b, bookingtest.InMemory(bookingtest.Correct), sim.Runs(runs))
	b.StopTimer()
	steps := 0
	for _, title := range []string{
		"create", "confirm", "cancel", "run worker relay", "deliver message events", "resume", "drain",
		"advance time", "advance time to the next wake", "stop expirer",
	} {
		steps += result.Counts[title]
	}
	for _, process := range []string{"api", "expirer", "relay", "mailer"} {
		steps += result.Counts["crash "+process] + result.Counts["restart "+process]
	}

	// The same seed makes the same runs on any number of workers.
	search := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^TestBookingSearch$", "-sim.seed=1", "-sim.workers=2", fmt.Sprint("-sim.runs=", runs))
	began := time.Now()
	if output, err := search.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	one, two := float64(steps)/b.Elapsed().Seconds(), float64(steps)/time.Since(began).Seconds()

	setRapid(b, map[string]any{"checks": runs, "steps": 30, "seed": 1})
	baseSteps := 0
	began = time.Now()
	rapid.Check(b, func(t *rapid.T) { inBubble(t, func() { runHandWired(t, bookingtest.Correct(), &baseSteps) }) })
	base := float64(baseSteps) / time.Since(began).Seconds()

	b.ReportMetric(float64(steps)/float64(runs), "steps/run")
	b.ReportMetric(one, "steps/s")
	b.ReportMetric(base, "rapid-steps/s")
	b.ReportMetric(one/base, "x-rapid")
	b.ReportMetric(two/base, "x-rapid-2-workers")
}

// setRapid sets rapid's flags, and leaves synctest's bubbles alone, until b ends.
func setRapid(b *testing.B, values map[string]any) {
	b.Setenv("SIM_SYNCTEST", "off")
	for name, value := range values {
		setting := flag.Lookup("rapid." + name).Value
		old := setting.String()
		if err := setting.Set(fmt.Sprint(value)); err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { _ = setting.Set(old) })
	}
}

// inBubble stands in for rapid.SyncTest, which needs a running test. Rapid ends a
// property by a panic, which has to reach it.
func inBubble(t *rapid.T, f func()) {
	var panicked any
	synctest.Test(new(testing.T), func(*testing.T) {
		defer func() { panicked = recover() }()
		f()
	})
	// Rapid tells a failure from a run that it cut short by the site of the panic.
	if panicked != nil && t.Failed() {
		panic(panicked)
	}
	if panicked != nil {
		panic(panicked)
	}
}

// handWired is the world that one would write without Settle: a map and slices.
// Only one goroutine is awake at a time.
type handWired struct {
	bookings         map[string]booking.Booking
	rows             []booking.Row
	sent             int // of the rows
	published, queue []booking.Event
	mails            []booking.Mail
	mailKeys         map[string]bool
}

func runHandWired(t *rapid.T, code bookingtest.Code, steps *int) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	w := &handWired{bookings: map[string]booking.Booking{}, mailKeys: map[string]bool{}}
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	api, relay, mailer := code.NewService(w, clock.New()), code.NewRelay(w, w.publish), code.NewMailer(w.send)
	go booking.NewExpirer(w, clock.New(), api.Expire, must).Run(ctx) //nolint:errcheck // it ends with ctx
	synctest.Wait()

	model, ids := bookingtest.NewModel(), []string{"b1", "b2", "b3"}
	anyID, anyKey := rapid.SampledFrom(ids), rapid.SampledFrom([]string{"k1", "k2"})
	anySpan := rapid.SampledFrom([]time.Duration{time.Second, 30 * time.Second, time.Minute, booking.Hold})
	deliver := func() {
		must(mailer.Handle(ctx, w.queue[0]))
		w.queue = w.queue[1:]
	}
	advance := func(d time.Duration) {
		time.Sleep(d)
		synctest.Wait()
	}
	actions := map[string]func(*rapid.T){
		"create": func(t *rapid.T) {
			id := anyID.Draw(t, "id")
			model.Replied(id, bookingtest.Create(), api.Create(ctx, id))
		},
		"confirm": func(t *rapid.T) {
			id, key := anyID.Draw(t, "id"), anyKey.Draw(t, "key")
			model.Replied(id, bookingtest.Confirm(key), api.Confirm(ctx, id, key))
		},
		"cancel": func(t *rapid.T) {
			id := anyID.Draw(t, "id")
			model.Replied(id, bookingtest.Cancel, api.Cancel(ctx, id))
		},
		"run relay":    func(*rapid.T) { must(relay.RunOnce(ctx)) },
		"advance time": func(t *rapid.T) { advance(anySpan.Draw(t, "by")) },
		"deliver": func(t *rapid.T) {
			if len(w.queue) == 0 {
				t.Skip()
			}
			deliver()
		},
	}
	for name, action := range actions {
		actions[name] = func(t *rapid.T) { action(t); *steps++ }
	}
	actions[""] = func(*rapid.T) {
		for _, id := range ids {
			b := w.bookings[id]
			model.Observe(id, string(b.Status), b.ConfirmKey, b.HeldUntil)
		}
		must(model.Err())
	}
	t.Repeat(actions)

	advance(time.Minute)
	must(relay.RunOnce(ctx))
	for len(w.queue) > 0 {
		deliver()
	}
	must(w.checkAtRest())
}

func (w *handWired) checkAtRest() error {
	var committed []booking.Event
	for _, row := range w.rows {
		committed = append(committed, row.Event)
	}
	var mails []booking.Mail
	for _, id := range slices.Sorted(maps.Keys(w.bookings)) {
		if w.bookings[id].ConfirmKey != "" {
			mails = append(mails, booking.Mail{BookingID: id})
		}
	}
	self := func(e booking.Event) booking.Event { return e }
	return errors.Join(
		outbox.AllPublished(committed, w.published, self), outbox.OnlyCommitted(committed, w.published, self),
		outbox.InOrder(committed, w.published, self, func(e booking.Event) string { return e.BookingID }),
		outbox.Once(mails, w.mails))
}

func (w *handWired) publish(_ context.Context, e booking.Event) error {
	w.published, w.queue = append(w.published, e), append(w.queue, e)
	return nil
}

func (w *handWired) send(_ context.Context, key string, m booking.Mail) error {
	if !w.mailKeys[key] {
		w.mails, w.mailKeys[key] = append(w.mails, m), true
	}
	return nil
}

// InTx needs no rollback, since nothing fails after a write.
func (w *handWired) InTx(_ context.Context, f func(booking.Tx) error) error { return f(w) }

func (w *handWired) Booking(_ context.Context, id string) (booking.Booking, error) {
	if b, ok := w.bookings[id]; ok {
		return b, nil
	}
	return booking.Booking{}, booking.ErrNotFound
}

func (w *handWired) Lapsed(_ context.Context, now time.Time, _ int) (ids []string, _ error) {
	for id, b := range w.bookings {
		if b.Lapsed(now) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

func (w *handWired) Unsent(context.Context, int) ([]booking.Row, error) { return w.rows[w.sent:], nil }

func (w *handWired) After(_ context.Context, row int64) ([]booking.Row, error) {
	return w.rows[row:], nil
}

func (w *handWired) MarkSent(_ context.Context, row int64) error {
	w.sent = int(row)
	return nil
}

func (w *handWired) Insert(ctx context.Context, b booking.Booking) error {
	if _, ok := w.bookings[b.ID]; ok {
		return booking.ErrExists
	}
	return w.Update(ctx, b)
}

func (w *handWired) Lock(ctx context.Context, id string) (booking.Booking, error) {
	return w.Booking(ctx, id)
}

func (w *handWired) Update(_ context.Context, b booking.Booking) error {
	w.bookings[b.ID] = b
	return nil
}

func (w *handWired) Append(_ context.Context, e booking.Event) error {
	w.rows = append(w.rows, booking.Row{ID: int64(len(w.rows) + 1), Event: e})
	return nil
}
