package outbox

import (
	"context"
	"slices"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A Store is one process's handle on a database whose outbox holds payloads of
// type E. Each statement on it is a transaction of its own.
type Store[E any] struct{ statements[E] }

// A database is what all the handles of a store share, apart from the rows.
type database struct {
	config
	sim     *sim.Sim
	name    string
	watched []*sched.Process      // the living processes that have a handle
	open    tree[int64, *txn]     // the transactions that hold locks, by id
	lastTx  int64                 // the id drawn last
	named   tree[string, rowLock] // for Tx.Lock
	spare   *txn
}

// New returns an empty store, bound to the root process.
func New[E any](s *sim.Sim, name string, options ...Option) *Store[E] {
	db := &database{sim: s, name: name}
	if db.set(s, name, options); db.keyLifetime != 0 {
		s.Misusef("outbox: KeyLifetime is an option of NewEffects, not of the store %q", name)
	}
	box := &box[E]{db: db, payloads: sched.NewCopier[E]()}
	s.AddBacklog(box.backlog)
	return &Store[E]{statements[E]{session{db: db, process: s.Root().Sched()}, box}}
}

// For returns a handle bound to p. When p crashes the handle is cut off, and the
// transactions begun through it are rolled back.
func (s *Store[E]) For(p *sim.Process) *Store[E] {
	db, process := s.db, p.Sched()
	defer process.Peek(db.name).End()
	if !slices.Contains(db.watched, process) {
		db.watched = append(db.watched, process)
		process.OnCrash(func() { db.disconnect(process) })
	}
	return &Store[E]{statements[E]{session{db: db, process: process}, s.box}}
}

func (db *database) disconnect(p *sched.Process) {
	db.watched = slices.DeleteFunc(db.watched, func(other *sched.Process) bool { return other == p })
	var lost []*txn
	for _, t := range db.open.after(nil) {
		if (*t).process == p {
			lost = append(lost, *t)
		}
	}
	for _, t := range lost {
		t.end(false)
	}
}

// peek begins an inspection, which no crash fences and no fault meets.
func (db *database) peek() sched.Call { return db.sim.Root().Sched().Peek(db.name) }

// Begin starts a transaction, which lasts no longer than ctx. End it with Commit
// or Rollback.
func (s *Store[E]) Begin(ctx context.Context) (*Tx[E], error) {
	defer s.process.Peek(s.db.name).End()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	tx := &Tx[E]{statements: s.statements, own: txn{db: s.db, process: s.process, ctx: ctx}}
	tx.txn = &tx.own
	return tx, nil
}

// InTx calls f in a transaction, which it commits if f returns nil and rolls back
// otherwise.
func (s *Store[E]) InTx(ctx context.Context, f func(*Tx[E]) error) error {
	tx, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // ErrTxDone after a commit
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Committed returns the payload of every outbox row that was ever committed,
// deleted or not, in the order of the commits. It is for checks.
func (s *Store[E]) Committed() []E {
	defer s.db.peek().End()
	return sched.Copy(s.box.committed)
}

// Rows returns the committed rows of the outbox, in the order of their ids. It is
// for checks.
func (s *Store[E]) Rows() []Row[E] {
	defer s.db.peek().End()
	rows := make([]Row[E], 0, s.box.rows.len)
	for _, e := range s.box.rows.after(nil) {
		if e.stored.exists {
			rows = append(rows, s.box.copy(e.stored.value))
		}
	}
	return rows
}
