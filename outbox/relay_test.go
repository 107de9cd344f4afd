package outbox_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func verify(s *sim.Sim, b bank, published func() []string) {
	outbox.Verify(s, outbox.Flow[string, string]{
		Committed: b.db.Committed,
		Published: published,
		ID:        func(e string) string { return e },
		Key:       func(e string) string { return strings.TrimRight(e, "0123456789") },
	})
}

type (
	row     = outbox.Row[string]
	store   = outbox.Store[string]
	publish = func(context.Context, row) error
	pass    = func(context.Context) error
)

// relays runs two relays that may crash, between a bank and a broker that may fail.
func relays(relay func(*store, publish) pass) func(*sim.Sim) {
	return func(s *sim.Sim) {
		b := newBank(s, outbox.RequestLost(0.05), outbox.ReplyLost(0.05))
		broker := outbox.NewEffects[string](s, "broker", outbox.Refused(0.1))
		for _, name := range []string{"r1", "r2"} {
			s.Process(name, func(p *sim.Process) {
				p.Worker(name, relay(b.db.For(p), func(ctx context.Context, r row) error { return broker.For(p).Do(ctx, "", r.Payload) }))
			}, sim.MayCrash())
		}
		s.Command("add", func(c *sim.Step) {
			_ = b.add(c.Context(), sim.Draw(c, "key", rapid.SampledFrom([]string{"a", "b"})))
		}, sim.Overlap())
		verify(s, b, broker.Done)
	}
}

// each calls f for the rows until it fails.
func each(rows []row, err error, f func(row) error) error {
	for i := 0; err == nil && i < len(rows); i++ {
		err = f(rows[i])
	}
	return err
}

func locking(q outbox.Query) func(*store, publish) pass {
	return func(db *store, publish publish) pass {
		return func(ctx context.Context) error {
			return db.InTx(ctx, func(tx *outbox.Tx[string]) error {
				rows, err := tx.Select(ctx, q)
				return each(rows, err, func(r row) error { return cmp.Or(publish(ctx, r), tx.MarkSent(ctx, r.ID)) })
			})
		}
	}
}

func leasing(q outbox.Query, markFirst bool) func(*store, publish) pass {
	return func(db *store, publish publish) pass {
		return func(ctx context.Context) error {
			rows, err := db.Claim(ctx, q, time.Minute)
			return each(rows, err, func(r row) error {
				if markFirst {
					return errors.Join(db.MarkSent(ctx, r.ID), publish(ctx, r))
				}
				if err := publish(ctx, r); err != nil {
					return err
				}
				return db.Delete(ctx, r.ID)
			})
		}
	}
}

func cursor(db *store, publish publish) pass {
	var last int64
	return func(ctx context.Context) error {
		rows, err := db.Select(ctx, outbox.Query{After: last})
		return each(rows, err, func(r row) error {
			if err := publish(ctx, r); err != nil {
				return err
			}
			last = r.ID
			return nil
		})
	}
}

// horizon publishes only the rows of transactions older than any open one.
func horizon(db *store, publish publish) pass {
	var from int64
	return func(ctx context.Context) error {
		oldest, err := db.OldestOpen(ctx)
		if err != nil {
			return err
		}
		rows, err := db.Select(ctx, outbox.Query{})
		rows = slices.DeleteFunc(rows, func(r row) bool { return r.Tx < from || r.Tx >= oldest })
		if err = each(rows, err, func(r row) error { return publish(ctx, r) }); err == nil {
			from = oldest
		}
		return err
	}
}

