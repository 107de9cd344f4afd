package simpostgres_test

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/simpostgres"
	"github.com/settlesim/settle/adapters/simsqlite"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simsql"
)

func TestMain(m *testing.M) { sim.Main(m) }

const accounts = `
	CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL);
	INSERT INTO accounts VALUES (1, 0), (2, 0), (3, 0);
	CREATE TABLE notes (note text UNIQUE, at timestamp DEFAULT CURRENT_TIMESTAMP);
	INSERT INTO notes (note) VALUES ('seed')`

const deposit = "UPDATE accounts SET balance = balance + 1 WHERE id = $1"

// A client is a sql.DB, Conn or Tx.
type client interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

func must(s *sim.Sim, c client, statement string, args ...any) {
	s.Helper()
	_, err := c.ExecContext(context.Background(), statement, args...)
	require.NoError(s, err)
}

func get[T any](s *sim.Sim, c client, query string, args ...any) (v T) {
	s.Helper()
	require.NoError(s, c.QueryRowContext(context.Background(), query, args...).Scan(&v))
	return v
}

func total(s *sim.Sim, c client) int { return get[int](s, c, "SELECT sum(balance) FROM accounts") }

func begin(s *sim.Sim, db *sql.DB) *sql.Tx {
	tx, err := db.BeginTx(s.Context(), nil)
	require.NoError(s, err)
	return tx
}

func inTx(ctx context.Context, db *sql.DB, f func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// depositAll reads each account and deposits in it, in one transaction.
func depositAll(ctx context.Context, db *sql.DB, ids ...int) error {
	return inTx(ctx, db, func(tx *sql.Tx) (err error) {
		for i := 0; i < len(ids) && err == nil; i++ {
			if err = tx.QueryRowContext(ctx, "SELECT id FROM accounts WHERE id = $1", ids[i]).Scan(new(int)); err == nil {
				_, err = tx.ExecContext(ctx, deposit, ids[i])
			}
		}
		return err
	})
}

// clean makes runs of which none may fail, or be dropped for a lock in database/sql.
func clean(t *testing.T, runs int, scenario func(*sim.Sim), options ...sim.Option) sim.Result {
	t.Helper()
	r := simtest.Passes(t, runs, scenario, append(options, sim.Stall(0))...)
	require.NotContains(t, r.Text, "stopped pausing")
	return r
}

// TestEngines holds what must be true of SQLite and PostgreSQL alike.
func TestEngines(t *testing.T) {
	for engine, open := range map[string]func(testing.TB, simsql.Migration) *simsql.Database{
		"PostgreSQL": simpostgres.New,
		"SQLite":     func(t testing.TB, m simsql.Migration) *simsql.Database { return simsqlite.New(t, m) },
	} {
		t.Run(engine, func(t *testing.T) {
			database := open(t, simsql.Schema(accounts))
			for name, test := range map[string]func(*testing.T, *simsql.Database){
				"each run starts clean": testReset, "faults": testFaults, "crash": testCrash, "time": testTime,
				"a wait ends with its context": testTimeout, "a wait for oneself": testSelfDeadlock,
				"a drain follows writes": testDrain, "prepared statements": testPrepared, "a storm repeats": testStorm,
				"after an abandoned run": testAbandoned, "a crash with a sql.Conn": testConnCrash,
			} {
				t.Run(name, func(t *testing.T) { test(t, database) })
			}
		})
	}
}

func testReset(t *testing.T, database *simsql.Database) {
	draws := map[string]bool{}
	clean(t, 4, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		require.Equal(s, 3, get[int](s, db, "SELECT count(*) FROM accounts WHERE balance = 0"))
		must(s, db, "INSERT INTO notes (note) VALUES ('unique')")
		must(s, db, "CREATE TABLE extra (a int)")
		must(s, db, "CREATE TEMP TABLE scratch (a int)")
		must(s, db, "DELETE FROM accounts WHERE id = 3")
		draws[get[string](s, db, "SELECT random() || ' ' || random()")] = true
		must(s, begin(s, db), deposit, 1) // and left open
	})
	require.Len(t, draws, 1)
}

