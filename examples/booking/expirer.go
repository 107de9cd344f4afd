package booking

import (
	"context"
	"fmt"
	"time"

	"github.com/benbjohnson/clock"
)

const (
	sweepEvery = 30 * time.Second
	batchSize  = 100
)

// An Expirer cancels the pending bookings whose holds have lapsed.
type Expirer struct {
	store  Store
	clock  clock.Clock
	expire func(ctx context.Context, id string) error
	report func(error)
}

// NewExpirer returns an expirer that calls expire, usually [Service.Expire], for
// each lapsed hold, and report for each sweep that fails.
func NewExpirer(store Store, clock clock.Clock, expire func(ctx context.Context, id string) error, report func(error)) *Expirer {
	return &Expirer{store, clock, expire, report}
}

// Run sweeps twice a minute until ctx ends. What a sweep fails to do is left for
// the next.
func (e *Expirer) Run(ctx context.Context) error {
	ticker := e.clock.Ticker(sweepEvery)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
			if err := e.sweep(ctx); err != nil && ctx.Err() == nil {
				e.report(err)
			}
		}
	}
	return ctx.Err()
}

func (e *Expirer) sweep(ctx context.Context) error {
	ids, err := e.store.Lapsed(ctx, e.clock.Now(), batchSize)
	if err != nil {
		return fmt.Errorf("find lapsed holds: %w", err)
	}
	for _, id := range ids {
		if err := e.expire(ctx, id); err != nil {
			return fmt.Errorf("expire %q: %w", id, err)
		}
	}
	return nil
}
