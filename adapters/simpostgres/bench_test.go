package simpostgres_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/simpostgres"
	"github.com/settlesim/settle/adapters/simsqlite"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simsql"
)

const (
	orders = "CREATE TABLE orders (id int PRIMARY KEY, status text); CREATE TABLE outbox (id int PRIMARY KEY, event text)"
	empty  = "DELETE FROM orders; DELETE FROM outbox"
)

// trade is 120 statements: twenty transactions, each followed by a read and a write.
func trade(db *sql.DB) (err error) {
	for id := 0; id < 20 && err == nil; id++ {
		err = inTx(context.Background(), db, func(tx *sql.Tx) error {
			_, err := tx.Exec("INSERT INTO orders VALUES ($1, 'new')", id)
			if err == nil {
				_, err = tx.Exec("INSERT INTO outbox VALUES ($1, $2)", id, "created")
			}
			return err
		})
		if err == nil {
			err = db.QueryRow("SELECT event FROM outbox WHERE id = $1", id).Scan(new(string))
		}
		if err == nil {
			_, err = db.Exec("UPDATE orders SET status = 'sent' WHERE id = $1", id)
		}
	}
	return err
}

// BenchmarkRun times a whole run, with its reset, beside the same statements and a
// DELETE of their rows on the bare driver. The two take turns, so that a change in
// the machine's load hits both.
func BenchmarkRun(b *testing.B) {
	for name, open := range map[string]func(*testing.B) (database *simsql.Database, driver, source string){
		"SQLite": func(b *testing.B) (*simsql.Database, string, string) {
			file := filepath.ToSlash(filepath.Join(b.TempDir(), "bare.db"))
			return simsqlite.New(b, simsql.Schema(orders)), "sqlite3", "file:" + file + "?_pragma=journal_mode(wal)&_pragma=synchronous(off)"
		},
		"PostgreSQL": func(b *testing.B) (*simsql.Database, string, string) {
			server := simpostgres.StartServer(b)
			return simpostgres.NewOn(b, server, simsql.Schema(orders)), "pgx", server
		},
	} {
		b.Run(name, func(b *testing.B) {
			database, driver, source := open(b)
			bare, err := sql.Open(driver, source)
			require.NoError(b, err)
			defer bare.Close() //nolint:errcheck // it is thrown away
			require.NoError(b, simsql.Schema(orders)(bare))

			const turn = 50
			var baseline, simulated time.Duration
			for left := b.N; left > 0; left -= turn {
				start := time.Now()
				for range min(left, turn) {
					require.NoError(b, simsql.Schema(empty)(bare))
					require.NoError(b, trade(bare))
				}
				middle := time.Now()
				r := sim.Search(nil, func(s *sim.Sim) {
					require.NoError(s, trade(simsql.New(s, "db", database).Open()))
				}, sim.Runs(min(left, turn)))
				require.Nil(b, r.Failure, r.Text)
				baseline, simulated = baseline+middle.Sub(start), simulated+time.Since(middle)
			}
			b.ReportMetric(float64(simulated)/float64(b.N), "ns/op")
			b.ReportMetric(float64(baseline)/float64(b.N), "bare-ns/op")
			b.ReportMetric(float64(simulated)/float64(baseline), "x-bare")
		})
	}
}
