package zoo_test

import (
	"context"
	"errors"
	"time"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/outbox"
)

// The adapters in this file put the fakes behind the programs' interfaces.

type (
	store = outbox.Store[zoo.Event]
	tx    = outbox.Tx[zoo.Event]
)

// A conn is a store or a transaction.
type conn interface {
	outbox.Conn
	Append(context.Context, string, zoo.Event) (int64, error)
	Select(context.Context, outbox.Query) ([]outbox.Row[zoo.Event], error)
	MarkSent(context.Context, ...int64) error
	Postpone(context.Context, time.Duration, ...int64) error
	Delete(context.Context, ...int64) error
	OldestOpen(context.Context) (int64, error)
}

type txKey struct{}

// database is a zoo.DB.
type database struct{ store *store }

func (d database) on(ctx context.Context) conn {
	if t, ok := ctx.Value(txKey{}).(*tx); ok {
		return t
	}
	return d.store
}

func (d database) InTx(ctx context.Context, f func(context.Context) error) error {
	return d.store.InTx(ctx, func(t *tx) error { return f(context.WithValue(ctx, txKey{}, t)) })
}

func (d database) Lock(ctx context.Context, name string) error {
	return d.on(ctx).(*tx).Lock(ctx, name)
}

func (d database) OldestOpen(ctx context.Context) (int64, error) { return d.on(ctx).OldestOpen(ctx) }
func (d database) MarkSent(ctx context.Context, id int64) error  { return d.on(ctx).MarkSent(ctx, id) }
func (d database) Delete(ctx context.Context, id int64) error    { return d.on(ctx).Delete(ctx, id) }

func (d database) Postpone(ctx context.Context, id int64, by time.Duration) error {
	return d.on(ctx).Postpone(ctx, by, id)
}

func (d database) Append(ctx context.Context, e zoo.Event) error {
	_, err := d.on(ctx).Append(ctx, e.Key, e)
	return err
}

func (d database) Select(ctx context.Context, q zoo.Query) ([]zoo.Row, error) {
	query := outbox.Query{After: q.After, Unsent: q.Unsent, Due: q.Due, InOrder: q.InOrder, Limit: q.Limit}
	if q.SkipLocked {
		query.Lock = outbox.SkipLocked
	}
	found, err := d.on(ctx).Select(ctx, query)
	rows := make([]zoo.Row, len(found))
	for i, r := range found {
		rows[i] = zoo.Row{ID: r.ID, Tx: r.Tx, Event: r.Payload, Sent: r.Sent}
	}
	return rows, err
}

// table is a zoo.Table.
type table[V any] struct {
	db   database
	rows *outbox.Table[string, V]
}

func tableOn[V any](db *store, rows *outbox.Table[string, V]) zoo.Table[V] {
	return table[V]{database{db}, rows}
}

func (t table[V]) Get(ctx context.Context, key string) (V, bool, error) {
	return t.rows.Get(ctx, t.db.on(ctx), key)
}

func (t table[V]) Lock(ctx context.Context, key string) (V, bool, error) {
	return t.rows.Lock(ctx, t.db.on(ctx), key)
}

func (t table[V]) Insert(ctx context.Context, key string, v V) (bool, error) {
	err := t.rows.Insert(ctx, t.db.on(ctx), key, v)
	if errors.Is(err, outbox.ErrExists) {
		return false, nil
	}
	return err == nil, err
}

func (t table[V]) Put(ctx context.Context, key string, v V) error {
	return t.rows.Put(ctx, t.db.on(ctx), key, v)
}

func (t table[V]) Delete(ctx context.Context, key string) error {
	_, err := t.rows.Delete(ctx, t.db.on(ctx), key)
	return err
}

func (t table[V]) Scan(ctx context.Context, p zoo.Page[V]) ([]V, error) {
	entries, err := t.rows.Scan(ctx, t.db.on(ctx), outbox.Range[string, V]{After: &p.After, Where: p.Where, Limit: p.Limit})
	values := make([]V, len(entries))
	for i, e := range entries {
		values[i] = e.Value
	}
	return values, err
}

func publishTo[T any](q *fakequeue.Queue[T]) zoo.Handler[T] {
	return func(ctx context.Context, v T) error { return q.Publish(ctx, v) }
}

// effectOn makes an effect each time that it is called: there is no idempotency key.
func effectOn[T any](provider *outbox.Effects[T]) zoo.Handler[T] {
	return func(ctx context.Context, v T) error { return provider.Do(ctx, "", v) }
}

// onceOn makes each effect only once: it is its own idempotency key.
func onceOn(provider *outbox.Effects[string]) zoo.Handler[string] {
	return func(ctx context.Context, v string) error { return provider.Do(ctx, v, v) }
}

func jobsOn(db *store, rows *outbox.Table[string, zoo.Job]) zoo.Jobs {
	return zoo.Jobs{DB: database{db}, Rows: tableOn(db, rows)}
}

func consume[T any](q *fakequeue.Queue[T], handle func(context.Context, T, zoo.Receipt) error) {
	q.ConsumeDeliveries(func(ctx context.Context, d *fakequeue.Delivery[T]) error { return handle(ctx, d.Payload, d) })
}

func receiveFrom(q *fakequeue.Queue[string]) func(context.Context) (string, zoo.Receipt, error) {
	return func(ctx context.Context) (string, zoo.Receipt, error) {
		d, err := q.Receive(ctx)
		if err != nil {
			return "", nil, err
		}
		return d.Payload, d, nil
	}
}

// reader is a zoo.Reader.
type reader struct{ member *fakequeue.Member[string] }

// thenLeave has the member leave its group once run has returned.
func (r reader) thenLeave(run func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error { return errors.Join(run(ctx), r.member.Close()) }
}

func (r reader) Receive(ctx context.Context) (zoo.Record, error) {
	record, err := r.member.Receive(ctx)
	return zoo.Record{Value: record.Payload, Offset: record.Offset, Generation: record.Generation}, err
}

func (r reader) Commit(ctx context.Context, next int64) error {
	return r.member.Commit(ctx, fakequeue.Offset{Next: next})
}

func (r reader) CommitIn(ctx context.Context, generation int, next int64) error {
	return r.member.CommitIn(ctx, generation, fakequeue.Offset{Next: next})
}