func testFaults(t *testing.T, database *simsql.Database) {
	for _, test := range []struct {
		fault       string
		err         error
		soon, later int
		takes       time.Duration
	}{
		{"refused", simsql.ErrRefused, 0, 0, 0},
		{"dropped", simsql.ErrDropped, 0, 0, 0},
		{"reply lost", simsql.ErrDropped, 1, 1, 0},
		{"late write", simsql.ErrDropped, 0, 1, 0},
		{"latency", nil, 1, 1, time.Second},
	} {
		for _, at := range []string{"write", "commit"} {
			t.Run(test.fault+" at "+at, func(t *testing.T) {
				clean(t, 3, func(s *sim.Sim) {
					db, start := simsql.New(s, "db", database).Open(), time.Now()
					var err error
					if id := 1; at == "write" {
						s.Inject("db", test.fault)
						_, err = db.Exec(deposit, &id)
						id = 99 // too late to matter
					} else {
						tx := begin(s, db)
						must(s, tx, deposit, id)
						s.Inject("db", test.fault)
						err = tx.Commit()
					}
					require.ErrorIs(s, err, test.err)
					require.Equal(s, test.takes, time.Since(start))
					require.Equal(s, test.soon, total(s, db))
					s.Drain()
					require.Equal(s, test.later, total(s, db))
					must(s, db, deposit, 1) // no lock is left
				})
			})
		}
	}
}

func testCrash(t *testing.T, database *simsql.Database) {
	for _, op := range []string{"exec", "query", "commit"} {
		clean(t, 5, func(s *sim.Sim) {
			server := simsql.New(s, "db", database)
			db, first := server.Open(), true
			s.Process("api", func(p *sim.Process) {
				if db := server.For(p).Open(); first {
					p.Go("deposit", func() {
						_ = inTx(p.Context(), db, func(tx *sql.Tx) error {
							must(s, tx, deposit, 1)
							s.PauseAt("db", op)
							_ = total(s, tx)
							must(s, tx, deposit, 1)
							return nil
						})
					})
				}
				first = false
			})
			s.Settle()
			done := false
			s.Go("waiter", func() { done = depositAll(context.Background(), db, 1) == nil })
			s.Settle()
			require.False(s, done)
			s.Crash("api")
			require.True(s, done)
			require.Equal(s, 1, total(s, db))
		})
	}
}

// A crashed task and database/sql race to roll back. Whichever wins must get to
// unlock the sql.Conn, which the task goes on to close.
func testConnCrash(t *testing.T, database *simsql.Database) {
	clean(t, 300, func(s *sim.Sim) {
		server := simsql.New(s, "db", database)
		s.Process("p", func(p *sim.Process) {
			db := server.For(p).Open()
			p.Go("depositor", func() {
				conn, err := db.Conn(p.Context())
				require.NoError(s, err)
				defer conn.Close() //nolint:errcheck // it crashes first
				tx, err := conn.BeginTx(p.Context(), nil)
				require.NoError(s, err)
				defer tx.Rollback() //nolint:errcheck // it crashes first
				must(s, tx, deposit, 1)
				s.Inject("db", "latency")
				must(s, tx, deposit, 1)
			})
		})
		s.Crash("p")
		require.Zero(s, total(s, server.Open()))
	})
}

func testTime(t *testing.T, database *simsql.Database) {
	clean(t, 2, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		require.Equal(s, "2000-01-01", get[string](s, db, "SELECT CAST(CURRENT_DATE AS text)"))
		require.Equal(s, time.Now().UTC(), get[time.Time](s, db, "SELECT at FROM notes WHERE note = 'seed'").UTC())
		s.Advance(36 * time.Hour)
		must(s, db, "INSERT INTO notes (note) VALUES ('CURRENT_TIMESTAMP')")
		require.Equal(s, time.Now().UTC(), get[time.Time](s, db, "SELECT at FROM notes WHERE length(note) = 17").UTC())
	})
}

func testTimeout(t *testing.T, database *simsql.Database) {
	for name, wait := range map[string]func(context.Context, *sql.DB) error{
		"statement": func(ctx context.Context, db *sql.DB) error {
			_, err := db.ExecContext(ctx, deposit, 1)
			return err
		},
		"both": func(ctx context.Context, db *sql.DB) error { return depositAll(ctx, db, 2, 1) },
		"transaction": func(ctx context.Context, db *sql.DB) error {
			return inTx(ctx, db, func(tx *sql.Tx) error { return tx.QueryRow(deposit+" RETURNING id", 1).Scan(new(int)) })
		},
	} {
		clean(t, 5, func(s *sim.Sim) {
			db, start := simsql.New(s, "db", database).Open(), time.Now()
			holder := begin(s, db)
			must(s, holder, deposit, 1)
			ctx, cancel := context.WithTimeout(s.Context(), time.Second)
			defer cancel()
			require.ErrorIs(s, wait(ctx, db), context.DeadlineExceeded, name)
			require.Equal(s, time.Second, time.Since(start))
			require.NoError(s, holder.Commit())
			must(s, db, deposit, 2)
			require.Equal(s, 2, total(s, db))
		})
	}
}

