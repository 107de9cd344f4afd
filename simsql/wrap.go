package simsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"testing"
	"time"

	"github.com/settlesim/settle/simsql/sqltext"
)

// statementTime is the real time that a wrapped driver gets for one statement.
const statementTime = 2 * time.Second

// Wrap returns the database behind any driver's connector. Before each run it calls
// reset, which must bring back the first state; Wrap itself changes no table.
//
// It knows nothing of the database's locks or clock. A statement that waits for
// another task's lock fails the run after two seconds, and SQL sees the real time.
// Worker processes each call Wrap, and need a database each.
func Wrap(t testing.TB, connector driver.Connector, reset func(*sql.DB) error) *Database {
	t.Helper()
	if connector == nil || reset == nil {
		t.Fatal("simsql.Wrap needs a connector and a function that resets the database")
	}
	e := &wrapped{connector: connector, reset: reset, admin: sql.OpenDB(connector), outside: NewOutside(t)}
	t.Cleanup(func() { _ = e.admin.Close() })
	return NewDatabase(t, e)
}

// wrapped runs everything outside the bubble, since an unknown driver may sleep
// or keep goroutines.
type wrapped struct {
	connector driver.Connector
	reset     func(*sql.DB) error
	admin     *sql.DB
	outside   *Outside
}

func (e *wrapped) Reset() (reconnect bool, err error) { return false, e.reset(e.admin) }

func (e *wrapped) Connect() (Session, error) {
	conn, err := e.connector.Connect(context.Background())
	if err != nil {
		return nil, err
	}
	return &wrappedSession{Link: NewLink(conn, nil), outside: e.outside}, nil
}

type wrappedSession struct {
	*Link
	outside *Outside
	open    bool // a transaction is
	altered bool // it may have settings or locks of its own
}

func (s *wrappedSession) Run(r *Request) (result Result, err error) {
	s.outside.Do(func() {
		// A driver may keep the context of Begin, so that one does not end.
		ctx, cancel := context.WithCancel(context.Background())
		timer := time.AfterFunc(statementTime, cancel)
		result, err = s.Do(ctx, r.Statement)
		if !timer.Stop() {
			s.altered = true
			err = fmt.Errorf("%w: %q took more than %v; if it waits for a lock, this database needs an Engine that knows its locks",
				ErrCannotSimulate, r.Statement, statementTime)
		}
	})
	switch r.Effect {
	case sqltext.Begins:
		s.open = s.open || err == nil
	case sqltext.Commits, sqltext.RollsBack:
		s.open = false
	case sqltext.Other:
		s.altered = true
	}
	return result, err
}

func (s *wrappedSession) InTransaction() bool { return s.open }

func (s *wrappedSession) Release() (reusable bool) {
	if s.open {
		s.outside.Do(func() { s.altered = s.Abort(context.Background()) != nil || s.altered })
		s.open = false
	}
	return !s.altered
}
