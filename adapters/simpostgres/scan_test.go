package simpostgres_test

import (
	"database/sql"
	"fmt"
	"net/netip"
	"reflect"
	"testing"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5/pgtype"
	_ "github.com/ncruces/go-sqlite3/driver"
	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/simpostgres"
	"github.com/settlesim/settle/adapters/simsqlite"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simsql"
)

// scans returns what comes of each column in each kind of destination.
func scans(db *sql.DB, columns []string) map[string]any {
	type order struct{ ID int }
	all := map[string]any{}
	for _, column := range columns {
		for _, dest := range []any{
			new(any), new(string), new(*string), new([]byte), new(bool), new(int), new(int32), new(int64), new(float64),
			new(time.Time), new(*time.Time), new(time.Duration), new(sql.NullString), new(sql.NullInt64), new(sql.NullTime),
			new([]string), new([]int64), new(map[string]int), new(order), new(*order), new(uuid.UUID), new(netip.Prefix),
			new(pgtype.Range[int32]), new(pgtype.Interval),
		} {
			var got any = "an error"
			if db.QueryRow("SELECT "+column+" FROM cells").Scan(dest) == nil {
				got = reflect.ValueOf(dest).Elem().Interface()
			}
			all[fmt.Sprintf("%s into %T", column, dest)] = got
		}
	}
	return all
}

func scansAsBare(t *testing.T, bare *sql.DB, database *simsql.Database, schema string, columns ...string) {
	_, err := bare.Exec(schema)
	require.NoError(t, err)
	var got map[string]any
	clean(t, 1, func(s *sim.Sim) { got = scans(simsql.New(s, "db", database).Open(), columns) })
	for name, want := range scans(bare, columns) {
		require.Equal(t, want, got[name], name)
	}
	require.NoError(t, bare.Close())
}

func TestScansAreThoseOfTheBareDriver(t *testing.T) {
	t.Run("PostgreSQL", func(t *testing.T) {
		const schema = "CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE cells AS SELECT 1"
		server := simpostgres.StartServer(t)
		bare, err := sql.Open("pgx", server+"&timezone=UTC")
		require.NoError(t, err)
		scansAsBare(t, bare, simpostgres.NewOn(t, server, simsql.Schema(schema)), schema,
			"7", "1.5::float8", "1.50", "true", "'text'", "''", `'\x01'::bytea`, "timestamptz '2001-02-03 04:05:06'", "interval '90s'",
			`'{a,"b c"}'::text[]`, "'{1,2}'::int8[]", `'{"ID": 3}'::jsonb`, "'[1]'::json", "NULL::jsonb",
			"md5('')::uuid", "cidr '10.0.0.0/8'", "int4range(1, 5)", "mood 'calm'", "'{calm}'::mood[]")
	})
	t.Run("SQLite", func(t *testing.T) {
		const schema = `CREATE TABLE cells (written DATETIME, unix DATETIME, julian DATETIME, stamp TEXT, done BOOLEAN, data BLOB, none INT);
			INSERT INTO cells VALUES ('2001-02-03 04:05:06', 981173106, 2451943.5, '2001-02-03T04:05:06Z', 1, x'31', NULL)`
		bare, err := sql.Open("sqlite3", t.TempDir()+"/bare.db")
		require.NoError(t, err)
		scansAsBare(t, bare, simsqlite.New(t, simsql.Schema(schema)), schema,
			"written", "max(written)", "unix", "max(unix)", "julian", "stamp", "max(stamp)", "done", "data", "none", "'text'", "''", "1.5")
	})
}
