// Package bookingsql is the booking example's store on PostgreSQL or SQLite. It is
// production code: it knows only database/sql, and nothing of the simulation that
// its tests run it in.
package bookingsql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/settlesim/settle/examples/booking"
)

// A Dialect is the little that differs between the two databases.
type Dialect struct {
	serial    string // the type of a key that counts up
	forUpdate string
}

// Postgres returns the dialect of PostgreSQL.
func Postgres() Dialect { return Dialect{"bigserial PRIMARY KEY", " FOR UPDATE"} }

// SQLite returns the dialect of SQLite. Its transactions must begin IMMEDIATE,
// which locks every row.
func SQLite() Dialect { return Dialect{"integer PRIMARY KEY AUTOINCREMENT", ""} }

// Migrate creates the tables.
func (d Dialect) Migrate(db *sql.DB) error {
	_, err := db.Exec(`
		CREATE TABLE bookings (
			id text PRIMARY KEY, status text NOT NULL, version bigint NOT NULL,
			held_until bigint NOT NULL, -- in Unix nanoseconds
			confirm_key text NOT NULL);
		CREATE TABLE outbox (
			id ` + d.serial + `, booking text NOT NULL, event text NOT NULL, sent boolean NOT NULL DEFAULT false)`)
	return err
}

// A Store is a [booking.Store].
type Store struct {
	db      *sql.DB
	dialect Dialect
}

// New returns the store in db.
func New(db *sql.DB, dialect Dialect) *Store { return &Store{db, dialect} }

// InTx calls f in a transaction, which it commits only if f returns nil.
func (s *Store) InTx(ctx context.Context, f func(booking.Tx) error) error {
	return s.transact(ctx, func(tx *sql.Tx) error { return f(transaction{tx, s.dialect}) })
}

func (s *Store) transact(ctx context.Context, f func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}

const selectBooking = "SELECT id, status, version, held_until, confirm_key FROM bookings WHERE id = $1"

// Booking returns a booking, or [booking.ErrNotFound].
func (s *Store) Booking(ctx context.Context, id string) (booking.Booking, error) {
	return scanBooking(s.db.QueryRowContext(ctx, selectBooking, id))
}

// Lapsed returns the ids of the first pending bookings that were held until now or earlier.
func (s *Store) Lapsed(ctx context.Context, now time.Time, limit int) ([]string, error) {
	const query = "SELECT id FROM bookings WHERE status = 'pending' AND held_until <= $1 ORDER BY id LIMIT $2"
	rows, err := s.db.QueryContext(ctx, query, now.UnixNano(), limit)
	return collect(rows, err, func(row scanner) (id string, err error) {
		err = row.Scan(&id)
		return id, err
	})
}

// Unsent returns the first outbox rows that are not marked sent.
func (s *Store) Unsent(ctx context.Context, limit int) ([]booking.Row, error) {
	rows, err := s.db.QueryContext(ctx, "SELECT id, event FROM outbox WHERE NOT sent ORDER BY id LIMIT $1", limit)
	return collect(rows, err, scanRow)
}

// After returns the outbox rows with higher ids, sent or not. It is for an audit:
// a row with a lower id may still be about to commit.
func (s *Store) After(ctx context.Context, row int64) ([]booking.Row, error) {
	rows, err := s.db.QueryContext(ctx, "SELECT id, event FROM outbox WHERE id > $1 ORDER BY id", row)
	return collect(rows, err, scanRow)
}

const markSent = "UPDATE outbox SET sent = true WHERE id = $1"

// MarkSent marks an outbox row as sent.
func (s *Store) MarkSent(ctx context.Context, row int64) error {
	_, err := s.db.ExecContext(ctx, markSent, row)
	return err
}

type transaction struct {
	tx      *sql.Tx
	dialect Dialect
}

func (t transaction) Insert(ctx context.Context, b booking.Booking) error {
	result, err := t.tx.ExecContext(ctx, "INSERT INTO bookings VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
		b.ID, string(b.Status), b.Version, b.HeldUntil.UnixNano(), b.ConfirmKey)
	if err != nil {
		return err
	}
	n, err := result.RowsAffected()
	if err == nil && n == 0 {
		return booking.ErrExists
	}
	return err
}

func (t transaction) Lock(ctx context.Context, id string) (booking.Booking, error) {
	return scanBooking(t.tx.QueryRowContext(ctx, selectBooking+t.dialect.forUpdate, id))
}

func (t transaction) Update(ctx context.Context, b booking.Booking) error {
	_, err := t.tx.ExecContext(ctx, "UPDATE bookings SET status = $1, version = $2, held_until = $3, confirm_key = $4 WHERE id = $5",
		string(b.Status), b.Version, b.HeldUntil.UnixNano(), b.ConfirmKey, b.ID)
	return err
}

func (t transaction) Append(ctx context.Context, e booking.Event) error {
	data, err := e.Encode()
	if err == nil {
		_, err = t.tx.ExecContext(ctx, "INSERT INTO outbox (booking, event) VALUES ($1, $2)", e.BookingID, string(data))
	}
	return err
}

type scanner interface{ Scan(...any) error }

func scanBooking(row scanner) (b booking.Booking, err error) {
	var heldUntil int64
	switch err := row.Scan(&b.ID, &b.Status, &b.Version, &heldUntil, &b.ConfirmKey); {
	case errors.Is(err, sql.ErrNoRows):
		return b, booking.ErrNotFound
	case err != nil:
		return b, err
	}
	b.HeldUntil = time.Unix(0, heldUntil)
	return b, nil
}

func scanRow(row scanner) (r booking.Row, err error) {
	var data []byte
	if err := row.Scan(&r.ID, &data); err != nil {
		return r, err
	}
	if r.Event, err = booking.DecodeEvent(data); err != nil {
		return r, fmt.Errorf("outbox row %d: %w", r.ID, err)
	}
	return r, nil
}

// collect takes what a query returned.
func collect[T any](rows *sql.Rows, err error, scan func(scanner) (T, error)) ([]T, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // Err reports it
	var all []T
	for rows.Next() {
		v, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
}
