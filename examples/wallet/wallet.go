package wallet

import (
	"context"
	"errors"
	"fmt"
	"math"
)

// ErrRejected is wrapped by each error that refuses a request: nothing has
// changed. After any other error the request may or may not have taken effect.
var ErrRejected = errors.New("rejected")

// The reasons for a rejection.
var (
	ErrAmount       = fmt.Errorf("%w: the amount is not positive, or too large", ErrRejected)
	ErrInsufficient = fmt.Errorf("%w: insufficient funds", ErrRejected)
	ErrKeyReused    = fmt.Errorf("%w: the key was used for another payment", ErrRejected)
	ErrStage        = fmt.Errorf("%w: no payment with that key is at a stage that allows it", ErrRejected)
)

// A Service handles requests. Each returns the cents that are available afterwards.
type Service struct{ store Store }

// NewService returns a service on the store.
func NewService(store Store) *Service { return &Service{store} }

// Balance changes nothing.
func (s *Service) Balance(ctx context.Context, account string) (int64, error) {
	b, err := s.store.Balances(ctx, account)
	return b[Available], err
}

// Grant handles the payment provider's webhook for a top-up. The provider may send
// it any number of times, under one key.
func (s *Service) Grant(ctx context.Context, ref Ref, cents int64) (int64, error) {
	return s.open(ctx, ref, Payment{Granted, cents}, Outside, Available)
}

// Reserve sets money aside. A retry under the same key changes nothing.
func (s *Service) Reserve(ctx context.Context, ref Ref, cents int64) (int64, error) {
	return s.open(ctx, ref, Payment{Reserved, cents}, Available, Held)
}

// Capture spends a reservation.
func (s *Service) Capture(ctx context.Context, ref Ref) (int64, error) {
	return s.advance(ctx, ref, Reserved, Captured, Held, Spent)
}

// Release gives up a reservation.
func (s *Service) Release(ctx context.Context, ref Ref) (int64, error) {
	return s.advance(ctx, ref, Reserved, Released, Held, Available)
}

// Refund undoes a capture.
func (s *Service) Refund(ctx context.Context, ref Ref) (int64, error) {
	return s.advance(ctx, ref, Captured, Refunded, Spent, Available)
}

func (s *Service) open(ctx context.Context, ref Ref, fresh Payment, from, to Bucket) (int64, error) {
	if fresh.Cents <= 0 {
		return 0, ErrAmount
	}
	return s.move(ctx, ref, from, to, func(old Payment) (Payment, error) {
		switch {
		case old == Payment{}:
			return fresh, nil
		case old.Cents != fresh.Cents || (old.Stage == Granted) != (fresh.Stage == Granted):
			return old, ErrKeyReused
		}
		return old, nil
	})
}

func (s *Service) advance(ctx context.Context, ref Ref, before, after Stage, from, to Bucket) (int64, error) {
	return s.move(ctx, ref, from, to, func(old Payment) (Payment, error) {
		if old.Stage != before {
			return old, ErrStage
		}
		return Payment{after, old.Cents}, nil
	})
}

// move locks the account and asks next what becomes of the payment. If that
// changes, its money moves, and the ledger records it in the same transaction.
func (s *Service) move(ctx context.Context, ref Ref, from, to Bucket, next func(Payment) (Payment, error)) (int64, error) {
	var b Balances
	err := s.store.InTx(ctx, func(tx Tx) (err error) {
		if b, err = tx.Lock(ctx, ref.Account); err != nil {
			return err
		}
		old, err := tx.Payment(ctx, ref)
		if err != nil {
			return err
		}
		p, err := next(old)
		if err != nil || p == old {
			return err
		}
		if err := tx.SetPayment(ctx, ref, p); err != nil {
			return err
		}
		if err := b.move(from, to, p.Cents); err != nil {
			return err
		}
		if err := tx.SetBalances(ctx, ref.Account, b); err != nil {
			return err
		}
		return tx.Post(ctx, Entry{Ref: ref, From: from, To: to, Cents: p.Cents})
	})
	if err != nil {
		return 0, err
	}
	return b[Available], nil
}

func (b *Balances) move(from, to Bucket, cents int64) error {
	switch {
	case from == Outside && cents > math.MaxInt64+b[Outside]:
		return ErrAmount
	case from == Available && cents > b[Available]:
		return ErrInsufficient
	}
	b[from] -= cents
	b[to] += cents
	return nil
}
