package booking

import (
	"context"
	"time"
)

// A Store is the database: a table of bookings, and an outbox. Each method is one
// SQL statement at READ COMMITTED.
type Store interface {
	// InTx calls f in a transaction, which it commits only if f returns nil.
	InTx(ctx context.Context, f func(Tx) error) error
	// Booking returns a booking, or ErrNotFound.
	Booking(ctx context.Context, id string) (Booking, error)
	// Lapsed returns, in order, the ids of the first pending bookings that were
	// held until now or earlier.
	Lapsed(ctx context.Context, now time.Time, limit int) ([]string, error)
	// Unsent returns the first outbox rows not marked sent, in the order of their ids.
	Unsent(ctx context.Context, limit int) ([]Row, error)
	// MarkSent marks an outbox row as sent.
	MarkSent(ctx context.Context, row int64) error
}

// A Tx is a transaction on a [Store].
type Tx interface {
	// Insert adds a booking, or returns ErrExists.
	Insert(ctx context.Context, b Booking) error
	// Lock returns a booking as SELECT FOR UPDATE does, or ErrNotFound.
	Lock(ctx context.Context, id string) (Booking, error)
	// Update replaces a booking.
	Update(ctx context.Context, b Booking) error
	// Append adds a row to the outbox, with the next id of a sequence.
	Append(ctx context.Context, e Event) error
}

// A Row is a row of the outbox.
type Row struct {
	ID    int64
	Event Event
}
