package outbox

import (
	"context"
	"fmt"
	"time"
)

// A rowLock is an exclusive lock that lasts until its owner ends.
type rowLock struct{ owner *txn }

// held is something that a transaction has locked.
type held interface {
	release(commit bool)
	// String names it in an error: "bookings[b1]".
	String() string
}

// blocks reports whether t would have to wait for the lock.
func (l *rowLock) blocks(t *txn) bool { return l.owner != nil && l.owner != t }

// take gives the statement's transaction the lock l of h, which must not block it.
func (st statement) take(l *rowLock, h held) {
	t := st.txn
	if l.owner == t {
		return
	}
	if t.id == 0 {
		t.db.lastTx++
		t.id = t.db.lastTx
		*t.db.open.ensure(t.id) = t
	}
	l.owner, t.held = t, append(t.held, h)
}

// await waits until the present owner of the lock l of h has ended. The row may
// be gone by then, or locked again, so the caller must look it up again.
func (st statement) await(l *rowLock, h held) error {
	t, owner := st.txn, l.owner
	// No circle exists yet, so the chain of waits ends.
	for other := owner; other != nil; other = other.waitsFor {
		if other == t {
			st.Eventf("deadlock over")
			st.Detail(h.String)
			return fmt.Errorf("%w: transaction %d wants %v, held by transaction %d, which is waiting for it; "+
				"transaction %[2]d was rolled back. Lock rows in one order, or retry", ErrDeadlock, t.id, h, owner.id)
		}
	}
	st.Eventf("wait for the lock on")
	st.Detail(h.String)
	t.waitsFor = owner
	err := st.Wait(st.ctx, &owner.ended, time.Time{})
	if t.waitsFor = nil; err != nil {
		return err
	}
	return t.usable(st.Call)
}

// Lock takes the lock of that name until the transaction ends, and waits for it
// if need be, as PostgreSQL's pg_advisory_xact_lock does.
func (tx *Tx[E]) Lock(ctx context.Context, name string) error {
	return tx.run(ctx, opLock, func(st statement) error {
		h := namedLock{tx.db, name}
		for {
			l := tx.db.named.ensure(name)
			if !l.blocks(st.txn) {
				st.take(l, h)
				st.Eventf("lock")
				st.Detail(h.String)
				return nil
			}
			if err := st.await(l, h); err != nil {
				return err
			}
		}
	})
}

type namedLock struct {
	db   *database
	name string
}

func (l namedLock) String() string { return fmt.Sprintf("%q", l.name) }

func (l namedLock) release(bool) { l.db.named.remove(l.name) }

// A cell is a row as transactions see it. A writer holds the lock, so there is
// at most one version besides the committed one.
type cell[V any] struct {
	rowLock
	stored version[V]
	draft  *version[V] // the owner's
}

type version[V any] struct {
	value  V
	exists bool
}

func (c *cell[V]) seenBy(t *txn) *version[V] {
	if c.draft != nil && c.owner == t {
		return c.draft
	}
	return &c.stored
}

// write replaces the row for the transaction that has locked it.
func (c *cell[V]) write(value V, exists bool) {
	c.draft, c.owner.wrote = &version[V]{value, exists}, true
}

func (c *cell[V]) unlock(commit bool) {
	if commit && c.draft != nil {
		c.stored = *c.draft
	}
	c.owner, c.draft = nil, nil
}
