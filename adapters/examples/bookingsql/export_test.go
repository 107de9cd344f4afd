package bookingsql

import "github.com/settlesim/settle/examples/booking"

// NewCarelessRelay returns a relay that takes any row that is not locked.
func NewCarelessRelay(store *Store, publish booking.PublishFunc) *Relay {
	return &Relay{store, publish, "SELECT id, event FROM outbox WHERE NOT sent ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED"}
}
