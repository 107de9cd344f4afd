package bookingtest

import (
	"context"
	"errors"
	"time"

	"github.com/settlesim/settle/examples/booking"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sim"
)

// A Database opens a process's connection to a database that outlives it.
type Database func(*sim.Process) Store

// A Store is the service's store, and the one more query that the test needs.
type Store interface {
	booking.Store
	// After returns the outbox rows with higher ids, sent or not, in the order of
	// their ids.
	After(ctx context.Context, row int64) ([]booking.Row, error)
}

// InMemory returns the [Scenario] of the code on [Memory], with all its faults on.
func InMemory(code func() Code) func(*sim.Sim) {
	return func(s *sim.Sim) {
		Scenario(s, Memory(s, outbox.Refused(0.01), outbox.RequestLost(0.03), outbox.ReplyLost(0.03)), code())
	}
}

// Memory returns an empty database, named "db", on Settle's in-memory store.
func Memory(s *sim.Sim, options ...outbox.Option) Database {
	db := outbox.New[booking.Event](s, "db", options...)
	bookings := outbox.NewTable[string, booking.Booking](db, "bookings")
	return func(p *sim.Process) Store { return &memory{db.For(p), bookings} }
}

type table = outbox.Table[string, booking.Booking]

type memory struct {
	db       *outbox.Store[booking.Event]
	bookings *table
}

func (m *memory) InTx(ctx context.Context, f func(booking.Tx) error) error {
	return m.db.InTx(ctx, func(tx *outbox.Tx[booking.Event]) error { return f(memoryTx{tx, m.bookings}) })
}

func (m *memory) Booking(ctx context.Context, id string) (booking.Booking, error) {
	return found(m.bookings.Get(ctx, m.db, id))
}

func (m *memory) Lapsed(ctx context.Context, now time.Time, limit int) (ids []string, err error) {
	lapsed := func(b booking.Booking) bool { return b.Lapsed(now) }
	entries, err := m.bookings.Scan(ctx, m.db, outbox.Range[string, booking.Booking]{Where: lapsed, Limit: limit})
	for _, e := range entries {
		ids = append(ids, e.Key)
	}
	return ids, err
}

func (m *memory) Unsent(ctx context.Context, limit int) ([]booking.Row, error) {
	return rows(m.db.Select(ctx, outbox.Query{Unsent: true, Limit: limit}))
}

func (m *memory) After(ctx context.Context, row int64) ([]booking.Row, error) {
	return rows(m.db.Select(ctx, outbox.Query{After: row}))
}

func (m *memory) MarkSent(ctx context.Context, row int64) error { return m.db.MarkSent(ctx, row) }

type memoryTx struct {
	tx       *outbox.Tx[booking.Event]
	bookings *table
}

func (m memoryTx) Insert(ctx context.Context, b booking.Booking) error {
	err := m.bookings.Insert(ctx, m.tx, b.ID, b)
	if errors.Is(err, outbox.ErrExists) {
		return booking.ErrExists
	}
	return err
}

func (m memoryTx) Lock(ctx context.Context, id string) (booking.Booking, error) {
	return found(m.bookings.Lock(ctx, m.tx, id))
}

func (m memoryTx) Update(ctx context.Context, b booking.Booking) error {
	return m.bookings.Put(ctx, m.tx, b.ID, b)
}

func (m memoryTx) Append(ctx context.Context, e booking.Event) error {
	_, err := m.tx.Append(ctx, e.BookingID, e)
	return err
}

func found(b booking.Booking, ok bool, err error) (booking.Booking, error) {
	if err == nil && !ok {
		err = booking.ErrNotFound
	}
	return b, err
}

func rows(selected []outbox.Row[booking.Event], err error) ([]booking.Row, error) {
	rows := make([]booking.Row, len(selected))
	for i, row := range selected {
		rows[i] = booking.Row{ID: row.ID, Event: row.Payload}
	}
	return rows, err
}
