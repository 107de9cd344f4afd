package zoo

import (
	"context"
	"errors"
)

// A Batch stands for the events that one request has written, which have its ID as
// their key.
type Batch struct {
	ID        string
	Delivered bool
}

// A BatchOutbox delivers each request's events, and later clears them away.
type BatchOutbox struct {
	DB      DB
	Batches Table[Batch]
	Publish Handler[Event]
}

// Submit writes an event and its batch side by side. If the event lands last, the
// batch can be delivered while it is still empty, and the event is then cleared away.
func (o BatchOutbox) Submit(ctx context.Context, e Event) error {
	written := make(chan error, 1)
	go func() { written <- o.DB.Append(ctx, e) }()
	return errors.Join(o.Batches.Put(ctx, e.Key, Batch{ID: e.Key}), <-written)
}

// SubmitFixed writes the batch only once its event is there.
func (o BatchOutbox) SubmitFixed(ctx context.Context, e Event) error {
	if err := o.DB.Append(ctx, e); err != nil {
		return err
	}
	return o.Batches.Put(ctx, e.Key, Batch{ID: e.Key})
}

// Deliver publishes the events of each new batch.
func (o BatchOutbox) Deliver(ctx context.Context) error {
	batches, err := o.Batches.Scan(ctx, Page[Batch]{Where: func(b Batch) bool { return !b.Delivered }})
	for _, b := range batches {
		if err := o.eachRow(ctx, b, func(row Row) error { return o.Publish(ctx, row.Event) }); err != nil {
			return err
		}
		if err := o.Batches.Put(ctx, b.ID, Batch{ID: b.ID, Delivered: true}); err != nil {
			return err
		}
	}
	return err
}

// CleanUp deletes the delivered batches, with their events.
func (o BatchOutbox) CleanUp(ctx context.Context) error {
	batches, err := o.Batches.Scan(ctx, Page[Batch]{Where: func(b Batch) bool { return b.Delivered }})
	for _, b := range batches {
		if err := o.eachRow(ctx, b, func(row Row) error { return o.DB.Delete(ctx, row.ID) }); err != nil {
			return err
		}
		if err := o.Batches.Delete(ctx, b.ID); err != nil {
			return err
		}
	}
	return err
}

func (o BatchOutbox) eachRow(ctx context.Context, b Batch, f func(Row) error) error {
	rows, err := o.DB.Select(ctx, Query{})
	for _, row := range rows {
		if row.Event.Key == b.ID && err == nil {
			err = f(row)
		}
	}
	return err
}
