package booking

import (
	"context"

	"github.com/benbjohnson/clock"
)

// A Service handles requests. Any number may share a store.
type Service struct {
	store Store
	clock clock.Clock
}

// NewService returns a service on the store.
func NewService(store Store, clock clock.Clock) *Service { return &Service{store, clock} }

// Get returns a booking, or [ErrNotFound].
func (s *Service) Get(ctx context.Context, id string) (Booking, error) {
	if !wellFormed(id) {
		return Booking{}, ErrMalformed
	}
	return s.store.Booking(ctx, id)
}

// Create makes a pending booking, and holds it for [Hold].
func (s *Service) Create(ctx context.Context, id string) error {
	if !wellFormed(id) {
		return ErrMalformed
	}
	now := s.clock.Now()
	b := Booking{ID: id, Status: Pending, Version: 1, HeldUntil: now.Add(Hold)}
	return s.store.InTx(ctx, func(tx Tx) error {
		if err := tx.Insert(ctx, b); err != nil {
			return err
		}
		return tx.Append(ctx, NewEvent(b, now))
	})
}

// Confirm confirms a pending booking, even one whose hold has lapsed and has yet
// to be expired. While the booking stays confirmed, a retry with the same
// idempotency key succeeds and changes nothing.
func (s *Service) Confirm(ctx context.Context, id, key string) error {
	if !wellFormed(key) {
		return ErrMalformed
	}
	return s.change(ctx, id, func(b *Booking) error {
		switch {
		case b.Status == Confirmed && b.ConfirmKey == key:
			return nil
		case b.Status != Pending:
			return ErrNotPending
		}
		b.Status, b.ConfirmKey = Confirmed, key
		return nil
	})
}

// Cancel cancels a pending or confirmed booking.
func (s *Service) Cancel(ctx context.Context, id string) error {
	return s.change(ctx, id, func(b *Booking) error {
		if b.Status == Cancelled {
			return ErrCancelled
		}
		b.Status = Cancelled
		return nil
	})
}

// Expire cancels a booking if its hold has lapsed. It looks again under the lock,
// since a confirmation may have come in after the caller looked.
func (s *Service) Expire(ctx context.Context, id string) error {
	return s.change(ctx, id, func(b *Booking) error {
		if b.Lapsed(s.clock.Now()) {
			b.Status = Cancelled
		}
		return nil
	})
}

// change locks a booking and lets decide move it to another status, which is
// committed together with its event. The lock also keeps one booking's events in
// order in the outbox.
func (s *Service) change(ctx context.Context, id string, decide func(*Booking) error) error {
	if !wellFormed(id) {
		return ErrMalformed
	}
	return s.store.InTx(ctx, func(tx Tx) error {
		b, err := tx.Lock(ctx, id)
		if err != nil {
			return err
		}
		before := b.Status
		if err := decide(&b); err != nil || b.Status == before {
			return err
		}
		b.Version++
		if err := tx.Update(ctx, b); err != nil {
			return err
		}
		return tx.Append(ctx, NewEvent(b, s.clock.Now()))
	})
}
