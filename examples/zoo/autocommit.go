package zoo

import (
	"context"
	"sync/atomic"
	"time"
)

// A Consumer handles records, while a timer commits its offset in the background.
type Consumer struct {
	Reader   Reader
	Handle   Handler[string]
	Interval time.Duration

	fetched, handled atomic.Int64 // the offsets after those records
}

// AutoCommit commits all that was fetched. A crash then skips what was not handled.
func (c *Consumer) AutoCommit(ctx context.Context) error { return c.keepCommitting(ctx, &c.fetched) }

// AutoCommitFixed commits only what was handled.
func (c *Consumer) AutoCommitFixed(ctx context.Context) error {
	return c.keepCommitting(ctx, &c.handled)
}

func (c *Consumer) keepCommitting(ctx context.Context, offset *atomic.Int64) error {
	for committed := int64(0); Sleep(ctx, c.Interval) == nil; {
		if next := offset.Load(); next > committed && c.Reader.Commit(ctx, next) == nil {
			committed = next
		}
	}
	return ctx.Err()
}

// Run handles records until ctx ends.
func (c *Consumer) Run(ctx context.Context) error {
	return eachRecord(ctx, c.Reader, func(ctx context.Context, r Record) error {
		c.fetched.Store(r.Offset + 1)
		if err := c.Handle(ctx, r.Value); err != nil {
			return err
		}
		c.handled.Store(r.Offset + 1)
		return nil
	})
}
