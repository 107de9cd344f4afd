package outbox

import (
	"context"
	"fmt"
	"time"
)

// A Query selects outbox rows, in the order of their ids. The zero value selects
// all that the transaction can see.
type Query struct {
	// After leaves out the ids up to and including this one.
	After int64
	// Unsent leaves out the rows that are marked sent.
	Unsent bool
	// Due leaves out the rows that are leased or postponed.
	Due bool
	// InOrder leaves out a row if an earlier unsent row of its key is left out, for
	// whatever reason. It implies Unsent.
	InOrder bool
	// Lock says whether the rows are locked until the transaction ends.
	Lock Locking
	// Limit, unless zero, is the most rows to return.
	Limit int
}

// Locking is the locking clause of a [Query].
type Locking int

// The locking clauses.
const (
	NoLock     Locking = iota
	ForUpdate          // wait for a row that another transaction has locked
	SkipLocked         // leave such a row out
)

// Select returns the rows that q selects.
func (s *statements[E]) Select(ctx context.Context, q Query) (rows []Row[E], err error) {
	err = s.run(ctx, opSelect, func(st statement) error {
		if rows, err = s.box.query(st, q); err == nil {
			s.box.tell(st, opSelect, q, rows)
		}
		return err
	})
	return rows, err
}

// OldestOpen returns the id of the oldest transaction that may yet commit a row,
// as PostgreSQL's pg_snapshot_xmin does. No row with a lower [Row.Tx] can appear
// any more, so a cursor over (Tx, ID) that stays below it misses nothing.
func (s *statements[E]) OldestOpen(ctx context.Context) (tx int64, err error) {
	err = s.run(ctx, opSelect, func(statement) error {
		tx = s.db.lastTx + 1
		for tx = range s.db.open.after(nil) {
			break
		}
		return nil
	})
	return tx, err
}

// tell records a query and its result in the trace.
func (b *box[E]) tell(st statement, verb string, q Query, rows []Row[E]) {
	st.Eventf(verb)
	st.Detail(func() string {
		text := "outbox rows"
		if q.Unsent || q.InOrder {
			text = "unsent " + text
		}
		if q.After > 0 {
			text += fmt.Sprint(" after ", q.After)
		}
		for _, row := range rows {
			st.Receives(b.rows.find(row.ID).appended)
		}
		return text + " -> " + list(rows, func(r Row[E]) int64 { return r.ID })
	})
}

// A selection is a query in progress.
type selection[E any] struct {
	Query
	st       statement
	now      time.Time
	horizon  int // how many rows had been committed when it began
	rows     []Row[E]
	heldBack map[string]bool // the keys of which a row was left out
	passed   int64           // the id up to which it has looked
	guess    int             // at the number of rows
	obstacle *entry[E]       // the row that it has to wait for
}

func (b *box[E]) query(st statement, q Query) ([]Row[E], error) {
	if q.Limit < 0 || q.Lock < NoLock || q.Lock > SkipLocked {
		return nil, fmt.Errorf("outbox: a query on %q has a negative Limit or an unknown Lock: %+v", b.db.name, q)
	}
	q.Unsent = q.Unsent || q.InOrder
	b.marking = b.marking || q.Unsent
	s := selection[E]{Query: q, st: st, horizon: len(b.committed), passed: q.After, guess: b.rows.len}
	if q.Unsent {
		s.guess = b.unsent.len
	}
	if q.InOrder {
		s.passed = 0
	}
	for {
		s.now = time.Now()
		if from := s.passed; q.Unsent {
			b.unsent.root.walk(&from, func(_ int64, e **entry[E]) bool { return s.consider(*e) })
		} else {
			b.rows.root.walk(&from, func(_ int64, e *entry[E]) bool { return s.consider(e) })
		}
		if s.obstacle == nil {
			return s.rows, nil
		}
		if err := st.await(&s.obstacle.rowLock, s.obstacle); err != nil {
			return nil, err
		}
		s.obstacle = nil
	}
}

// consider takes the row or leaves it out, and reports whether to go on.
func (s *selection[E]) consider(e *entry[E]) bool {
	seen, locked := e.seenBy(s.st.txn), e.blocks(s.st.txn)
	switch row := &seen.value; {
	case e.serial > s.horizon: // an earlier row of its key may have been passed as uncommitted
	case !seen.exists, s.Unsent && row.Sent, s.heldBack[row.Key]:
	case e.id <= s.After, s.Due && row.Due.After(s.now), locked && s.Lock == SkipLocked:
		if s.InOrder {
			if s.heldBack == nil {
				s.heldBack = map[string]bool{}
			}
			s.heldBack[row.Key] = true
		}
	case locked && s.Lock == ForUpdate:
		s.obstacle = e
		return false
	default:
		if s.Lock != NoLock {
			s.st.take(&e.rowLock, e)
		}
		e.noteRead()
		if s.rows == nil {
			s.rows = make([]Row[E], 0, min(s.guess, 8))
		}
		s.rows = append(s.rows, e.box.copy(*row))
	}
	s.passed = e.id
	return s.Limit == 0 || len(s.rows) < s.Limit
}
