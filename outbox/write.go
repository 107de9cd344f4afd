package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/settlesim/settle/sched"
)

// statements are the operations on the outbox, which a Store and a Tx share.
type statements[E any] struct {
	session
	box *box[E]
}

// Append adds a row to the outbox, and returns its id. Others see the row once
// the transaction commits.
func (s *statements[E]) Append(ctx context.Context, key string, payload E) (id int64, err error) {
	err = s.run(ctx, opAppend, func(st statement) error {
		b := s.box
		b.lastID++
		id = b.lastID
		e := b.rows.ensure(id)
		e.box, e.id = b, id
		*b.unsent.ensure(id) = e
		st.take(&e.rowLock, e)
		e.write(Row[E]{ID: id, Tx: st.txn.id, Key: key, Payload: b.payloads(payload)}, true)
		st.Eventf("append outbox row %d:", int(id))
		st.Detail(func() string { return sched.Format(payload) })
		e.appended = st.Sends()
		if s.txn == nil {
			st.Point(opCommit) // even lone inserts can commit out of the order of their ids
		}
		return nil
	})
	return unless(id, err)
}

// MarkSent marks the rows as sent. Like an UPDATE, it passes over an id that has
// no row.
func (s *statements[E]) MarkSent(ctx context.Context, ids ...int64) error {
	return s.update(ctx, opMarkSent, ids, func(st statement, e *entry[E], row Row[E]) {
		if !row.Sent {
			row.Sent = true
			e.write(row, true)
			st.Eventf("mark row %d sent", int(e.id))
		}
	})
}

// Postpone makes the rows due after d from now, in place of any lease. Use it to
// back off after a failure, to extend a lease, or with zero to give one up.
func (s *statements[E]) Postpone(ctx context.Context, d time.Duration, ids ...int64) error {
	return s.update(ctx, opPostpone, ids, func(st statement, e *entry[E], row Row[E]) {
		row.Due = s.db.due(d)
		e.write(row, true)
		st.Eventf("postpone row %d by", int(e.id))
		st.Detail(d.String)
	})
}

// Delete removes the rows from the outbox.
func (s *statements[E]) Delete(ctx context.Context, ids ...int64) error {
	return s.update(ctx, opDelete, ids, func(st statement, e *entry[E], _ Row[E]) {
		e.write(Row[E]{}, false)
		st.Eventf("delete outbox row %d", int(e.id))
	})
}

// update locks each of the rows that the statement can see, and calls change.
func (s *statements[E]) update(ctx context.Context, op string, ids []int64, change func(statement, *entry[E], Row[E])) error {
	return s.run(ctx, op, func(st statement) error {
		s.box.marking = true
		for len(ids) > 0 {
			switch e := s.box.rows.find(ids[0]); {
			case e == nil || !e.seenBy(st.txn).exists:
			case e.blocks(st.txn):
				if err := st.await(&e.rowLock, e); err != nil {
					return err
				}
				continue
			default:
				st.take(&e.rowLock, e)
				change(st, e, e.seenBy(st.txn).value)
			}
			ids = ids[1:]
		}
		return nil
	})
}

// Claim leases the rows that q selects among those that are unsent, due and not
// locked. No claim returns them again until the lease has run out.
func (s *statements[E]) Claim(ctx context.Context, q Query, lease time.Duration) (rows []Row[E], err error) {
	q.Unsent, q.Due = true, true
	if q.Lock == NoLock {
		q.Lock = SkipLocked
	}
	err = s.run(ctx, opClaim, func(st statement) error {
		if lease <= 0 {
			return fmt.Errorf("outbox: a claim on %q has the lease %v; it must be positive", s.db.name, lease)
		}
		if rows, err = s.box.query(st, q); err != nil {
			return err
		}
		if s.box.tell(st, opClaim, q, rows); len(rows) == 0 {
			return nil
		}
		due := s.db.due(lease)
		for i := range rows {
			rows[i].Due = due
			rows[i].Claims++
			s.box.rows.find(rows[i].ID).write(s.box.copy(rows[i]), true)
		}
		st.Detail(func() string { return "for " + lease.String() })
		return nil
	})
	return unless(rows, err)
}

// due returns the instant d from now, and has the search aim at it.
func (db *database) due(d time.Duration) time.Time {
	// Beyond this, Unix nanoseconds overflow.
	const longest = 100 * 365 * 24 * time.Hour
	due := time.Now().Add(min(max(d, 0), longest))
	db.sim.UseTime()
	db.sim.Deadline(due)
	return due
}
