package simpostgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/settlesim/settle/simsql"
)

//go:embed prelude.sql
var prelude string

// New returns a database whose first state is what migrate makes, on a server of
// its own; see [StartServer].
func New(t testing.TB, migrate simsql.Migration) *simsql.Database {
	t.Helper()
	return NewOn(t, StartServer(t), migrate)
}

// NewOn is [New] on a server that is running. The connection string must be a
// superuser's. Its database is used only to create another, named settle_ and a
// random suffix, and to drop that when the test ends. If the test binary is killed,
// that one stays behind.
//
// Transactions in the server's other databases show in pg_current_snapshot, so code
// that reads that needs a server to itself.
func NewOn(t testing.TB, connString string, migrate simsql.Migration) *simsql.Database {
	t.Helper()
	e, err := newEngine(connString, migrate)
	if err == nil {
		t.Cleanup(func() {
			if err := e.drop(); err != nil {
				t.Errorf("simpostgres: %v", err)
			}
		})
		err = e.create()
	}
	if err != nil {
		t.Fatalf("simpostgres: %v", err)
	}
	e.outside = simsql.NewOutside(t)
	return simsql.NewDatabase(t, e)
}

type engine struct {
	home, config *pgx.ConnConfig // of the database that was given, and of ours
	migrate      simsql.Migration
	created      bool
	monitor      *pgx.Conn
	outside      *simsql.Outside
	texts        map[string]*text
	sessions     []*session
	resets       int

	// What the schema may do behind any statement's back.
	usesClock, takesAdvisoryLocks, definesSettings bool

	// What this run has done to the schema.
	altered bool // it has sent DDL
	spoiled bool // in a way that no fingerprint shows
}

// epoch is the time at which every run starts.
func epoch() time.Time { return time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) }

func newEngine(connString string, migrate simsql.Migration) (*engine, error) {
	if connString == "" || migrate == nil {
		return nil, errors.New("it needs a connection string and a migration; see StartServer and simsql.Schema")
	}
	home, err := pgx.ParseConfig(connString)
	if err != nil {
		return nil, err
	}
	if home.ConnectTimeout == 0 {
		home.ConnectTimeout = answerTime
	}
	config := home.Copy()
	config.Database = "settle_" + strings.ToLower(rand.Text())
	maps.Copy(config.RuntimeParams, map[string]string{
		"search_path":  cmp.Or(config.RuntimeParams["search_path"], "public") + ", settle, pg_catalog",
		"settle.clock": clock{epoch(), epoch()}.String(),
		"timezone":     "UTC",

		// Nothing may depend on real time, on other processes, or on earlier runs.
		"deadlock_timeout": "1d", "lock_timeout": "0", "statement_timeout": "0",
		"idle_in_transaction_session_timeout": "0", "idle_session_timeout": "0",
		"max_parallel_workers_per_gather": "0", "synchronize_seqscans": "off",
		"plan_cache_mode": "force_generic_plan", "jit": "off", "synchronous_commit": "off",
	})
	return &engine{home: home, config: config, migrate: migrate, texts: map[string]*text{}}, nil
}

// atHome runs a statement about our database, which cannot be done from inside it.
func (e *engine) atHome(format string) error {
	ctx := context.Background()
	conn, err := pgx.ConnectConfig(ctx, e.home)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, fmt.Sprintf(format, pgx.Identifier{e.config.Database}.Sanitize()))
	return errors.Join(err, conn.Close(ctx))
}

func (e *engine) create() (err error) {
	ctx := context.Background()
	if err := e.atHome("CREATE DATABASE %s TEMPLATE template0"); err != nil {
		return fmt.Errorf("create a database: %w", err)
	}
	e.created = true
	if e.monitor, err = pgx.ConnectConfig(ctx, e.config); err != nil {
		return fmt.Errorf("it needs a superuser, and PostgreSQL 14 or later: %w", err)
	}
	if _, err := e.monitor.Exec(ctx, prelude); err != nil {
		return fmt.Errorf("prepare the database: %w", err)
	}
	db := sql.OpenDB(translating{stdlib.GetConnector(*e.config)})
	if err := errors.Join(e.migrate(db), e.checkMigration(ctx), db.Close()); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	return e.adoptSchema(ctx)
}

// checkMigration fails if the migration has left a transaction open, whose locks would
// hold up all that follows, or a table in our schema, which no reset would reach.
func (e *engine) checkMigration(ctx context.Context) error {
	var open, misplaced bool
	err := e.monitor.QueryRow(ctx, `SELECT
		EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in%'),
		EXISTS (SELECT FROM pg_class WHERE relnamespace = 'settle'::regnamespace AND oid > 'settle.reset'::regproc::oid)`,
	).Scan(&open, &misplaced)
	switch {
	case open:
		return errors.New("it left a transaction open; commit that")
	case misplaced:
		return errors.New("it made a table in the schema settle, which is Settle's own; is the schema that its search path names missing?")
	}
	return err
}

// adoptSchema binds the user's schema to fake time, and remembers its first state.
func (e *engine) adoptSchema(ctx context.Context) error {
	rows, _ := e.monitor.Query(ctx, "TABLE settle.definitions")
	definitions, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("read the schema: %w", err)
	}
	e.usesClock, e.takesAdvisoryLocks, e.definesSettings = false, false, false
	for _, definition := range definitions {
		t := translate(definition)
		if err = t.err; err == nil && t.sql != definition {
			_, err = e.monitor.Exec(ctx, t.sql)
		}
		if err != nil {
			return fmt.Errorf("%w, in: %s", err, definition)
		}
		// A function may build its statements as it goes.
		function := strings.HasPrefix(definition, "CREATE OR REPLACE FUNCTION") || strings.HasPrefix(definition, "CREATE OR REPLACE PROCEDURE")
		e.usesClock = e.usesClock || t.usesClock || function
		e.takesAdvisoryLocks = e.takesAdvisoryLocks || t.sessionLocks
		e.definesSettings = e.definesSettings || t.definesSettings
	}
	if _, err := e.monitor.Exec(ctx, "CALL settle.remember()"); err != nil {
		return fmt.Errorf("remember the first state: %w", err)
	}
	return nil
}

func (e *engine) drop() error {
	if e.monitor != nil {
		_ = e.monitor.Close(context.Background())
	}
	if !e.created {
		return nil
	}
	e.created = false
	if err := e.atHome("DROP DATABASE %s WITH (FORCE)"); err != nil {
		return fmt.Errorf("drop the database %s: %w", e.config.Database, err)
	}
	return nil
}

// vacuumEvery is how many resets may leave their dead rows in the catalog.
const vacuumEvery = 200

func (e *engine) Reset() (reconnect bool, err error) {
	e.altered = false
	if !e.spoiled {
		restored, err := e.restore()
		if restored || err != nil {
			return false, err
		}
	}
	if err = e.drop(); err == nil {
		err = e.create()
	}
	if e.spoiled = err != nil; err == nil {
		_, err = e.restore()
	}
	return true, err
}

// restore puts back the first rows, unless the schema has changed.
func (e *engine) restore() (restored bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), answerTime)
	defer cancel()
	err = e.monitor.QueryRow(ctx, "SELECT settle.reset()").Scan(&restored)
	if e.resets++; err == nil && e.resets%vacuumEvery == 0 {
		_, err = e.monitor.Exec(ctx, "VACUUM pg_class, pg_index")
	}
	return restored, err
}
