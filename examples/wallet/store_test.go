package wallet_test

import (
	"context"

	"github.com/settlesim/settle/examples/wallet"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sim"
)

// store adapts Settle's in-memory store. The ledger is its outbox.
type store struct {
	db       *outbox.Store[wallet.Entry]
	balances *outbox.Table[string, wallet.Balances]
	payments *outbox.Table[string, wallet.Payment]
}

func newStore(s *sim.Sim, options ...outbox.Option) store {
	db := outbox.New[wallet.Entry](s, "db", options...)
	return store{db, outbox.NewTable[string, wallet.Balances](db, "balances"), outbox.NewTable[string, wallet.Payment](db, "payments")}
}

func (s store) For(p *sim.Process) store {
	s.db = s.db.For(p)
	return s
}

func (s store) InTx(ctx context.Context, f func(wallet.Tx) error) error {
	return s.db.InTx(ctx, func(t *outbox.Tx[wallet.Entry]) error { return f(tx{s, t}) })
}

func (s store) Balances(ctx context.Context, account string) (wallet.Balances, error) {
	b, _, err := s.balances.Get(ctx, s.db, account)
	return b, err
}

type tx struct {
	store
	conn *outbox.Tx[wallet.Entry]
}

// Lock locks the account's name, since a missing row cannot be locked.
func (t tx) Lock(ctx context.Context, account string) (wallet.Balances, error) {
	if err := t.conn.Lock(ctx, account); err != nil {
		return wallet.Balances{}, err
	}
	return t.Balances(ctx, account)
}

func (t tx) SetBalances(ctx context.Context, account string, b wallet.Balances) error {
	return t.balances.Put(ctx, t.conn, account, b)
}

func (t tx) Payment(ctx context.Context, ref wallet.Ref) (wallet.Payment, error) {
	p, _, err := t.payments.Get(ctx, t.conn, ref.String())
	return p, err
}

func (t tx) SetPayment(ctx context.Context, ref wallet.Ref, p wallet.Payment) error {
	return t.payments.Put(ctx, t.conn, ref.String(), p)
}

func (t tx) Post(ctx context.Context, e wallet.Entry) error {
	_, err := t.conn.Append(ctx, e.Ref.Account, e)
	return err
}
