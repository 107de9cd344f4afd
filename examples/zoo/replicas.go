package zoo

import "context"

// A Retrier sends the messages whose first attempt failed. Each replica runs one.
type Retrier struct {
	DB   DB
	Send Handler[Event]
}

// RunOnce claims nothing, so replicas that scan together take the same rows.
func (r Retrier) RunOnce(ctx context.Context) error {
	return sendRows(ctx, r.DB, Query{Unsent: true}, r.Send)
}

// RunOnceFixed locks the rows first.
func (r Retrier) RunOnceFixed(ctx context.Context) error {
	return r.DB.InTx(ctx, func(ctx context.Context) error {
		return sendRows(ctx, r.DB, Query{Unsent: true, SkipLocked: true}, r.Send)
	})
}
