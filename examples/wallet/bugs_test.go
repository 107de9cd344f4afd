package wallet_test

import (
	"context"
	"errors"
	"testing"

	"github.com/settlesim/settle/examples/internal/planted"
	"github.com/settlesim/settle/examples/wallet"
)

func TestBugs(t *testing.T) {
	for _, bug := range []struct {
		name    string
		plant   func(store) wallet.Store
		minimum string
	}{
		// It loses an update or gives a stale reply, and shrinking keeps to the check that failed.
		{"a new account is not locked", inTx(func(t tx) wallet.Tx { return locksRow{t} }), `(.*: grant, grant|linearizable.*: reserve, grant, reserve); faults 0, switches 1`},
		{"webhooks are not remembered", inTx(func(t tx) wallet.Tx { return forgetsWebhooks{t} }), `linearizable.*: grant, (repeat )?grant; faults 0, switches 0`},
		{"a capture leaves the reservation open", inTx(func(t tx) wallet.Tx { return staysReserved{t} }), `invariant.*: grant, reserve, capture; faults 0, switches 0`},
		{"refunds repeat", inTx(func(t tx) wallet.Tx { return staysCaptured{t} }), `.*: grant, reserve, capture, refund, refund; faults 0, switches 0`},
		{"the ledger is written apart", inTx(func(t tx) wallet.Tx { return postsApart{t} }), `invariant.*: grant; (faults 0, switches 1|faults 1, switches 0)`},
		{"a rejection commits", func(db store) wallet.Store { return alwaysCommits{db} }, `.*: (overdraw|reserve); faults 0, switches 0`},
		{"stale cache", func(db store) wallet.Store { return cached{db, map[string]wallet.Balances{}} }, `linearizable.*: grant, balance, (resume|drain), balance; faults 0, switches 1`},
	} {
		t.Run(bug.name, func(t *testing.T) { planted.Check(t, scenario(bug.plant), scenario(correct), bug.minimum) })
	}
}

// inTx plants a bug in each transaction.
func inTx(plant func(tx) wallet.Tx) func(store) wallet.Store {
	return func(db store) wallet.Store { return faultyTx{db, plant} }
}

type faultyTx struct {
	store
	plant func(tx) wallet.Tx
}

func (p faultyTx) InTx(ctx context.Context, f func(wallet.Tx) error) error {
	return p.store.InTx(ctx, func(t wallet.Tx) error { return f(p.plant(t.(tx))) })
}

// locksRow relies on SELECT FOR UPDATE, which locks nothing while the row is missing.
type locksRow struct{ tx }

func (t locksRow) Lock(ctx context.Context, account string) (wallet.Balances, error) {
	b, _, err := t.balances.Lock(ctx, t.conn, account)
	return b, err
}

// forgetsWebhooks keeps no record of a grant, so a duplicate looks new.
type forgetsWebhooks struct{ tx }

func (t forgetsWebhooks) SetPayment(ctx context.Context, ref wallet.Ref, p wallet.Payment) error {
	return t.setUnless(ctx, ref, p, wallet.Granted)
}

// staysReserved does not record a capture.
type staysReserved struct{ tx }

func (t staysReserved) SetPayment(ctx context.Context, ref wallet.Ref, p wallet.Payment) error {
	return t.setUnless(ctx, ref, p, wallet.Captured)
}

// staysCaptured does not record a refund.
type staysCaptured struct{ tx }

func (t staysCaptured) SetPayment(ctx context.Context, ref wallet.Ref, p wallet.Payment) error {
	return t.setUnless(ctx, ref, p, wallet.Refunded)
}

func (t tx) setUnless(ctx context.Context, ref wallet.Ref, p wallet.Payment, forgotten wallet.Stage) error {
	if p.Stage == forgotten {
		return nil
	}
	return t.SetPayment(ctx, ref, p)
}

// postsApart writes the ledger on the pool's connection, not the transaction's.
type postsApart struct{ tx }

func (t postsApart) Post(ctx context.Context, e wallet.Entry) error {
	_, err := t.db.Append(ctx, e.Ref.Account, e)
	return err
}

// alwaysCommits commits where it should roll back.
type alwaysCommits struct{ store }

func (s alwaysCommits) InTx(ctx context.Context, f func(wallet.Tx) error) error {
	conn, err := s.db.Begin(ctx)
	if err != nil {
		return err
	}
	return errors.Join(f(tx{s.store, conn}), conn.Commit())
}

// cached empties its cache before a write, where it should do so after.
type cached struct {
	store
	cache map[string]wallet.Balances
}

func (s cached) InTx(ctx context.Context, f func(wallet.Tx) error) error {
	clear(s.cache)
	return s.store.InTx(ctx, f)
}

func (s cached) Balances(ctx context.Context, account string) (b wallet.Balances, err error) {
	b, hit := s.cache[account]
	if !hit {
		if b, err = s.store.Balances(ctx, account); err == nil {
			s.cache[account] = b
		}
	}
	return b, err
}