func testSelfDeadlock(t *testing.T, database *simsql.Database) {
	r := sim.Search(t, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		must(s, begin(s, db), deposit, 1)
		must(s, db, deposit, 1) // meant for the transaction
	}, sim.Seed(1))
	require.NotNil(t, r.Failure)
	require.Contains(t, []sched.Kind{sched.Deadlock, sched.Assertion}, r.Failure.Kind) // SQLite has a busy timeout
	require.Contains(t, r.Text, "waits for a lock: UPDATE accounts")
}

func testAbandoned(t *testing.T, database *simsql.Database) {
	expectedKind := sched.Deadlock
	if sched.Control() == sched.Plain { // It cannot decide a wait for a mutex.
		expectedKind = sched.Unsupported
	}
	simtest.Finds(t, expectedKind, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		must(s, db, deposit, 2)
		holder, err := db.Begin()
		require.NoError(s, err)
		must(s, holder, deposit, 1)
		s.Go("waiter", func() { _, _ = db.Exec(deposit, 1) })
		s.Settle()
		var stuck sync.Mutex
		stuck.Lock()
		s.Cleanup(stuck.Lock) // so that no earlier cleanup is reached
		stuck.Lock()
	}, sim.Stall(0))
	clean(t, 1, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		must(s, db, deposit, 1)
		require.Equal(s, 1, total(s, db))
	})
}

func testDrain(t *testing.T, database *simsql.Database) {
	clean(t, 1, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		s.Worker("fill", func(ctx context.Context) error {
			return inTx(ctx, db, func(tx *sql.Tx) error {
				_, err := tx.Exec(deposit+" AND balance < 20", 1)
				return err
			})
		})
		s.Drain()
		require.Equal(s, 20, total(s, db))
	})
}

func testPrepared(t *testing.T, database *simsql.Database) {
	clean(t, 2, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		require.NoError(s, db.Ping())
		_, err := db.Prepare("SELECT FROM WHERE")
		require.ErrorContains(s, err, "syntax error")
		stmt, err := db.Prepare("SELECT id, balance FROM accounts WHERE id >= $1 ORDER BY id")
		require.NoError(s, err)
		_, err = stmt.Query(1, 2)
		require.Regexp(s, "expected 1 arguments|out of range", err)
		rows, err := stmt.Query(sql.NullInt64{Int64: 3, Valid: true})
		require.NoError(s, err)
		types, err := rows.ColumnTypes()
		require.NoError(s, err)
		require.Equal(s, "balance INT", types[1].Name()+" "+types[1].DatabaseTypeName()[:3])
		require.True(s, rows.Next())
		require.False(s, rows.Next())
		require.NoError(s, rows.Err())
	})
}

// testStorm has overlapping transactions meet every fault, timeouts and crashes.
func testStorm(t *testing.T, database *simsql.Database) {
	scenario := func(s *sim.Sim) {
		server := simsql.New(s, "db", database, simsql.Refused(0.02), simsql.Dropped(0.02), simsql.ReplyLost(0.05),
			simsql.LateWrite(0.05, time.Minute), simsql.Latency(0.03, time.Minute))
		var db *sql.DB
		s.Process("api", func(p *sim.Process) { db = server.For(p).Open() }, sim.MayCrash())
		acknowledged, begun := make([]int, 3), make([]int, 3)
		for i, ids := range [][]int{{1, 2}, {2, 3}, {3, 1}} {
			s.Command(fmt.Sprint("deposit ", ids), func(c *sim.Step) {
				// No two timeouts fall on one instant, whose order plain control leaves to chance.
				begun[i]++
				ctx, cancel := context.WithTimeout(c.Context(), 7*time.Second+time.Duration(100*i+begun[i])*time.Microsecond)
				defer cancel()
				if depositAll(ctx, db, ids...) == nil {
					acknowledged[i]++
				}
			}, sim.In("api"), sim.Overlap())
		}
		audit := server.Open()
		sum := func(n []int) int { return 2 * (n[0] + n[1] + n[2]) }
		s.Invariant("transactions are atomic and durable", func() error {
			if n := total(s, audit); n%2 != 0 || n < sum(acknowledged) || n > sum(begun) {
				return fmt.Errorf("the total is %d, with %v acknowledged of %v", n, acknowledged, begun)
			}
			return nil
		})
	}
	runs := simtest.Soak(60, 600)
	first := simtest.Passes(t, runs, scenario)
	t.Log(first.Text)
	require.Equal(t, first.Digest, simtest.Passes(t, runs, scenario).Digest)
}
