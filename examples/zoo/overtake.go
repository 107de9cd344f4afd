package zoo

import (
	"context"
	"time"
)

// A RetryRelay publishes the outbox, and postpones a row that fails so that it does
// not hold up the others.
type RetryRelay struct {
	DB      DB
	Publish Handler[Event]
	Backoff time.Duration
}

// RunOnce publishes the first row that is due. That may be the successor of a row
// that was postponed.
func (r RetryRelay) RunOnce(ctx context.Context) error {
	return r.relay(ctx, Query{Unsent: true, Due: true, Limit: 1})
}

// RunOnceFixed holds a key back behind its oldest unsent row.
func (r RetryRelay) RunOnceFixed(ctx context.Context) error {
	return r.relay(ctx, Query{Unsent: true, Due: true, InOrder: true, Limit: 1})
}

func (r RetryRelay) relay(ctx context.Context, next Query) error {
	rows, err := r.DB.Select(ctx, next)
	if err != nil || len(rows) == 0 {
		return err
	}
	if err := r.Publish(ctx, rows[0].Event); err != nil {
		return r.DB.Postpone(ctx, rows[0].ID, r.Backoff)
	}
	return r.DB.MarkSent(ctx, rows[0].ID)
}
