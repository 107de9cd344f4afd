package outbox

import (
	"fmt"
	"time"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A Row is a row of the outbox.
type Row[E any] struct {
	ID      int64 // from 1, drawn when it was appended
	Tx      int64 // the id of the transaction that appended it; see OldestOpen
	Key     string
	Payload E
	Sent    bool
	Claims  int       // how often it has been claimed
	Due     time.Time // when its lease or postponement ends; zero if it had none
}

// A box holds the outbox rows of a store.
type box[E any] struct {
	db        *database
	payloads  func(E) E
	rows      tree[int64, entry[E]]
	unsent    tree[int64, *entry[E]] // those that some transaction may see as unsent
	dues      tree[int64, int]       // how many unsent rows fall due at each Unix nanosecond
	committed []E
	lastID    int64

	// A relay that follows a cursor never marks a row. Its backlog is the unread ones.
	marking          bool
	unmarked, unread int
}

func (b *box[E]) copy(r Row[E]) Row[E] {
	r.Payload = b.payloads(r.Payload)
	return r
}

type entry[E any] struct {
	cell[Row[E]]
	box      *box[E]
	id       int64
	serial   int  // in box.committed, from 1; 0 before its commit
	read     bool // since its commit
	appended sched.Link
}

func (e *entry[E]) String() string { return fmt.Sprintf("outbox row %d", e.id) }

func (e *entry[E]) release(commit bool) {
	b, existed := e.box, e.stored.exists
	e.count(-1)
	e.unlock(commit)
	e.count(+1)
	switch {
	case !e.stored.exists:
		b.rows.remove(e.id)
	case !existed:
		b.committed = append(b.committed, e.stored.value.Payload)
		e.serial = len(b.committed)
	}
	if !e.pending() {
		b.unsent.remove(e.id)
	}
}

func (e *entry[E]) pending() bool { return e.stored.exists && !e.stored.value.Sent }

// count adds the committed row to the backlog, or takes it out.
func (e *entry[E]) count(n int) {
	if !e.pending() {
		return
	}
	b := e.box
	if b.unmarked += n; !e.read {
		b.unread += n
	}
	if due := e.stored.value.Due; !due.IsZero() {
		rows := b.dues.ensure(due.UnixNano())
		if *rows += n; *rows == 0 {
			b.dues.remove(due.UnixNano())
		}
	}
}

func (e *entry[E]) noteRead() {
	if !e.read && e.pending() {
		e.read = true
		e.box.unread--
	}
}

func (b *box[E]) backlog() sim.Backlog {
	backlog := sim.Backlog{Name: b.db.name, Items: b.unread}
	if b.marking {
		backlog.Items = b.unmarked
	}
	if b.dues.len > 0 {
		now := time.Now().UnixNano()
		for due := range b.dues.after(&now) {
			backlog.Next = time.Unix(0, due)
			break
		}
	}
	if b.db.sim.Tracing() {
		backlog.Describe = b.describe
	}
	return backlog
}

func (b *box[E]) describe() string {
	var ids []int64
	for id, e := range b.unsent.after(nil) {
		if (*e).pending() && (b.marking || !(*e).read) {
			ids = append(ids, id)
		}
	}
	return "outbox rows " + list(ids, func(id int64) int64 { return id })
}
