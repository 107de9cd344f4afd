package simsqlite_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	sqlite "github.com/ncruces/go-sqlite3/driver"
	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/simsqlite"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simsql"
)

// What SQLite has in common with PostgreSQL is tested in simpostgres/engines_test.go.

func TestMain(m *testing.M) { sim.Main(m) }

const schema = "CREATE TABLE stock (units int NOT NULL); INSERT INTO stock VALUES (1)"

// sellCarelessly checks and then acts, with no transaction.
func sellCarelessly(db *sql.DB) error {
	var units int
	err := db.QueryRow("SELECT units FROM stock").Scan(&units)
	if err == nil && units > 0 {
		_, err = db.Exec("UPDATE stock SET units = units - 1")
	}
	return err
}

func sell(db *sql.DB) error {
	_, err := db.Exec("UPDATE stock SET units = units - 1 WHERE units > 0")
	return err
}

func shop(database *simsql.Database, sell func(*sql.DB) error) func(*sim.Sim) {
	return func(s *sim.Sim) {
		server := simsql.New(s, "db", database, simsql.ReplyLost(0.05))
		var db *sql.DB
		s.Process("shop", func(p *sim.Process) { db = server.For(p).Open() }, sim.MayCrash())
		s.Command("sell", func(*sim.Step) { _ = sell(db) }, sim.In("shop"), sim.Overlap())

		audit := server.Open()
		s.Invariant("nothing is oversold", func() error {
			var oversold bool
			if err := audit.QueryRow("SELECT units < 0 FROM stock").Scan(&oversold); err != nil {
				return err
			}
			return sim.Diff(false, oversold)
		})
	}
}

func TestShop(t *testing.T) {
	database := simsqlite.New(t, simsql.Schema(schema))
	sim.Check(t, shop(database, sell), sim.Runs(300))
}

func TestFindsOverselling(t *testing.T) {
	r := simtest.Finds(t, sched.Invariant, shop(simsqlite.New(t, simsql.Schema(schema)), sellCarelessly))
	t.Log(r.Text)
	require.Equal(t, []string{"sell", "sell"}, r.Failure.Steps)
	require.Contains(t, r.Text, "SELECT units FROM stock -> [1]")
}

// A deferred transaction that has read cannot wait for the write lock.
func TestFindsTheBusyUpgrade(t *testing.T) {
	restock := func(parameters ...string) func(*sim.Sim) {
		database := simsqlite.New(t, simsql.Schema(schema), parameters...)
		return func(s *sim.Sim) {
			db := simsql.New(s, "db", database).Open()
			var done sync.WaitGroup
			for range 3 {
				done.Add(1)
				s.Go("restock", func() {
					defer done.Done()
					tx, err := db.Begin()
					require.NoError(s, err)
					var units int
					require.NoError(s, tx.QueryRow("SELECT units FROM stock").Scan(&units))
					_, err = tx.Exec("UPDATE stock SET units = ?", units+1)
					require.NoError(s, err)
					require.NoError(s, tx.Commit())
				})
			}
			done.Wait()
			var units int
			require.NoError(s, db.QueryRow("SELECT units FROM stock").Scan(&units))
			require.Equal(s, 4, units)
		}
	}
	require.Contains(t, simtest.Finds(t, sched.Assertion, restock("_txlock=deferred")).Text, "database is locked")
	simtest.Passes(t, 200, restock("_txlock=immediate"))
}

func TestTheBusyTimeoutRunsOnFakeTime(t *testing.T) {
	database := simsqlite.New(t, simsql.Schema(schema), "_pragma=busy_timeout(5000)")
	for script, want := range map[string]time.Duration{
		"":                           5 * time.Second,
		"BEGIN;":                     5 * time.Second,
		"PRAGMA busy_timeout = 250;": 250 * time.Millisecond,
		"PRAGMA busy_timeout = 0;":   0,
	} {
		simtest.Passes(t, 2, func(s *sim.Sim) {
			db, start := simsql.New(s, "db", database).Open(), time.Now()
			_, err := db.BeginTx(s.Context(), nil)
			require.NoError(s, err)
			_, err = db.Exec(script + "DELETE FROM stock")
			require.ErrorIs(s, err, sqlite3.BUSY)
			require.Equal(s, want, time.Since(start), script)
		}, sim.Stall(0))
	}
}

func TestTheSearchMovesTheDatabasesClock(t *testing.T) {
	database := simsqlite.New(t, simsql.Schema(schema))
	r := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		s.Command("look", func(c *sim.Step) {
			require.NoError(c, db.QueryRow("SELECT 1 WHERE datetime('now') < '2000-01-01 00:10'").Scan(new(int)))
		})
	})
	require.Equal(t, []string{"advance time", "look"}, r.Failure.Steps)
}

func TestWhatAResetCannotUndoIsAnError(t *testing.T) {
	database := simsqlite.New(t, simsql.Schema(schema), "_pragma=journal_mode(wal)")
	for _, statement := range []string{"ATTACH ':memory:' AS other", "VACUUM INTO ':memory:'", "PRAGMA journal_mode = DELETE"} {
		r := simtest.Finds(t, sched.Misuse, func(s *sim.Sim) { _, _ = simsql.New(s, "db", database).Open().Exec(statement) })
		require.Contains(t, r.Text, "cannot simulate")
	}
}

func TestACrashInAPreparedStatementLeavesNoLockBehind(t *testing.T) {
	database := simsqlite.New(t, simsql.Schema(schema))
	r := simtest.Passes(t, 300, func(s *sim.Sim) {
		server := simsql.New(s, "db", database, simsql.Latency(0.2, 5*time.Second))
		s.Process("p", func(p *sim.Process) {
			db := server.For(p).Open()
			p.Worker("clear", func(ctx context.Context) error {
				tx, err := db.BeginTx(ctx, nil)
				if err != nil {
					return err
				}
				defer tx.Rollback() //nolint:errcheck // it fails after a commit
				stmt, err := tx.PrepareContext(ctx, "DELETE FROM stock")
				if err == nil {
					_, err = stmt.ExecContext(ctx)
				}
				if err != nil {
					return err
				}
				return tx.Commit()
			})
		}, sim.MayCrash())
	})
	require.NotContains(t, r.Text, "hold a mutex")
}

func TestWrapTakesAnyConnector(t *testing.T) {
	connector, err := new(sqlite.SQLite).OpenConnector("file:" + filepath.ToSlash(filepath.Join(t.TempDir(), "shop.db")) + "?_pragma=synchronous(off)")
	require.NoError(t, err)
	database := simsql.Wrap(t, connector, simsql.Schema("DROP TABLE IF EXISTS stock;"+schema))
	simtest.Finds(t, sched.Invariant, shop(database, sellCarelessly), sim.Steps(8))
	simtest.Passes(t, 20, shop(database, sell))
}
