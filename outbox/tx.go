package outbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/settlesim/settle/sched"
)

// A Tx is a transaction. It is for one task at a time.
type Tx[E any] struct {
	statements[E]
	own txn
}

// A Conn is where a statement runs: a *[Tx], or a *[Store] for a transaction of
// that statement alone.
type Conn interface{ conn() session }

// A session is a connection to a database, in a transaction unless txn is nil.
type session struct {
	db      *database
	process *sched.Process
	txn     *txn
}

func (s session) conn() session { return s }

// A txn is the state of a transaction.
type txn struct {
	db       *database
	process  *sched.Process
	ctx      context.Context
	id       int64 // drawn with its first lock
	held     []held
	waitsFor *txn
	ended    sched.Signal
	wrote    bool
	done     bool
	cause    error // of a rollback that its owner did not ask for
}

// A statement is one operation of a transaction, in progress.
type statement struct {
	sched.Call
	ctx context.Context
	txn *txn
}

// run makes one statement. The body is called inside the call on the fake.
func (s session) run(ctx context.Context, op string, body func(statement) error) error {
	call := s.process.Call(sched.Op{On: s.db.name, Name: op})
	defer call.End()
	t := s.txn
	if t == nil {
		t = s.db.borrow(ctx, s.process)
	}
	if err := t.usable(call); err != nil {
		return failed(call, op, err)
	}
	err := ctx.Err()
	switch {
	case err != nil:
		err = failed(call, op, err)
	case s.db.refuses(call):
		err = ErrUnavailable
	default:
		err = body(statement{Call: call, ctx: ctx, txn: t})
	}
	switch {
	case err == nil && s.txn == nil:
		if err = t.commit(call, false); t.id == 0 {
			s.db.spare = t
		}
	case err != nil && (s.txn == nil || !errors.Is(err, ErrExists)):
		t.abort(call, err)
	}
	return err
}

// unless returns the result of a write, unless it failed: a lost reply carries nothing.
func unless[T any](result T, err error) (T, error) {
	if err != nil {
		var none T
		return none, err
	}
	return result, nil
}

// borrow returns a transaction for one statement. Most only read, and checks make
// many, so one that took no lock is used again.
func (db *database) borrow(ctx context.Context, p *sched.Process) *txn {
	t := db.spare
	if db.spare = nil; t == nil {
		t = new(txn)
	}
	*t = txn{db: db, process: p, ctx: ctx}
	return t
}

// usable returns the reason why the transaction cannot go on, if there is one.
func (t *txn) usable(call sched.Call) error {
	switch {
	case t.cause != nil:
		return fmt.Errorf("%w, because of: %w", ErrTxDone, t.cause)
	case t.done:
		return ErrTxDone
	case t.waitsFor != nil:
		return errors.New("outbox: two tasks use one transaction at the same time; give each its own")
	}
	err := t.ctx.Err()
	if err != nil {
		t.abort(call, err)
	}
	return err
}

// Commit makes all the transaction's writes visible at once, and releases its
// locks. After [ErrUnknown] it may have done so or rolled back.
func (tx *Tx[E]) Commit() error {
	call := tx.ending(opCommit)
	defer call.End()
	if err := tx.txn.usable(call); err != nil {
		return failed(call, opCommit, err)
	}
	return tx.txn.commit(call, true)
}

// Rollback undoes the transaction's writes, and releases its locks. It returns
// [ErrTxDone] if the transaction has ended, so it is safe to defer.
func (tx *Tx[E]) Rollback() error {
	call := tx.ending(opRollback)
	defer call.End()
	if tx.txn.done {
		return ErrTxDone
	}
	tx.txn.abort(call, nil)
	return nil
}

// ending begins a commit or a rollback. Nobody can tell when a transaction
// without locks ends, so that is no point.
func (tx *Tx[E]) ending(op string) sched.Call {
	call := tx.process.Peek(tx.db.name)
	if len(tx.txn.held) == 0 {
		return call
	}
	call.End()
	return tx.process.Call(sched.Op{On: tx.db.name, Name: op})
}

func (t *txn) commit(call sched.Call, explicit bool) error {
	if !t.wrote {
		t.end(true)
		return nil
	}
	if t.db.losesRequest(call) {
		t.abort(call, ErrUnknown)
		return ErrUnknown
	}
	t.end(true)
	call.Changed()
	if explicit {
		call.Eventf("commit")
	}
	return t.db.reply(call)
}

func (t *txn) abort(call sched.Call, cause error) {
	if t.done {
		return
	}
	if t.wrote {
		call.Eventf("roll back")
	}
	t.cause = cause
	t.end(false)
}

func (t *txn) end(commit bool) {
	for _, h := range t.held {
		h.release(commit)
	}
	if t.id != 0 {
		t.db.open.remove(t.id)
	}
	t.held, t.waitsFor, t.done = nil, nil, true
	t.ended.Wake()
}
