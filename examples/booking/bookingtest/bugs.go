package bookingtest

import (
	"context"
	"errors"

	"github.com/benbjohnson/clock"

	"github.com/settlesim/settle/examples/booking"
)

// Each exported function here returns the code with one bug planted. Call it once
// for each run.

// RetryPublishesTwice treats a retried confirmation as a new one.
func RetryPublishesTwice() Code {
	return withConfirm(func(b booking.Booking, key string) (write bool, reply error) {
		if b.Status == booking.Pending || b.Status == booking.Confirmed && b.ConfirmKey == key {
			return true, nil
		}
		return false, booking.ErrNotPending
	})
}

// ConfirmsCancelled guards against a second confirmation, and forgets cancellation.
func ConfirmsCancelled() Code {
	return withConfirm(func(b booking.Booking, key string) (write bool, reply error) {
		if b.Status == booking.Confirmed && b.ConfirmKey != key {
			return false, booking.ErrNotPending
		}
		return b.Status != booking.Confirmed, nil
	})
}

// RejectionChangesState commits a second confirmation's key before it rejects it.
func RejectionChangesState() Code {
	return withConfirm(func(b booking.Booking, key string) (write bool, reply error) {
		switch {
		case b.Status == booking.Cancelled:
			return false, booking.ErrNotPending
		case b.Status == booking.Confirmed && b.ConfirmKey != key:
			return true, booking.ErrNotPending
		}
		return b.Status == booking.Pending, nil
	})
}

// StaleExpiry trusts the expirer's scan, and does not look again under the lock.
func StaleExpiry() Code {
	code := Correct()
	code.NewService = func(store Store, clock clock.Clock) Service { return staleExpiry{booking.NewService(store, clock)} }
	return code
}

type staleExpiry struct{ *booking.Service }

func (s staleExpiry) Expire(ctx context.Context, id string) error { return s.Cancel(ctx, id) }

// MarksBeforePublishing has a relay that marks each row first, and then publishes
// it for as long as it takes. Only a crash in between loses the event.
func MarksBeforePublishing() Code {
	code := Correct()
	code.NewRelay = func(store Store, publish booking.PublishFunc) Relay { return eagerRelay{store, publish} }
	return code
}

type eagerRelay struct {
	store   Store
	publish booking.PublishFunc
}

func (r eagerRelay) RunOnce(ctx context.Context) error {
	rows, err := r.store.Unsent(ctx, 100)
	for _, row := range rows {
		ctx := context.WithoutCancel(ctx) // a graceful stop finishes the row
		err = errors.Join(err, r.store.MarkSent(ctx, row.ID))
		for r.publish(ctx, row.Event) != nil {
			continue
		}
	}
	return err
}

// CursorSkipsLateCommit has a relay that remembers the highest id it has
// published, and asks only for higher ones. But ids are drawn at insert, and rows
// appear at commit.
func CursorSkipsLateCommit() Code {
	code, cursor := Correct(), new(int64) // durable: it outlives the relay's process
	code.NewRelay = func(store Store, publish booking.PublishFunc) Relay { return cursorRelay{store, publish, cursor} }
	return code
}

type cursorRelay struct {
	store   Store
	publish booking.PublishFunc
	cursor  *int64
}

func (r cursorRelay) RunOnce(ctx context.Context) error {
	rows, err := r.store.After(ctx, *r.cursor)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if err := r.publish(ctx, row.Event); err != nil {
			return err
		}
		*r.cursor = row.ID
	}
	return nil
}

// MailsTwice has a mailer that gives its provider no idempotency key.
func MailsTwice() Code {
	code := Correct()
	code.NewMailer = func(send booking.SendFunc) *booking.Mailer {
		return booking.NewMailer(func(ctx context.Context, _ string, m booking.Mail) error { return send(ctx, "", m) })
	}
	return code
}

// A verdict says whether a confirmation of b is written, and what it replies.
type verdict func(b booking.Booking, key string) (write bool, reply error)

func withConfirm(decide verdict) Code {
	code := Correct()
	code.NewService = func(store Store, clock clock.Clock) Service {
		return faultyConfirm{booking.NewService(store, clock), store, clock, decide}
	}
	return code
}

type faultyConfirm struct {
	*booking.Service
	store  Store
	clock  clock.Clock
	decide verdict
}

func (s faultyConfirm) Confirm(ctx context.Context, id, key string) error {
	var reply error
	err := s.store.InTx(ctx, func(tx booking.Tx) error {
		b, err := tx.Lock(ctx, id)
		if err != nil {
			return err
		}
		var write bool
		if write, reply = s.decide(b, key); !write {
			return nil
		}
		b.Status, b.ConfirmKey, b.Version = booking.Confirmed, key, b.Version+1
		if err := tx.Update(ctx, b); err != nil || reply != nil {
			return err
		}
		return tx.Append(ctx, booking.NewEvent(b, s.clock.Now()))
	})
	if err != nil {
		return err
	}
	return reply
}
