package simsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simsql"
)

// The tests on real databases are in the adapters module. These use a driver that
// only keeps a journal of what reaches it.

func TestMain(m *testing.M) { sim.Main(m) }

type journal struct {
	driver.Connector
	driver.Conn
	lines []string
}

func newJournal(t testing.TB) (*journal, *simsql.Database) {
	j := &journal{}
	return j, simsql.Wrap(t, j, func(*sql.DB) error { j.lines = nil; return nil })
}

func (j *journal) note(line string) error { j.lines = append(j.lines, line); return nil }

func (j *journal) Connect(context.Context) (driver.Conn, error) { return j, nil }
func (j *journal) Close() error                                 { return nil }
func (j *journal) Commit() error                                { return j.note("commit") }
func (j *journal) Rollback() error                              { return j.note("rollback") }

func (j *journal) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) {
	return j, j.note("begin")
}

func (j *journal) ExecContext(ctx context.Context, text string, _ []driver.NamedValue) (driver.Result, error) {
	switch text {
	case "wait":
		<-ctx.Done()
		return nil, ctx.Err()
	case "break":
		return nil, driver.ErrBadConn
	}
	return driver.RowsAffected(1), j.note(text)
}

// QueryContext returns the letters of the text, in one buffer, and then fails.
func (j *journal) QueryContext(_ context.Context, text string, _ []driver.NamedValue) (driver.Rows, error) {
	return &letters{strings.NewReader(text), make([]byte, 1)}, nil
}

type letters struct {
	io.Reader
	buffer []byte
}

func (l *letters) Columns() []string { return []string{"letter"} }
func (l *letters) Close() error      { return nil }

func (l *letters) Next(row []driver.Value) error {
	row[0] = l.buffer
	_, err := l.Read(l.buffer)
	if err != nil {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func TestWhatReachesTheDatabase(t *testing.T) {
	j, database := newJournal(t)
	for _, test := range []struct {
		fault   string
		before  int // the statement: begin, insert or commit
		reaches string
	}{
		{"refused", 0, ""},
		{"refused", 1, "begin commit"},
		{"refused", 2, "begin insert rollback"},
		{"dropped", 0, ""},
		{"dropped", 1, "begin rollback"},
		{"dropped", 2, "begin insert rollback"},
		{"reply lost", 0, "begin insert commit"},
		{"late write", 0, "begin insert commit"},
	} {
		simtest.Passes(t, 3, func(s *sim.Sim) {
			db := simsql.New(s, "db", database).Open()
			var tx *sql.Tx
			var errs error
			for i, statement := range []func() error{
				func() (err error) { tx, err = db.Begin(); return err },
				func() error { _, err := tx.Exec("insert"); return err },
				func() error { return tx.Commit() },
			} {
				if i == test.before {
					s.Inject("db", test.fault)
				}
				if errs = errors.Join(errs, statement()); tx == nil {
					break
				}
			}
			s.Drain()
			require.Error(s, errs)
			require.Equal(s, test.reaches, strings.Join(j.lines, " "), test)
		})
	}
}

func TestRowsKeepTheirValuesAndTheirError(t *testing.T) {
	_, database := newJournal(t)
	simtest.Passes(t, 1, func(s *sim.Sim) {
		rows, err := simsql.New(s, "db", database).Open().Query("abc")
		require.NoError(s, err)
		var all, letter string
		for rows.Next() {
			require.NoError(s, rows.Scan(&letter))
			all += letter
		}
		require.Equal(s, "abc", all)
		require.ErrorIs(s, rows.Err(), io.ErrUnexpectedEOF)
	})
}

func TestTasksMayOutliveTheScenarioFunction(t *testing.T) {
	j, database := newJournal(t)
	simtest.Passes(t, 10, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		s.Go("late", func() {
			time.Sleep(10 * time.Minute)
			_, err := db.Exec("insert")
			require.NoError(s, err)
		})
	})
	require.Equal(t, []string{"insert"}, j.lines)
}

func TestAGoroutineMayFlushAfterItsContextEnds(t *testing.T) {
	j, database := newJournal(t)
	simtest.Passes(t, 10, func(s *sim.Sim) {
		db, ctx := simsql.New(s, "db", database).Open(), s.Context()
		go func() {
			<-ctx.Done()
			time.Sleep(time.Second)
			_, err := db.Exec("insert")
			require.NoError(s, err)
		}()
	})
	require.Equal(t, []string{"insert"}, j.lines)
}

// A transaction's context ends while its statement is paused, holding a lock of
// database/sql's.
func TestATimeoutFreesAPausedStatement(t *testing.T) {
	j, database := newJournal(t)
	r := simtest.Passes(t, 20, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		s.PauseAt("db", "query")
		s.Go("client", func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			tx, err := db.BeginTx(ctx, nil)
			require.NoError(s, err)
			require.ErrorIs(s, tx.QueryRow("a").Err(), context.DeadlineExceeded)
		})
		s.Advance(time.Minute)
		s.Resume()
		require.Equal(s, []string{"begin", "rollback"}, j.lines)
	}, sim.Stall(0), sim.Strategy("none"))
	require.NotContains(t, r.Text, "stopped pausing")
}

