package outbox_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A bank has one counter a key, and an event for each change.
type bank struct {
	db       *outbox.Store[string]
	counters *outbox.Table[string, int]
}

func newBank(s *sim.Sim, options ...outbox.Option) bank {
	db := outbox.New[string](s, "db", options...)
	return bank{db, outbox.NewTable[string, int](db, "counters")}
}

// add adds one to each of the counters, in one transaction.
func (b bank) add(ctx context.Context, keys ...string) error {
	return b.db.InTx(ctx, func(tx *outbox.Tx[string]) error {
		for _, key := range keys {
			if err := b.counters.Insert(ctx, tx, key, 0); err != nil && !errors.Is(err, outbox.ErrExists) {
				return err
			}
			n, _, err := b.counters.Lock(ctx, tx, key)
			if err != nil {
				return err
			}
			if err := b.counters.Put(ctx, tx, key, n+1); err != nil {
				return err
			}
			if _, err := tx.Append(ctx, key, key+strconv.Itoa(n+1)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b bank) balanced() error {
	sum := 0
	for _, e := range b.counters.All() {
		sum += e.Value
	}
	return sim.Diff(sum, len(b.db.Committed()))
}

func TestLocksPreventLostUpdates(t *testing.T) {
	scenario := func(lock bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			b, ctx := newBank(s), s.Context()
			require.NoError(s, b.counters.Put(ctx, b.db, "a", 0))
			read := b.counters.Get
			if lock {
				read = b.counters.Lock
			}
			for range 3 {
				s.Go("add", func() {
					require.NoError(s, b.db.InTx(ctx, func(tx *outbox.Tx[string]) error {
						n, _, err := read(ctx, tx, "a")
						return errors.Join(err, b.counters.Put(ctx, tx, "a", n+1))
					}))
				})
			}
			s.AtRest("three were added", func() error { n, _ := b.counters.Peek("a"); return sim.Diff(3, n) })
		}
	}
	simtest.Finds(t, sched.Invariant, scenario(false))
	simtest.Passes(t, 500, scenario(true))
}

func TestDeadlockRollsBackOneTransaction(t *testing.T) {
	messages := map[string]bool{}
	simtest.Passes(t, 500, func(s *sim.Sim) {
		b, victims := newBank(s), 0
		for _, keys := range [][]string{{"a", "b"}, {"b", "c"}, {"c", "a"}} {
			s.Go("add", func() {
				if err := b.add(s.Context(), keys...); err != nil {
					require.ErrorIs(s, err, outbox.ErrDeadlock)
					victims++
					messages[err.Error()] = true
				}
			})
		}
		s.Settle()
		require.LessOrEqual(s, victims, 1)
		require.Len(s, b.db.Committed(), 6-2*victims)
		require.NoError(s, b.balanced())
	}, sim.Stall(0))
	require.Contains(t, messages, "outbox: deadlock: transaction 3 wants counters[a], held by transaction 1, which is waiting for it; "+
		"transaction 3 was rolled back. Lock rows in one order, or retry")
}

func TestNamedLockExcludes(t *testing.T) {
	simtest.Passes(t, 200, func(s *sim.Sim) {
		db, inside := outbox.New[int](s, "db"), 0
		for range 3 {
			s.Go("hold", func() {
				require.NoError(s, db.InTx(s.Context(), func(tx *outbox.Tx[int]) error {
					require.NoError(s, tx.Lock(s.Context(), "stream"))
					inside++
					s.Yield()
					require.Equal(s, 1, inside)
					inside--
					return nil
				}))
			})
		}
	})
}

func TestCrashRollsBackAndFreesLocks(t *testing.T) {
	simtest.Passes(t, 1, func(s *sim.Sim) {
		b := newBank(s)
		s.PauseAt("db", "commit")
		s.Process("api", func(p *sim.Process) {
			p.Go("add", func() { _ = bank{b.db.For(p), b.counters}.add(p.Context(), "a") })
		})
		s.Settle()
		s.Go("rival", func() { require.NoError(s, b.add(s.Context(), "a")) })
		s.Settle()
		require.Empty(s, b.db.Rows())
		s.Crash("api")
		require.Equal(s, []outbox.Row[string]{{ID: 2, Tx: 2, Key: "a", Payload: "a1"}}, b.db.Rows())
	})
}

func TestCommitsAreAtomicUnderFaultsAndCrashes(t *testing.T) {
	r := simtest.Passes(t, 1000, func(s *sim.Sim) {
		b := newBank(s, outbox.Refused(0.02), outbox.RequestLost(0.1), outbox.ReplyLost(0.1))
		api := b
		s.Process("api", func(p *sim.Process) { api.db = b.db.For(p) }, sim.MayCrash())
		for _, keys := range [][]string{{"a", "b"}, {"b", "a"}} {
			s.Command("add "+keys[0], func(c *sim.Step) { _ = api.add(c.Context(), keys...) }, sim.In("api"), sim.Overlap())
		}
		s.Invariant("rows and events agree", b.balanced)
	})
	require.Contains(t, r.Text, "reply lost")
}

func TestFaults(t *testing.T) {
	for _, test := range []struct {
		fault   string
		err     error
		applied int
	}{
		{"refused", outbox.ErrUnavailable, 0},
		{"request lost", outbox.ErrUnknown, 0},
		{"reply lost", outbox.ErrUnknown, 1},
	} {
		simtest.Passes(t, 1, func(s *sim.Sim) {
			b, mail := newBank(s), outbox.NewEffects[string](s, "mail")
			s.Inject("db", test.fault)
			require.ErrorIs(s, b.add(s.Context(), "a"), test.err)
			require.Len(s, b.db.Rows(), test.applied)
			require.NoError(s, b.add(s.Context(), "a"), "the locks are free again")

			s.Inject("mail", test.fault)
			require.ErrorIs(s, mail.Do(s.Context(), "", "hello"), test.err)
			require.Len(s, mail.Done(), test.applied)
		})
	}
}

func TestTransactionEndsWithItsContext(t *testing.T) {
	simtest.Passes(t, 1, func(s *sim.Sim) {
		db := outbox.New[int](s, "db")
		ctx, cancel := context.WithCancel(s.Context())
		tx, _ := db.Begin(ctx)
		_, err := tx.Append(s.Context(), "a", 1)
		require.NoError(s, err)
		cancel()
		require.ErrorIs(s, tx.Commit(), context.Canceled)
		require.ErrorIs(s, tx.Rollback(), outbox.ErrTxDone)
		_, err = db.Begin(ctx)
		require.ErrorIs(s, err, context.Canceled)
		require.Empty(s, db.Rows())
	})
}

func TestValuesAreCopied(t *testing.T) {
	type value struct {
		bytes []byte
		tags  map[string]*int
	}
	fresh := func() value { return value{[]byte("abc"), map[string]*int{"n": new(1)}} }
	spoil := func(v value) { v.bytes[0], *v.tags["n"] = 'x', 2 }
	simtest.Passes(t, 1, func(s *sim.Sim) {
		ctx, db, mail, v := s.Context(), outbox.New[value](s, "db"), outbox.NewEffects[value](s, "mail"), fresh()
		table := outbox.NewTable[int, value](db, "t")
		_, err := db.Append(ctx, "a", v)
		require.NoError(s, errors.Join(err, table.Put(ctx, db, 1, v), mail.Do(ctx, "k", v)))
		spoil(v)
		for range 2 {
			got, _, _ := table.Get(ctx, db, 1)
			peeked, _ := table.Peek(1)
			rows, _ := db.Select(ctx, outbox.Query{})
			claimed, _ := db.Claim(ctx, outbox.Query{}, time.Second)
			for _, v := range []value{got, peeked, table.All()[0].Value, rows[0].Payload, claimed[0].Payload, db.Rows()[0].Payload, db.Committed()[0], mail.Done()[0]} {
				require.Equal(s, fresh(), v)
				spoil(v)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestIdempotencyKeys(t *testing.T) {
	simtest.Passes(t, 1, func(s *sim.Sim) {
		ctx, cards := s.Context(), outbox.NewEffects[int](s, "cards", outbox.KeyLifetime(time.Hour))
		require.NoError(s, errors.Join(cards.Do(ctx, "k", 5), cards.Do(ctx, "k", 5), cards.Do(ctx, "", 7), cards.Do(ctx, "", 7)))
		require.ErrorIs(s, cards.Do(ctx, "k", 6), outbox.ErrKeyReused)
		s.Advance(time.Hour - 1)
		require.NoError(s, cards.Do(ctx, "k", 5))
		s.Advance(1)
		require.NoError(s, cards.Do(ctx, "k", 5))
		require.Equal(s, []int{5, 7, 7, 5}, cards.Done())
		require.Equal(s, 7, cards.Requests())
	})
}

func TestAdvancesAimAtTheEndOfAKey(t *testing.T) {
	simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
		cards := outbox.NewEffects[int](s, "cards", outbox.KeyLifetime(1000*time.Hour))
		s.Command("charge", func(c *sim.Step) {
			require.NoError(c, cards.Do(c.Context(), "order 1", 10))
			require.Len(c, cards.Done(), 1)
		})
	})
}

func TestAFailedStatementReturnsNothing(t *testing.T) {
	simtest.Passes(t, 1, func(s *sim.Sim) {
		ctx, b := s.Context(), newBank(s)
		require.NoError(s, b.add(ctx, "a"))
		lost := func(result any, err error) {
			s.Helper()
			require.ErrorIs(s, err, outbox.ErrUnknown)
			require.Empty(s, result)
		}
		for _, fault := range []string{"request lost", "reply lost"} {
			s.Inject("db", fault)
			lost(b.db.Claim(ctx, outbox.Query{}, time.Minute))
			s.Inject("db", fault)
			lost(b.db.Append(ctx, "a", "a2"))
			s.Inject("db", fault)
			lost(b.counters.Delete(ctx, b.db, "a"))
		}
	})
}

func TestAQueryThatWaitsSeesNoNewRows(t *testing.T) {
	simtest.Passes(t, 20, func(s *sim.Sim) {
		ctx, db := s.Context(), newBank(s).db
		late, _ := db.Begin(ctx)
		_, _ = late.Append(ctx, "a", "a1")
		id, _ := db.Append(ctx, "b", "b1")
		holder, _ := db.Begin(ctx)
		require.NoError(s, holder.Postpone(ctx, 0, id))

		var rows []outbox.Row[string]
		s.Go("relay", func() { rows, _ = db.Select(ctx, outbox.Query{InOrder: true, Lock: outbox.ForUpdate}) })
		s.Settle()
		require.NoError(s, late.Commit())
		_, _ = db.Append(ctx, "a", "a2")
		require.NoError(s, holder.Commit())
		s.Settle()
		require.Len(s, rows, 1, "a2 must not come without a1")
	})
}

func TestMisuse(t *testing.T) {
	for want, misuse := range map[string]func(*sim.Sim){
		"needs a name":   func(s *sim.Sim) { outbox.New[int](s, "") },
		"from 0 to 1":    func(s *sim.Sim) { outbox.New[int](s, "db", outbox.Refused(2)) },
		"NewRelay needs": func(s *sim.Sim) { outbox.NewRelay(outbox.New[int](s, "db"), nil) },
		"of NewEffects":  func(s *sim.Sim) { outbox.New[int](s, "db", outbox.KeyLifetime(1)) },
		"a Flow needs":   func(s *sim.Sim) { outbox.Verify(s, outbox.Flow[int, int]{}) },
	} {
		require.Contains(t, simtest.Finds(t, sched.Misuse, misuse).Failure.Message, want)
	}
}

func TestBadStatements(t *testing.T) {
	for want, misuse := range map[string]func(*sim.Sim) error{
		`a connection to "other"`: func(s *sim.Sim) error {
			return newBank(s).counters.Put(s.Context(), outbox.New[int](s, "other"), "a", 1)
		},
		"must be positive": func(s *sim.Sim) error {
			_, err := newBank(s).db.Claim(s.Context(), outbox.Query{}, 0)
			return err
		},
		"negative Limit": func(s *sim.Sim) error {
			_, err := newBank(s).db.Select(s.Context(), outbox.Query{Limit: -1})
			return err
		},
	} {
		r := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) { require.NoError(s, misuse(s)) })
		require.Contains(t, r.Failure.Message, want)
	}
}

// fill commits n rows, ten to a key, relays them and checks the result.
func fill(n int) func(*sim.Sim) {
	return func(s *sim.Sim) {
		b := newBank(s)
		var published []string
		for i := range n {
			if err := b.add(s.Context(), fmt.Sprintf("%d-", i%(n/10))); err != nil {
				s.Fatalf("%v", err)
			}
		}
		s.Worker("relay", outbox.NewRelay(b.db, func(_ context.Context, row outbox.Row[string]) error {
			published = append(published, row.Payload)
			return nil
		}).RunOnce)
		verify(s, b, func() []string { return published })
		s.Drain()
	}
}

func TestManyRows(t *testing.T) { simtest.Passes(t, 1, fill(simtest.Soak(5_000, 100_000))) }

func BenchmarkRows(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if r := sim.Search(nil, fill(n), sim.Seed(1), sim.Runs(1)); r.Failure != nil {
					b.Fatal(r.Text)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/row")
		})
	}
}
