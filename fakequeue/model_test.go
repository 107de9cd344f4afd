package fakequeue_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

// The model of the default broker: one list, searched from the start each time.
type (
	model struct {
		messages    []*modelled
		maxAttempts int
		retention   time.Duration
	}
	modelled struct {
		id           int
		key, dedupID string
		born, until  time.Time // until is the end of its delay or its lease
		attempts     int
		held         bool
		end          string // "" while it is open
	}
)

const (
	modelLease  = 10 * time.Second
	modelWindow = 20 * time.Second
)

func (m *model) age() {
	for _, x := range m.messages {
		tooOld := x.born.Add(m.retention)
		if x.end == "" && x.held && !x.until.After(time.Now()) && x.until.Before(tooOld) {
			m.fail(x)
		}
		if x.end == "" && !tooOld.After(time.Now()) {
			x.held, x.end = false, "expired"
		}
	}
}

func (m *model) fail(x *modelled) {
	if x.held = false; x.attempts == m.maxAttempts {
		x.end = "dead"
	}
}

func (x *modelled) due() bool { return x.end == "" && !x.held && !x.until.After(time.Now()) }

// next returns what a batch gets after the message before, which may be nil.
func (m *model) next(before *modelled) *modelled {
	if before != nil && before.key != "" {
		rest := m.messages[before.id:]
		i := slices.IndexFunc(rest, func(y *modelled) bool { return y.key == before.key && y.end == "" })
		if i >= 0 && rest[i].due() {
			return rest[i]
		}
	}
	for _, x := range m.messages {
		if x.due() && !slices.ContainsFunc(m.messages, func(y *modelled) bool {
			return x.key != "" && y.key == x.key && y.end == "" && (y.id < x.id || y.held)
		}) {
			return x
		}
	}
	return nil
}

func (m *model) ids(keep func(*modelled) bool) (ids []int) {
	for _, x := range m.messages {
		if keep(x) {
			ids = append(ids, x.id)
		}
	}
	return ids
}

func againstTheModel(m model, options ...fakequeue.Option) func(*sim.Sim) {
	keys, dedupIDs := rapid.SampledFrom([]string{"", "a", "a", "b"}), rapid.SampledFrom([]string{"", "", "", "x", "y"})
	spans := rapid.SampledFrom([]time.Duration{0, 0, time.Second, 15 * time.Second})
	verbs := rapid.SampledFrom([]string{"ack", "nack", "nack", "extend", "reject"})
	options = append(options, fakequeue.NoFaults(), fakequeue.Lease(modelLease), fakequeue.DedupWindow(modelWindow))
	return func(s *sim.Sim) {
		m := m
		q := fakequeue.New[int](s, "q", options...)
		held := sim.NewPool[*fakequeue.Delivery[int]](s)
		s.Command("publish", func(c *sim.Step) {
			x := &modelled{id: len(m.messages) + 1, key: sim.Draw(c, "key", keys), dedupID: sim.Draw(c, "dedup", dedupIDs), born: time.Now()}
			delay := sim.Draw(c, "after", spans)
			id, err := q.Send(ctx, x.id, fakequeue.Key(x.key), fakequeue.After(delay), fakequeue.DedupID(x.dedupID))
			require.NoError(c, err)
			if same := m.ids(func(y *modelled) bool {
				return x.dedupID != "" && y.dedupID == x.dedupID && time.Since(y.born) < modelWindow
			}); same != nil {
				require.Equal(c, same, []int{id})
				return
			}
			require.Equal(c, x.id, id)
			x.until = x.born.Add(delay)
			m.messages = append(m.messages, x)
		})
		s.Command("fetch", func(c *sim.Step) {
			n := sim.Draw(c, "max", rapid.IntRange(1, 3))
			batch, err := q.Fetch(ctx, fakequeue.Batch{Max: n})
			require.NoError(c, err)
			var want, got [][2]int
			for x := m.next(nil); x != nil && len(want) < n; x = m.next(x) {
				x.held, x.until, x.attempts = true, time.Now().Add(modelLease), x.attempts+1
				want = append(want, [2]int{x.id, x.attempts})
			}
			for _, d := range batch {
				got = append(got, [2]int{d.Payload, d.Attempt})
				held.Add(c, d)
			}
			require.Equal(c, want, got)
		})
		s.Command("answer", func(c *sim.Step) {
			d, verb, span := held.Draw(c, "delivery"), sim.Draw(c, "verb", verbs), sim.Draw(c, "span", spans)
			x := m.messages[d.ID-1]
			counts := x.attempts == d.Attempt && x.held
			var err error
			switch verb {
			case "ack":
				err = d.Ack(ctx)
				if counts = x.attempts == d.Attempt && (x.end == "" || x.end == "acked"); counts {
					x.held, x.end = false, "acked"
				}
			case "nack":
				if err = d.Nack(ctx, span); counts {
					x.until = time.Now().Add(max(span, time.Millisecond<<min(x.attempts-1, 10)))
					m.fail(x)
				}
			case "extend":
				if err = d.Extend(ctx, span+time.Second); counts {
					x.until = time.Now().Add(span + time.Second)
				}
			case "reject":
				if err = d.Reject(ctx); counts {
					x.held, x.end = false, "dead"
				}
			}
			if counts != (err == nil) || !counts && !errors.Is(err, fakequeue.ErrLeaseLost) {
				c.Fatalf("%s returned %v; the model says that it counts: %t", verb, err, counts)
			}
		}, sim.When(held.Any), sim.Weight(2))
		s.Compare("the queue matches the model", func() error {
			m.age()
			ended := func(how string) []int { return m.ids(func(x *modelled) bool { return x.end == how }) }
			open, inFlight := ended(""), m.ids(func(x *modelled) bool { return x.held })
			counts := fakequeue.Counts{
				Waiting: len(open) - len(inFlight), InFlight: len(inFlight),
				Delayed: len(m.ids(func(x *modelled) bool { return x.end == "" && !x.held && !x.due() })),
				Acked:   len(ended("acked")), Dead: len(ended("dead")), Expired: len(ended("expired")),
			}
			dead := slices.Sorted(slices.Values(payloadsOf(q.DeadLetters())))
			if counts != q.Counts() {
				return sim.Diff(counts, q.Counts())
			}
			want := [][]int{open, inFlight, ended("acked"), ended("dead")}
			got := [][]int{payloadsOf(q.Pending()), payloadsOf(q.InFlight()), payloadsOf(q.Acked()), dead}
			if !slices.EqualFunc(want, got, slices.Equal) {
				return sim.Diff(want, got)
			}
			return nil
		})
		s.Sometimes("a third attempt", func() bool { return m.ids(func(x *modelled) bool { return x.attempts > 2 }) != nil })
	}
}

func TestTheQueueAgreesWithAModel(t *testing.T) {
	const century = 100 * 365 * 24 * time.Hour
	runs := simtest.Soak(500, 30_000)
	simtest.Passes(t, runs, againstTheModel(model{retention: century}), sim.Steps(80))
	simtest.Passes(t, runs, againstTheModel(model{maxAttempts: 3, retention: 2 * time.Minute},
		fakequeue.DeadLetterAfter(3), fakequeue.Retention(2*time.Minute)), sim.Steps(80))

	t.Run("and disagrees with a wrong one", func(t *testing.T) {
		simtest.Finds(t, "invariant", againstTheModel(model{maxAttempts: 2, retention: century}, fakequeue.DeadLetterAfter(3)))
	})
}
