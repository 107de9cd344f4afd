package bookingsql

import (
	"context"
	"database/sql"
	"errors"

	"github.com/settlesim/settle/examples/booking"
)

// claimOldest locks an unsent row that no other relay has, and that is the oldest
// of its booking. SKIP LOCKED alone would pass over a booking's first event, which
// another relay is still publishing, and take its second.
const claimOldest = `
	SELECT id, event FROM outbox o WHERE NOT sent
	AND NOT EXISTS (SELECT FROM outbox WHERE booking = o.booking AND id < o.id AND NOT sent)
	ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED`

// batchSize is how many rows a relay takes in one pass.
const batchSize = 100

// A Relay is one of several that share an outbox on PostgreSQL. Together they
// publish each event at least once, and those of one booking in order.
type Relay struct {
	store   *Store
	publish booking.PublishFunc
	claim   string
}

// NewRelay returns a relay from the store to publish.
func NewRelay(store *Store, publish booking.PublishFunc) *Relay {
	return &Relay{store, publish, claimOldest}
}

// RunOnce relays one batch, each row in a transaction of its own.
func (r *Relay) RunOnce(ctx context.Context) (err error) {
	for i := 0; i < batchSize && err == nil; i++ {
		err = r.store.transact(ctx, func(tx *sql.Tx) error {
			row, err := scanRow(tx.QueryRowContext(ctx, r.claim))
			if err == nil {
				err = r.publish(ctx, row.Event)
			}
			if err == nil {
				_, err = tx.ExecContext(ctx, markSent, row.ID)
			}
			return err
		})
	}
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}
