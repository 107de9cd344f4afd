package simsql

import (
	"context"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/simsql/sqltext"
)

// This file is for the authors of engines.

// ErrCannotSimulate marks an error of the simulation, and not of the database: a
// feature that is not supported, or a server that has gone. An engine's error
// that wraps it fails the run, so production code cannot swallow it.
var ErrCannotSimulate = errors.New("simsql cannot simulate this")

// An Engine is one kind of database. Its methods are called outside the bubble.
// No two calls on an engine and its sessions overlap, except in [Request.Wait].
type Engine interface {
	// Connect opens a session.
	Connect() (Session, error)
	// Reset puts the database in its first state. Every session has been released.
	// It reports whether they must be replaced as well.
	Reset() (reconnect bool, err error)
}

// A Session is a real connection, which is lent to one simulated connection after
// another. Apart from Close, its methods are called inside the bubble, and must
// not sleep or use a goroutine; see [Outside].
type Session interface {
	// Run runs a statement.
	Run(*Request) (Result, error)
	// InTransaction reports whether a transaction is open, even one that has failed.
	InTransaction() bool
	// Release does what the end of a connection would, even to a statement that
	// waits. It reports whether the session is as good as new.
	Release() (reusable bool)
	// Close closes the real connection, if the session was released or not.
	Close() error
}

// A Kind says how a statement was sent.
type Kind uint8

// The kinds of statement.
const (
	Exec Kind = iota
	Query
	Prepare // only to see whether it can be
	Begin
	Commit
	Rollback
	Refuse // nothing is run: leave the session as a failed statement would
)

// A Statement is one request to a database.
type Statement struct {
	Kind    Kind
	SQL     string // of Exec, Query and Prepare
	Effect  sqltext.Effect
	Args    []driver.NamedValue // as production code gave them
	Options driver.TxOptions    // of Begin
}

// A Request is a statement in a run.
type Request struct {
	Statement
	ctx    context.Context
	call   sched.Call
	world  *world
	waited bool
	cut    bool // a wait was cut short, so the session must be released
}

// Wait lets other tasks run while the statement waits for a lock: until ready
// returns true or, if it is not zero, the deadline passes. Ready is asked after
// each statement and release of another session. If Wait returns an error, the
// session may have been released already, and Run must return that error at once.
func (r *Request) Wait(ready func() bool, deadline time.Time) error {
	r.world.wake() // it may have ended a deadlock
	if !r.waited && !ready() {
		r.waited = true
		r.call.Eventf("waits for a lock:")
		r.call.Detail(r.String)
	}
	return r.wait(ready, deadline)
}

// Victim chooses which of the n statements in a deadlock fails. The usual one is 0.
func (r *Request) Victim(n int) int {
	return r.call.Choose(sched.Fault{Name: "another deadlock victim", Odds: 0.5, Default: true}, n)
}

// A waiter is a request that waits.
type waiter struct {
	ready  func() bool
	signal sched.Signal
}

func (r *Request) wait(ready func() bool, deadline time.Time) (err error) {
	w := &waiter{ready: ready}
	r.world.waiters = append(r.world.waiters, w)
	if !deadline.IsZero() {
		r.world.sim.Deadline(deadline)
	}
	for err == nil && !ready() && (deadline.IsZero() || time.Now().Before(deadline)) {
		err = r.call.Wait(r.ctx, &w.signal, deadline)
	}
	r.world.waiters = without(r.world.waiters, w)
	r.cut = err != nil
	return err
}
