package booking

import (
	"context"
	"fmt"
)

// A PublishFunc hands an event to the broker. Nil means that the broker has it.
type PublishFunc func(context.Context, Event) error

// A Relay moves events from the outbox to the broker, each at least once.
type Relay struct {
	store   Store
	publish PublishFunc
}

// NewRelay returns a relay from the store to publish.
func NewRelay(store Store, publish PublishFunc) *Relay { return &Relay{store, publish} }

// RunOnce relays one batch. It marks a row only after publishing it, so a crash
// repeats an event rather than losing it, and it stops at the first failure, so
// no event overtakes another.
func (r *Relay) RunOnce(ctx context.Context) error {
	rows, err := r.store.Unsent(ctx, batchSize)
	if err != nil {
		return fmt.Errorf("read the outbox: %w", err)
	}
	for _, row := range rows {
		if err := r.publish(ctx, row.Event); err != nil {
			return fmt.Errorf("publish row %d: %w", row.ID, err)
		}
		if err := r.store.MarkSent(ctx, row.ID); err != nil {
			return fmt.Errorf("mark row %d: %w", row.ID, err)
		}
	}
	return nil
}
