package wallet_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/examples/wallet"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

func TestWallet(t *testing.T) { sim.Check(t, scenario(correct)) }

func TestSoak(t *testing.T) {
	t.Log(simtest.Passes(t, simtest.Soak(1000, 100_000), scenario(correct)).Text)
}

// clients bounds the requests in flight. More would mostly queue behind one lock.
const clients = 3

func correct(db store) wallet.Store { return db }

// scenario tests the service on a store that plant may have given a bug.
func scenario(plant func(store) wallet.Store) func(*sim.Sim) {
	return func(s *sim.Sim) {
		db := newStore(s, outbox.Refused(0.005), outbox.RequestLost(0.02), outbox.ReplyLost(0.02))
		var api *wallet.Service
		inFlight := 0
		s.Process("api", func(p *sim.Process) { api, inFlight = wallet.NewService(plant(db.For(p))), 0 }, sim.MayCrash())
		inAPI, overlap, clientFree := sim.In("api"), sim.Overlap(), sim.When(func() bool { return inFlight < clients })

		// Requests overlap, even on one account, so no model can follow them step by
		// step. They are recorded, and must fit the spec in some order.
		requests := sim.Linearizable(s, "requests", spec)
		send := func(c *sim.Step, r request, call func() (int64, error)) (accepted bool) {
			got, known := requests.Do(c, r, func() (reply, bool) {
				inFlight++
				available, err := call()
				inFlight--
				return reply{err == nil, available}, err == nil || errors.Is(err, wallet.ErrRejected)
			})
			return known && got.accepted
		}

		anyAccount, anyKey := rapid.SampledFrom(accounts), rapid.SampledFrom([]string{"1", "2", "3"})
		draw := func(c *sim.Step, prefix string, most int64) (wallet.Ref, int64) {
			ref := wallet.Ref{Account: sim.Draw(c, "account", anyAccount), Key: prefix + sim.Draw(c, "key", anyKey)}
			return ref, sim.Draw(c, "cents", rapid.Int64Range(1, most))
		}

		duplicated := false
		s.Command("grant", func(c *sim.Step) {
			ref, cents := draw(c, "webhook", 9)
			accepted := send(c, request{"grant", ref.Account, ref.Key, cents}, func() (int64, error) { return api.Grant(c.Context(), ref, cents) })
			duplicated = duplicated || accepted && c.Repeated()
		}, inAPI, overlap, clientFree, sim.Repeatable())

		reservations := sim.NewPool[wallet.Ref](s)
		s.Command("reserve", func(c *sim.Step) {
			ref, cents := draw(c, "order", 3)
			if send(c, request{"reserve", ref.Account, ref.Key, cents}, func() (int64, error) { return api.Reserve(c.Context(), ref, cents) }) {
				reservations.Add(c, ref)
			}
		}, inAPI, overlap, clientFree, sim.Repeatable())

		onReservation := func(op string, method func(*wallet.Service, context.Context, wallet.Ref) (int64, error)) {
			s.Command(op, func(c *sim.Step) {
				ref := reservations.Draw(c, "reservation")
				send(c, request{op, ref.Account, ref.Key, 0}, func() (int64, error) { return method(api, c.Context(), ref) })
			}, inAPI, overlap, clientFree, sim.When(reservations.Any))
		}
		onReservation("capture", (*wallet.Service).Capture)
		onReservation("release", (*wallet.Service).Release)
		onReservation("refund", (*wallet.Service).Refund)

		s.Command("balance", func(c *sim.Step) {
			account := sim.Draw(c, "account", anyAccount)
			send(c, request{op: "balance", account: account}, func() (int64, error) { return api.Balance(c.Context(), account) })
		}, inAPI, overlap, clientFree)

		s.Command("overdraw", func(c *sim.Step) {
			ref := wallet.Ref{Account: sim.Draw(c, "account", anyAccount), Key: "yacht"}
			sim.Rejected(c, wallet.ErrRejected, db.dump, func() error {
				_, err := api.Reserve(c.Context(), ref, 1_000_000)
				if errors.Is(err, outbox.ErrUnavailable) {
					return wallet.ErrRejected // by the database, and with no change either
				}
				return err
			})
		}, inAPI, sim.Weight(0.2))

		s.Invariant("money is conserved", db.audit)
		s.Sometimes("a webhook comes twice", func() bool { return duplicated })
		s.Sometimes("a capture is refunded", func() bool {
			return slices.ContainsFunc(db.db.Committed(), func(e wallet.Entry) bool { return e.From == wallet.Spent })
		})
	}
}

var accounts = []string{"ann", "bob"}

func (s store) dump() []any { return []any{s.balances.All(), s.payments.All(), s.db.Committed()} }

// audit checks that each account's balances are the sums of its ledger entries,
// and that it holds exactly what is reserved.
func (s store) audit() error {
	ledger, payments := s.db.Committed(), s.payments.All()
	for _, account := range accounts {
		var sums wallet.Balances
		for _, e := range ledger {
			if e.Ref.Account == account {
				sums[e.From] -= e.Cents
				sums[e.To] += e.Cents
			}
		}
		var reserved int64
		for _, p := range payments {
			if p.Value.Stage == wallet.Reserved && strings.HasPrefix(p.Key, account) {
				reserved += p.Value.Cents
			}
		}
		if b, _ := s.balances.Peek(account); b != sums || b[wallet.Held] != reserved || slices.Min(b[wallet.Available:]) < 0 {
			return fmt.Errorf("%s has %v\nthe ledger says %v\nopen reservations come to %d", account, b, sums, reserved)
		}
	}
	return nil
}

func TestAmountsOutOfRange(t *testing.T) {
	simtest.Passes(t, 1, func(s *sim.Sim) {
		db := newStore(s)
		grant := func(key string, cents int64) error {
			_, err := wallet.NewService(db).Grant(s.Context(), wallet.Ref{Account: "ann", Key: key}, cents)
			return err
		}
		require.NoError(s, grant("all", math.MaxInt64))
		for _, cents := range []int64{1, 0, -1} {
			require.ErrorIs(s, grant("more", cents), wallet.ErrAmount)
		}
		require.NoError(s, db.audit())
	})
}
