package outbox

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Relay publishes a store's outbox correctly: every committed row at least
// once, and each key's rows first in order, however many relays run and wherever
// they crash. Use it where the relay is not the code under test.
type Relay[E any] struct {
	store   *Store[E]
	publish func(context.Context, Row[E]) error
}

const (
	relayBatch   = 100
	relayBackoff = time.Second
)

// NewRelay returns a relay that hands each row to publish. An error from publish
// postpones the row, and the rest of its key, by a second.
func NewRelay[E any](store *Store[E], publish func(context.Context, Row[E]) error) *Relay[E] {
	if publish == nil {
		store.db.sim.Misusef("outbox: NewRelay needs a function that publishes the rows of %q", store.db.name)
	}
	return &Relay[E]{store: store, publish: publish}
}

// RunOnce relays one batch. Give it to [sim.Process.Worker].
func (r *Relay[E]) RunOnce(ctx context.Context) error {
	_, err := r.pass(ctx)
	return err
}

// Drain relays batches until no row is left that it can take, or an error occurs.
// It does not wait for rows that are postponed, leased or locked.
func (r *Relay[E]) Drain(ctx context.Context) error {
	for {
		if n, err := r.pass(ctx); n == 0 || err != nil {
			return err
		}
	}
}

// pass holds its rows by locks rather than a lease, so a crash frees them at once.
func (r *Relay[E]) pass(ctx context.Context) (taken int, err error) {
	var failures error
	err = r.store.InTx(ctx, func(tx *Tx[E]) error {
		rows, err := tx.Select(ctx, Query{InOrder: true, Due: true, Lock: SkipLocked, Limit: relayBatch})
		if taken = len(rows); taken == 0 {
			return err
		}
		var sent, failed []int64
		heldBack := map[string]bool{}
		for _, row := range rows {
			if heldBack[row.Key] {
				continue
			}
			if err := r.publish(ctx, row); err != nil {
				failures = errors.Join(failures, fmt.Errorf("publish outbox row %d: %w", row.ID, err))
				failed, heldBack[row.Key] = append(failed, row.ID), true
			} else {
				sent = append(sent, row.ID)
			}
		}
		if len(failed) > 0 {
			if err := tx.Postpone(ctx, relayBackoff, failed...); err != nil {
				return err
			}
		}
		return tx.MarkSent(ctx, sent...)
	})
	return taken, errors.Join(failures, err)
}