func TestRelays(t *testing.T) {
	const lost, disordered = "every committed event is published", "published in order"
	for name, test := range map[string]struct {
		relay  func(*store, publish) pass
		breaks string
	}{
		"reference":            {relay: func(db *store, p publish) pass { return outbox.NewRelay(db, p).RunOnce }},
		"for update":           {relay: locking(outbox.Query{Unsent: true, Lock: outbox.ForUpdate, Limit: 1})},
		"skip locked":          {relay: locking(outbox.Query{Unsent: true, Lock: outbox.SkipLocked}), breaks: disordered},
		"skip locked in order": {relay: locking(outbox.Query{InOrder: true, Lock: outbox.SkipLocked})},
		"lease":                {relay: leasing(outbox.Query{}, false), breaks: disordered},
		"lease in order":       {relay: leasing(outbox.Query{InOrder: true}, false)},
		"mark first":           {relay: leasing(outbox.Query{InOrder: true}, true), breaks: lost},
		"cursor":               {relay: cursor, breaks: lost + "|" + disordered},
	} {
		t.Run(name, func(t *testing.T) {
			if test.breaks == "" {
				simtest.Passes(t, simtest.Soak(1000, 50_000), relays(test.relay))
			} else {
				require.Regexp(t, test.breaks, simtest.Finds(t, sched.Invariant, relays(test.relay)).Failure.Name)
			}
		})
	}
}

func TestOldestOpenMakesACursorSafe(t *testing.T) {
	scenario := func(relay func(*store, publish) pass) func(*sim.Sim) {
		return func(s *sim.Sim) {
			b := newBank(s)
			var published []string
			s.Worker("relay", relay(b.db, func(_ context.Context, r row) error { published = append(published, r.Payload); return nil }))
			s.Command("add", func(c *sim.Step) {
				require.NoError(c, b.add(c.Context(), sim.Draw(c, "key", rapid.SampledFrom([]string{"a", "b"}))))
			}, sim.Key("key"))
			verify(s, b, func() []string { return published })
		}
	}
	simtest.Finds(t, sched.Invariant, scenario(cursor))
	simtest.Passes(t, 1000, scenario(horizon))
}

func TestLoneAppendsCanCommitLate(t *testing.T) {
	simtest.Passes(t, 1, func(s *sim.Sim) {
		db := outbox.New[string](s, "db")
		s.PauseAt("db", "commit")
		s.Go("slow", func() { _, _ = db.Append(s.Context(), "a", "first") })
		s.Settle()
		_, _ = db.Append(s.Context(), "b", "second")
		s.Resume()
		require.Equal(s, []string{"second", "first"}, db.Committed())
		require.Equal(s, "first", db.Rows()[0].Payload)
	})
}

func TestPublishBeforeCommitIsFound(t *testing.T) {
	scenario := func(early bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			b := newBank(s, outbox.RequestLost(0.1), outbox.ReplyLost(0.1))
			var published []string
			s.Worker("relay", outbox.NewRelay(b.db, func(_ context.Context, r row) error { published = append(published, r.Payload); return nil }).Drain)
			s.Command("add", func(c *sim.Step) {
				if _, _ = b.db.Append(c.Context(), "a", "a1"); early {
					published = append(published, "a1")
				}
			})
			verify(s, b, func() []string { return published })
		}
	}
	require.Equal(t, "event a1 was published and not committed", simtest.Finds(t, sched.Invariant, scenario(true)).Failure.Message)
	simtest.Passes(t, 300, scenario(false))
}

func TestFailingKeyHoldsBackOnlyItself(t *testing.T) {
	simtest.Passes(t, 1, func(s *sim.Sim) {
		b, ctx, poisoned := newBank(s), s.Context(), errors.New("poisoned")
		var published []string
		relay := outbox.NewRelay(b.db, func(_ context.Context, r row) error {
			if r.Key == "a" && poisoned != nil {
				return poisoned
			}
			published = append(published, r.Payload)
			return nil
		})
		require.NoError(s, b.add(ctx, append(slices.Repeat([]string{"a"}, 250), "b")...))
		require.ErrorIs(s, relay.Drain(ctx), poisoned)
		require.NoError(s, relay.Drain(ctx))
		require.Equal(s, []string{"b1"}, published)
		poisoned = nil
		s.Advance(time.Second)
		require.NoError(s, relay.Drain(ctx))
		verify(s, b, func() []string { return published })
	})
}
