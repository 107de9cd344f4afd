package simpostgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/settlesim/settle/simsql"
)

// Whenever a task goes on, each statement in the server has either ended or waits
// for a lock of one of our sessions. So no real time shows in a run. Apart from
// runWatched, checkEarly and settleOutside, all in this file runs outside the bubble.

const (
	lookTime   = 500 * time.Microsecond // before the server is asked whether a statement waits
	answerTime = 4 * time.Second        // for a statement to end or to wait
)

// A wait is a statement that may want a lock.
type wait struct {
	flight   chan outcome // while it is in the server
	outcome  *outcome     // once it has ended; with neither, it was taken back
	blockers []*session   // that it waits for; none once it can go on
	advisory bool         // the lock is
	holders  []*session   // those of them that have the lock, and are not just ahead in its queue
}

type outcome struct {
	result simsql.Result
	err    error
}

func (w *wait) over() bool { return len(w.blockers) == 0 }

// runWatched runs a statement that may have to wait.
func (s *session) runWatched(r *simsql.Request, st simsql.Statement, t *text) (_ simsql.Result, err error) {
	e := s.engine
	for waited := false; ; waited = true {
		w := &wait{}
		s.wait = w
		if e.outside.Do(func() { err = s.send(st, t) }); err != nil {
			return simsql.Result{}, err
		}
		for cycle := s.cycle(); cycle != nil && err == nil; cycle = s.cycle() {
			victim := cycle[r.Victim(len(cycle))]
			e.outside.Do(func() { err = victim.sacrifice(cycle) })
		}
		if err == nil && !w.over() {
			waited, err = true, r.Wait(w.over, time.Time{})
		}
		if err != nil {
			return simsql.Result{}, err
		}
		if o := w.outcome; o != nil {
			s.wait = nil
			return o.result, s.finish(waited || t.control || s.sessionLocks, o.err)
		}
		if err := s.prepareFor(t); err != nil { // time may have passed
			return simsql.Result{}, err
		}
	}
}

// send returns when the statement has ended, waits in the server, or was taken back.
func (s *session) send(st simsql.Statement, t *text) error {
	w := s.wait
	second, was := s.engine.inFlight(), s.InTransaction()
	fenced := second && was && !t.control && st.Kind != simsql.Commit
	if fenced {
		if err := s.exec("SAVEPOINT settle_wait"); err != nil {
			return broken(err)
		}
	}
	flight := make(chan outcome, 1)
	w.flight = flight
	go func() {
		result, err := s.link.Do(context.Background(), st)
		flight <- outcome{result, err}
	}()
	if err := s.watch(lookTime); err != nil || !second {
		return err
	}
	switch {
	case w.outcome != nil:
	case w.advisory && (t.sessionLocks || s.engine.takesAdvisoryLocks):
		return nil // a rollback would not undo a session's lock, and its queue is served in order
	case t.sessionLocks || t.commitsEarly || was && !fenced:
		return fmt.Errorf("%w: %q waits while another statement does, and cannot be taken back; send its parts one by one",
			simsql.ErrCannotSimulate, st)
	default:
		if err := s.recall(); err != nil {
			return err
		}
	}
	return s.tidy(fenced)
}

// tidy follows a second statement that has ended or was recalled.
func (s *session) tidy(fenced bool) error {
	ended := s.wait.outcome != nil
	errs := ended && s.conn.TxStatus() == failed
	var script string
	switch {
	case fenced && ended && !errs:
		script = "RELEASE settle_wait"
	case fenced:
		script = "ROLLBACK TO settle_wait; RELEASE settle_wait"
	case !ended && s.InTransaction():
		script = "ROLLBACK" // it was a script that began one
	default:
		return nil
	}
	if err := s.exec(script); err != nil {
		return broken(err)
	}
	if errs {
		s.abort() // of all that the error would have aborted, had there been no savepoint
	}
	return nil
}

// checkEarly does the only part of a commit that can wait, its deferred checks, as
// a statement that can be taken back.
func (s *session) checkEarly(r *simsql.Request) error {
	const check = "SET CONSTRAINTS ALL IMMEDIATE"
	_, err := s.runWatched(r, simsql.Statement{SQL: check}, &text{})
	if _, refused := errors.AsType[*pgconn.PgError](err); refused && !errors.Is(err, simsql.ErrCannotSimulate) {
		return errors.Join(err, s.finish(true, s.link.Abort(context.Background())))
	}
	return err
}

func (e *engine) inFlight() bool { return slices.ContainsFunc(e.sessions, (*session).inFlight) }

func (s *session) inFlight() bool { return s.wait != nil && s.wait.flight != nil }

const askBlockers = `SELECT pg_blocking_pids($1) || pg_safe_snapshot_blocking_pids($1)`

