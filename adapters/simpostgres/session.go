package simpostgres

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/settlesim/settle/simsql"
	"github.com/settlesim/settle/simsql/sqltext"
)

type session struct {
	engine *engine
	link   *simsql.Link
	conn   *pgconn.PgConn

	wait         *wait       // of its statement, if that wants a lock
	busy         atomic.Bool // a statement is being run inside the bubble
	sessionLocks bool        // it may hold advisory locks outside a transaction
	spent        bool        // it cannot be made as good as new

	began     time.Time
	told      clock // to the server; zero if that is not known
	revocable bool  // a rollback would undo the telling
}

// A clock is the value of the setting settle.clock.
type clock struct{ began, now time.Time }

func (c clock) String() string {
	const layout = "2006-01-02T15:04:05.999999Z"
	return c.began.UTC().Format(layout) + "|" + c.now.UTC().Format(layout)
}

func (e *engine) Connect() (simsql.Session, error) {
	config := e.config.Copy()
	readDirectly(&config.Config)
	conn, err := stdlib.GetConnector(*config).Connect(context.Background())
	if err != nil {
		return nil, err
	}
	s := &session{engine: e, link: simsql.NewLink(conn, scanner{}), conn: conn.(*stdlib.Conn).Conn().PgConn(), told: clock{epoch(), epoch()}}
	e.sessions = append(e.sessions, s)
	return s, nil
}

func (s *session) Run(r *simsql.Request) (result simsql.Result, err error) {
	e, st := s.engine, r.Statement
	t := e.text(st.SQL)
	st.SQL = t.sql
	if err := t.check(st.Args); err != nil {
		return result, err
	}
	if err := s.prepareFor(t); err != nil {
		return result, err
	}
	if st.Kind == simsql.Commit && s.conn.TxStatus() == healthy && e.inFlight() {
		if err := s.checkEarly(r); err != nil {
			return result, err
		}
	}
	switch {
	case st.Kind == simsql.Refuse:
		s.abort()
	case s.mayWait(st):
		return s.runWatched(r, st, t)
	default:
		s.busy.Store(true)
		result, err = s.link.Do(context.Background(), st)
		s.busy.Store(false)
	}
	return result, s.finish(t.control || s.sessionLocks, err)
}

// prepareFor takes note of what a statement will do, and tells the server the time.
func (s *session) prepareFor(t *text) error {
	e, now := s.engine, time.Now()
	e.altered, e.spoiled = e.altered || t.ddl, e.spoiled || t.spoils
	s.spent = s.spent || t.prepares || t.definesSettings || e.definesSettings
	// DDL may have made a function that takes locks or reads the clock.
	s.sessionLocks = s.sessionLocks || t.sessionLocks || e.takesAdvisoryLocks || e.altered
	if !s.InTransaction() {
		s.began = now
	}
	stale := !s.told.began.Equal(s.began) || !s.told.now.Equal(now)
	if stale && (t.usesClock || e.usesClock || e.altered) && s.conn.TxStatus() != failed {
		s.told, s.revocable = clock{s.began, now}, s.InTransaction()
		if err := s.exec("SET settle.clock = '" + s.told.String() + "'"); err != nil {
			return broken(err)
		}
	}
	if t.control {
		s.told = clock{} // it may be a RESET, or a rollback to a savepoint
	}
	return nil
}

// mayWait reports whether another session could make the statement wait.
func (s *session) mayWait(st simsql.Statement) bool {
	if st.Kind == simsql.Begin || st.Effect == sqltext.RollsBack || s.conn.TxStatus() == failed {
		return false
	}
	return slices.ContainsFunc(s.engine.sessions, func(other *session) bool {
		return other != s && (other.wait != nil || other.sessionLocks || other.InTransaction())
	})
}

// finish follows every statement. It may have released locks if it left no healthy
// transaction, or if the caller says so.
func (s *session) finish(released bool, err error) error {
	if s.conn.IsClosed() {
		return broken(err)
	}
	if s.revocable && s.conn.TxStatus() != healthy {
		s.told, s.revocable = clock{}, false
	}
	if released || s.conn.TxStatus() != healthy {
		if err := s.engine.settleOutside(s); err != nil {
			return err
		}
	}
	return err
}

// The states of a transaction, as the protocol names them.
const (
	idle    = 'I'
	healthy = 'T'
	failed  = 'E'
)

func (s *session) InTransaction() bool { return s.conn.TxStatus() != idle }

func (s *session) exec(sql string) error { return s.conn.Exec(context.Background(), sql).Close() }

// abort leaves a transaction as an error does.
func (s *session) abort() {
	if s.conn.TxStatus() == healthy {
		_ = s.exec("SELECT 1/0")
	}
}

// renew is DISCARD ALL, but for the statements that pgx has prepared. Their plans
// go, since those depend on when they were made.
const renew = "CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; SELECT pg_advisory_unlock_all(); " +
	"DISCARD PLANS; DISCARD TEMP; DISCARD SEQUENCES"

func (s *session) Release() (reusable bool) {
	e := s.engine
	var err error
	if s.busy.Load() {
		e.outside.Do(s.terminate) // its run was abandoned in mid-statement
		return false
	}
	if w := s.wait; w != nil {
		e.outside.Do(func() { err = s.recall() })
		s.wait = nil
	}
	if err == nil && s.InTransaction() {
		err = s.link.Abort(context.Background())
	}
	if err == nil {
		err = s.exec(renew)
	}
	if err != nil {
		e.outside.Do(s.terminate)
	}
	s.sessionLocks, s.told, s.revocable = false, clock{epoch(), epoch()}, false
	return e.settleOutside(s) == nil && err == nil && !s.spent
}

func (s *session) terminate() {
	_, _ = s.engine.monitor.Exec(context.Background(), "SELECT pg_terminate_backend($1, $2)", s.conn.PID(), answerTime.Milliseconds())
}

// Close closes only the socket, which is safe while a statement is using it.
func (s *session) Close() error {
	s.engine.sessions = slices.DeleteFunc(s.engine.sessions, func(other *session) bool { return other == s })
	return s.conn.Conn().Close()
}

func broken(err error) error {
	return fmt.Errorf("%w: the server has failed: %w", simsql.ErrCannotSimulate, err)
}
