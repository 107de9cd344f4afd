package fakequeue_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

var ctx = context.Background()

type (
	delivery = fakequeue.Delivery[string]
	options  = []fakequeue.Option
)

// script runs a hand-written scenario, in which only the faults that it asks for
// strike.
func script(t *testing.T, scenario func(*sim.Sim)) {
	t.Helper()
	simtest.Passes(t, 3, func(s *sim.Sim) {
		s.Advance(0)
		scenario(s)
	})
}

// A bench is a queue of strings, with calls that fail the run on an error.
type bench struct {
	*fakequeue.Queue[string]
	s *sim.Sim
}

// A rule is a script about one queue, named "q".
type rule struct {
	name    string
	options options
	run     func(s *sim.Sim, q bench)
}

func checkRules(t *testing.T, first options, rules []rule) {
	t.Helper()
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			script(t, func(s *sim.Sim) {
				r.run(s, bench{fakequeue.New[string](s, "q", slices.Concat(first, r.options)...), s})
			})
		})
	}
}

func (b bench) in(p *sim.Process) bench { return bench{b.For(p), b.s} }

func (b bench) put(payload string, options ...fakequeue.PublishOption) {
	b.s.Helper()
	require.NoError(b.s, b.Publish(ctx, payload, options...))
}

// get fetches as many messages as it can at once, and expects exactly these.
func (b bench) get(want ...string) []*delivery {
	b.s.Helper()
	return b.fetch(fakequeue.Batch{Max: 10}, want...)
}

func (b bench) one(want string) *delivery {
	b.s.Helper()
	return b.fetch(fakequeue.Batch{}, want)[0]
}

func (b bench) fetch(batch fakequeue.Batch, want ...string) []*delivery {
	b.s.Helper()
	got, err := b.Fetch(ctx, batch)
	require.NoError(b.s, err)
	var payloads []string
	for _, d := range got {
		payloads = append(payloads, d.Payload)
	}
	require.Equal(b.s, want, payloads)
	return got
}

// after expects the messages after exactly d, and none a moment sooner.
func (b bench) after(d time.Duration, want ...string) []*delivery {
	b.s.Helper()
	b.s.Advance(d - 1)
	b.get()
	b.s.Advance(1)
	return b.get(want...)
}

func ok(s *sim.Sim, err error) {
	s.Helper()
	require.NoError(s, err)
}

func fails(s *sim.Sim, want, err error) {
	s.Helper()
	require.ErrorIs(s, err, want)
}

func payloadsOf[T any](messages []fakequeue.Message[T]) (all []T) {
	for _, m := range messages {
		all = append(all, m.Payload)
	}
	return all
}

func wantMisuse(t *testing.T, text string, scenario func(*sim.Sim)) {
	t.Helper()
	if r := simtest.Finds(t, sched.Misuse, scenario); !strings.Contains(r.Failure.Message, text) {
		t.Errorf("want a message with %q, got:\n%s", text, r.Text)
	}
}

func wantMinimum(t *testing.T, r sim.Result, faults int, steps ...string) {
	t.Helper()
	if !slices.Equal(r.Failure.Steps, steps) || r.Failure.Faults != faults {
		t.Errorf("want %q with %d faults, got:\n%s", steps, faults, r.Text)
	}
}