const askHolders = `
	WITH locks AS MATERIALIZED (
		SELECT pid, granted, (locktype, database, relation, page, tuple, virtualxid, transactionid, classid, objid, objsubid)::text AS tag
		FROM pg_locks)
	SELECT array(SELECT pid FROM locks WHERE granted AND tag IN (SELECT tag FROM locks WHERE pid = $1 AND NOT granted)),
		EXISTS (SELECT FROM locks WHERE pid = $1 AND NOT granted AND tag LIKE '(advisory,%')`

// watch returns when the statement in flight has ended, or waits for our sessions.
func (s *session) watch(first time.Duration) (err error) {
	w := s.wait
	for pause, start := first, time.Now(); time.Since(start) < answerTime; pause = max(pause+pause/2, lookTime) {
		select {
		case o := <-w.flight:
			w.flight, w.outcome, w.blockers = nil, &o, nil
			return nil
		case <-time.After(pause):
		}
		if w.blockers, err = s.ask(askBlockers); err != nil {
			return err
		}
		if len(w.blockers) > 0 {
			w.holders, err = s.ask(askHolders, &w.advisory)
			return err
		}
	}
	return fmt.Errorf("%w: a statement has neither ended nor waited for a lock in %v", simsql.ErrCannotSimulate, answerTime)
}

// ask returns those of our sessions that a query about s names in its first column.
func (s *session) ask(query string, rest ...any) ([]*session, error) {
	var pids []uint32
	if err := s.engine.monitor.QueryRow(context.Background(), query, s.conn.PID()).Scan(append([]any{&pids}, rest...)...); err != nil {
		return nil, broken(err)
	}
	return slices.DeleteFunc(slices.Clone(s.engine.sessions), func(other *session) bool {
		return other == s || !slices.Contains(pids, other.conn.PID())
	}), nil
}

// recall cancels the statement, if it is in flight.
func (s *session) recall() error {
	if !s.inFlight() {
		return nil
	}
	if _, err := s.engine.monitor.Exec(context.Background(), "SELECT pg_cancel_backend($1)", s.conn.PID()); err != nil {
		return broken(err)
	}
	select {
	case <-s.wait.flight:
		s.wait.flight = nil
		return nil
	case <-time.After(answerTime):
		return broken(errors.New("a statement could not be cancelled"))
	}
}

func (e *engine) settleOutside(actor *session) (err error) {
	if slices.ContainsFunc(e.sessions, actor.blocks) {
		e.outside.Do(func() { err = e.settle(actor) })
	}
	return err
}

func (s *session) blocks(other *session) bool {
	return other.wait != nil && slices.Contains(other.wait.blockers, s)
}

// settle follows the waits for a session that may have released locks. It goes
// deeper only from a statement that has moved on, which each can do only so often.
func (e *engine) settle(actor *session) error {
	for _, s := range e.sessions {
		if !actor.blocks(s) {
			continue
		}
		before := s.wait.blockers
		if s.wait.blockers = nil; !s.inFlight() {
			continue // its task will send it again
		}
		err := s.watch(0)
		if err == nil && !slices.Equal(before, s.wait.blockers) {
			err = e.settle(s)
		}
		if cycle := s.cycle(); err == nil && cycle != nil {
			err = s.sacrifice(cycle)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cycle returns the sessions of a deadlock that s is in, starting with s, or nil.
// It prefers one in which each waits for a lock that the next has.
func (s *session) cycle() []*session {
	if s.wait.over() {
		return nil
	}
	if hard := s.pathTo(s, (*session).holds, map[*session]bool{}); hard != nil {
		return hard
	}
	return s.pathTo(s, (*session).blocks, map[*session]bool{})
}

func (s *session) holds(other *session) bool {
	return s.blocks(other) && slices.Contains(other.wait.holders, s)
}

func (s *session) pathTo(goal *session, stops func(blocker, waiter *session) bool, seen map[*session]bool) []*session {
	seen[s] = true
	for _, next := range s.engine.sessions {
		switch {
		case !stops(next, s):
		case next == goal:
			return []*session{s}
		case !seen[next]:
			if rest := next.pathTo(goal, stops, seen); rest != nil {
				return append([]*session{s}, rest...)
			}
		}
	}
	return nil
}

// sacrifice ends a deadlock as the server would, by failing the statement of s.
func (s *session) sacrifice(cycle []*session) error {
	for i, waiter := range cycle {
		if !cycle[(i+1)%len(cycle)].holds(waiter) {
			return fmt.Errorf("%w: a cycle of waits that the server would undo by reordering a lock's queue", simsql.ErrCannotSimulate)
		}
	}
	if err := s.recall(); err != nil {
		return err
	}
	s.abort()
	s.wait.blockers = nil
	s.wait.outcome = &outcome{err: &pgconn.PgError{
		Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: "40P01", Message: "deadlock detected",
	}}
	return s.engine.settle(s)
}
