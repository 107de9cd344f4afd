package outbox

import (
	"cmp"
	"context"
	"fmt"

	"github.com/settlesim/settle/sched"
)

// A Table holds rows of type V by key, in a [Store]. Each method but Peek and All
// is a statement on the given connection.
type Table[K cmp.Ordered, V any] struct {
	db     *database
	name   string
	rows   tree[K, keyed[K, V]]
	values func(V) V
}

// NewTable adds an empty table to a store. Like the store, it survives crashes,
// so make it outside any process.
func NewTable[K cmp.Ordered, V any](store Conn, name string) *Table[K, V] {
	return &Table[K, V]{db: store.conn().db, name: name, values: sched.NewCopier[V]()}
}

type keyed[K cmp.Ordered, V any] struct {
	cell[V]
	table *Table[K, V]
	key   K
}

func (r *keyed[K, V]) String() string { return r.table.label(r.key) }

func (r *keyed[K, V]) release(commit bool) {
	if r.unlock(commit); !r.stored.exists {
		r.table.rows.remove(r.key)
	}
}

func (t *Table[K, V]) label(key K) string { return fmt.Sprintf("%s[%v]", t.name, key) }

func (t *Table[K, V]) run(ctx context.Context, on Conn, op string, body func(statement) error) error {
	s := on.conn()
	if s.db != t.db {
		return fmt.Errorf("outbox: the table %q is in the store %q, and was given a connection to %q", t.name, t.db.name, s.db.name)
	}
	return s.run(ctx, op, body)
}

// visible returns the row if the statement can see it.
func (t *Table[K, V]) visible(st statement, key K) *keyed[K, V] {
	if r := t.rows.find(key); r != nil && r.seenBy(st.txn).exists {
		return r
	}
	return nil
}

// lock locks the row and returns it. If the statement sees no such row, it
// returns nil, unless the row is to be created.
func (t *Table[K, V]) lock(st statement, key K, create bool) (*keyed[K, V], error) {
	for {
		var r *keyed[K, V]
		if create {
			r = t.rows.ensure(key)
			r.table, r.key = t, key
		} else if r = t.visible(st, key); r == nil {
			return nil, nil
		}
		if !r.blocks(st.txn) {
			st.take(&r.rowLock, r)
			return r, nil
		}
		if err := st.await(&r.rowLock, r); err != nil {
			return nil, err
		}
	}
}

// read returns a copy of the row r, which may be nil, and records an event.
func (t *Table[K, V]) read(st statement, verb string, key K, r *keyed[K, V]) (value V, found bool) {
	st.Eventf(verb)
	if r == nil {
		st.Detail(func() string { return t.label(key) + " -> none" })
		return value, false
	}
	seen := r.seenBy(st.txn)
	st.Detail(func() string { return fmt.Sprintf("%v -> %s", r, sched.Format(seen.value)) })
	return t.values(seen.value), true
}

// Get returns the row with this key. It takes no lock, and never waits.
func (t *Table[K, V]) Get(ctx context.Context, on Conn, key K) (value V, found bool, err error) {
	err = t.run(ctx, on, opGet, func(st statement) error {
		value, found = t.read(st, opGet, key, t.visible(st, key))
		return nil
	})
	return value, found, err
}

// Lock is Get with SELECT FOR UPDATE. As in SQL, a missing row is not locked.
func (t *Table[K, V]) Lock(ctx context.Context, on Conn, key K) (value V, found bool, err error) {
	err = t.run(ctx, on, opLock, func(st statement) error {
		r, err := t.lock(st, key, false)
		if err == nil {
			value, found = t.read(st, opLock, key, r)
		}
		return err
	})
	return value, found, err
}

// Insert adds a row. It waits for a transaction that is writing the same key. If
// the row exists, it returns [ErrExists] and the transaction can go on, as after
// ON CONFLICT DO NOTHING.
func (t *Table[K, V]) Insert(ctx context.Context, on Conn, key K, value V) error {
	return t.run(ctx, on, opInsert, func(st statement) error {
		for r := t.rows.find(key); r != nil; r = t.rows.find(key) {
			if r.blocks(st.txn) && (r.draft != nil || !r.stored.exists) {
				if err := st.await(&r.rowLock, r); err != nil {
					return err
				}
				continue
			}
			if !r.seenBy(st.txn).exists {
				break
			}
			st.Eventf("cannot insert")
			st.Detail(func() string { return t.label(key) + ": it exists" })
			return fmt.Errorf("%w: %v", ErrExists, r)
		}
		return t.put(st, opInsert, key, value)
	})
}

// Put adds a row or replaces it.
func (t *Table[K, V]) Put(ctx context.Context, on Conn, key K, value V) error {
	return t.run(ctx, on, opPut, func(st statement) error { return t.put(st, opPut, key, value) })
}

func (t *Table[K, V]) put(st statement, verb string, key K, value V) error {
	r, err := t.lock(st, key, true)
	if err != nil {
		return err
	}
	r.write(t.values(value), true)
	st.Eventf(verb)
	st.Detail(func() string { return fmt.Sprintf("%v = %s", r, sched.Format(value)) })
	return nil
}

// Delete removes a row, and reports whether there was one.
func (t *Table[K, V]) Delete(ctx context.Context, on Conn, key K) (found bool, err error) {
	err = t.run(ctx, on, opDelete, func(st statement) error {
		r, err := t.lock(st, key, false)
		if found = r != nil; found {
			var none V
			r.write(none, false)
			st.Eventf(opDelete)
			st.Detail(r.String)
		}
		return err
	})
	return unless(found, err)
}

// An Entry is a row of a [Table].
type Entry[K cmp.Ordered, V any] struct {
	Key   K
	Value V
}

// A Range says which rows a scan returns. The zero value means all.
type Range[K cmp.Ordered, V any] struct {
	// After, unless nil, leaves out the keys up to and including this one.
	After *K
	// Where, unless nil, leaves out the rows for which it is false. It must not
	// block, use a fake or change its argument.
	Where func(V) bool
	// Limit, unless zero, is the most rows to return.
	Limit int
}

// Scan returns rows in the order of their keys. It takes no locks, and never waits.
func (t *Table[K, V]) Scan(ctx context.Context, on Conn, r Range[K, V]) (entries []Entry[K, V], err error) {
	err = t.run(ctx, on, opScan, func(st statement) error {
		if r.Limit < 0 {
			return fmt.Errorf("outbox: a scan of %q has the negative limit %d", t.name, r.Limit)
		}
		entries = t.scan(st.txn, r)
		st.Eventf(opScan)
		st.Detail(func() string { return t.name + " -> " + list(entries, func(e Entry[K, V]) K { return e.Key }) })
		return nil
	})
	return entries, err
}

func (t *Table[K, V]) scan(by *txn, r Range[K, V]) (entries []Entry[K, V]) {
	for key, row := range t.rows.after(r.After) {
		if seen := row.seenBy(by); seen.exists && (r.Where == nil || r.Where(seen.value)) {
			if entries = append(entries, Entry[K, V]{key, t.values(seen.value)}); len(entries) == r.Limit {
				break
			}
		}
	}
	return entries
}

// Peek returns the committed row with this key. It is for checks.
func (t *Table[K, V]) Peek(key K) (value V, found bool) {
	defer t.db.peek().End()
	if r := t.rows.find(key); r != nil {
		return t.values(r.stored.value), r.stored.exists
	}
	return value, false
}

// All returns the committed rows, in the order of their keys. It is for checks.
func (t *Table[K, V]) All() []Entry[K, V] {
	defer t.db.peek().End()
	return t.scan(nil, Range[K, V]{})
}
