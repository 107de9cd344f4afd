package simsqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/settlesim/settle/simsql"
	"github.com/settlesim/settle/simsql/sqltext"
)

type session struct {
	*simsql.Link
	engine    *engine
	raw       *sqlite3.Conn
	timeout   time.Duration // its busy_timeout
	wouldWait bool          // SQLite has called the busy handler
	altered   bool          // it has pragmas or temporary tables of its own
}

func (s *session) Run(r *simsql.Request) (simsql.Result, error) {
	if r.Effect != sqltext.Reads {
		alters, err := inspect(r.SQL)
		if err != nil {
			return simsql.Result{}, err
		}
		s.engine.dirty, s.altered = true, s.altered || alters
	}
	for start := time.Now(); ; {
		result, err := s.attempt(r.Statement)
		deadline := start.Add(s.timeout)
		// SQLite does not call the handler where to wait could never help, as when a
		// reader with an old snapshot wants to write.
		if !s.wouldWait || !errors.Is(err, sqlite3.BUSY) || !time.Now().Before(deadline) {
			return result, err
		}
		e, seen := s.engine, s.engine.releases
		if err := r.Wait(func() bool { return e.releases != seen }, deadline); err != nil {
			return simsql.Result{}, err
		}
	}
}

func (s *session) attempt(st simsql.Statement) (simsql.Result, error) {
	was, changes := s.InTransaction(), s.raw.TotalChanges()
	s.wouldWait = false
	result, err := s.Do(context.Background(), st)
	result.Wrote = err == nil && s.raw.TotalChanges() != changes
	switch is := s.InTransaction(); {
	case was && !is:
		s.engine.releases++
	case !was && is && s.wouldWait:
		_ = s.raw.Exec("ROLLBACK") // a script began one, and will do so again
	}
	return result, err
}

// takeOverBusyTimeout replaces SQLite's handler, which would sleep inside a call.
func (s *session) takeOverBusyTimeout() error {
	pragma, _, err := s.raw.Prepare("PRAGMA busy_timeout")
	if err != nil {
		return err
	}
	if pragma.Step() {
		s.timeout = time.Duration(pragma.ColumnInt64(0)) * time.Millisecond
	}
	return errors.Join(pragma.Close(), s.raw.SetAuthorizer(s.catchTimeout), s.raw.BusyHandler(func(context.Context, int) (retry bool) {
		s.wouldWait = true
		return false
	}))
}

// catchTimeout takes a PRAGMA busy_timeout before it puts SQLite's handler back.
func (s *session) catchTimeout(action sqlite3.AuthorizerActionCode, name, value, _, _ string) sqlite3.AuthorizerReturnCode {
	if action != sqlite3.AUTH_PRAGMA || value == "" || !strings.EqualFold(name, "busy_timeout") {
		return sqlite3.AUTH_OK
	}
	milliseconds, _ := strconv.ParseInt(value, 10, 32) // SQLite too takes nonsense for 0
	s.timeout = time.Duration(milliseconds) * time.Millisecond
	return sqlite3.AUTH_IGNORE
}

func (s *session) InTransaction() bool { return !s.raw.GetAutocommit() }

func (s *session) Release() (reusable bool) {
	if !s.InTransaction() {
		return !s.altered
	}
	s.engine.releases++
	return s.Abort(context.Background()) == nil && !s.altered
}

// inspect refuses what a reset could not undo, and reports whether a text may
// leave something behind in its connection.
func inspect(text string) (alters bool, err error) {
	for _, ts := range sqltext.Split(text) {
		has := func(words ...string) bool {
			return slices.ContainsFunc(ts, func(t sqltext.Token) bool { return t.Is(words...) })
		}
		switch verb := ts.At(0); {
		case verb.Is("attach"), verb.Is("vacuum") && has("into"):
			return false, fmt.Errorf("%w: %s of another file", simsql.ErrCannotSimulate, strings.ToUpper(verb.Text))
		case verb.Is("pragma") && has("journal_mode", "locking_mode") && has("=", "(") && !slices.ContainsFunc(ts, usualMode):
			return false, fmt.Errorf("%w: a journal mode other than WAL, or exclusive locking", simsql.ErrCannotSimulate)
		case verb.Is("pragma"), verb.Is("create") && has("temp", "temporary"):
			alters = true
		}
	}
	return alters, nil
}

func usualMode(t sqltext.Token) bool {
	mode := strings.ToLower(strings.Trim(t.Text, `'"`))
	return mode == "wal" || mode == "normal"
}