func TestTheReportShowsStatementsOnOneLine(t *testing.T) {
	_, database := newJournal(t)
	r := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
		_, _ = simsql.New(s, "db", database).Open().Exec("update\n\t100%d \x1b[2J", "a\nb", []byte("xyz"), nil)
		s.FailNow()
	})
	require.Contains(t, r.Text, "db: exec update 100%d [2J ['a b', 3 bytes, NULL] -> 1 row")
}

func TestMisuse(t *testing.T) {
	_, database := newJournal(t)
	for says, scenario := range map[string]func(*sim.Sim){
		"from 0 to 1":      func(s *sim.Sim) { simsql.New(s, "db", database, simsql.Dropped(-1)) },
		"must be positive": func(s *sim.Sim) { simsql.New(s, "db", database, simsql.Latency(1, 0)) },
		"is nil":           func(s *sim.Sim) { simsql.New(s, "db", nil) },
		`already "one"`:    func(s *sim.Sim) { simsql.New(s, "one", database); simsql.New(s, "two", database) },
		"is broken":        func(s *sim.Sim) { _, _ = simsql.New(s, "db", database).Open().Exec("break") },
	} {
		require.Contains(t, simtest.Finds(t, sched.Misuse, scenario).Text, says)
	}
}

func TestALockWaitThatWrapCannotSeeFailsTheRun(t *testing.T) {
	_, database := newJournal(t)
	r := simtest.Finds(t, sched.Misuse, func(s *sim.Sim) { _, _ = simsql.New(s, "db", database).Open().Exec("wait") })
	require.Contains(t, r.Text, "if it waits for a lock")
}

// exampleTest stands in for the *testing.T that an example lacks.
type exampleTest struct {
	testing.TB
	cleanups []func()
}

func (t *exampleTest) Helper()          {}
func (t *exampleTest) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

func (t *exampleTest) end() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}

func Example() {
	t := new(exampleTest)
	defer t.end()
	journal, database := newJournal(t) // or simsqlite.New, or simpostgres.New

	sim.Search(nil, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		s.Inject("db", "reply lost")
		_, err := db.Exec("INSERT INTO orders VALUES (1)")
		fmt.Println(err)
	}, sim.Runs(1))
	fmt.Println(journal.lines)
	// Output:
	// simsql: the connection was lost
	// [INSERT INTO orders VALUES (1)]
}

// A run that is abandoned in the middle of a statement leaves the database busy, and
// so would keep the failure from repeating.
func TestASlowDatabaseDoesNotUpsetShrinking(t *testing.T) {
	found, slept := false, false
	database := simsql.Wrap(t, &journal{}, func(*sql.DB) error {
		if found && !slept {
			slept = true
			time.Sleep(time.Second)
		}
		return nil
	})
	failed := false
	r := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
		simsql.New(s, "db", database)
		calls := 0
		s.Command("call", func(c *sim.Step) {
			if calls++; calls == 2 {
				failed = true
				c.Fatalf("twice")
			}
		})
		s.Cleanup(func() { found = found || failed && calls < 2 }) // the shrinker has begun
	})
	require.True(t, slept)
	require.Equal(t, []string{"call", "call"}, r.Failure.Steps)
}
