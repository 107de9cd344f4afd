package zoo

import "context"

// A StreamRelay publishes the outbox in order. Several may run at once.
type StreamRelay struct {
	DB      DB
	Publish Handler[Event]
}

// RunOnce locks the rows that it publishes. Another relay skips those, and takes the
// ones that follow them.
func (r StreamRelay) RunOnce(ctx context.Context) error {
	return r.DB.InTx(ctx, func(ctx context.Context) error {
		return sendRows(ctx, r.DB, Query{Unsent: true, SkipLocked: true}, r.Publish)
	})
}

// RunOnceFixed locks the stream, so another relay waits.
func (r StreamRelay) RunOnceFixed(ctx context.Context) error {
	return r.DB.InTx(ctx, func(ctx context.Context) error {
		if err := r.DB.Lock(ctx, "stream"); err != nil {
			return err
		}
		return sendRows(ctx, r.DB, Query{Unsent: true}, r.Publish)
	})
}
