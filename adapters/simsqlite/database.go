package simsqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	sqlite "github.com/ncruces/go-sqlite3/driver"

	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simsql"
)

// New returns a database whose first state is what migrate makes. Parameters are
// those of the driver's URI that production uses, such as "_txlock=deferred" or
// "_pragma=busy_timeout(5000)". The driver's busy timeout is a minute unless a
// pragma is given.
func New(t testing.TB, migrate simsql.Migration, parameters ...string) *simsql.Database {
	t.Helper()
	e, err := newEngine(t.TempDir(), migrate, parameters)
	if err != nil {
		t.Fatalf("simsqlite: %v", err)
	}
	t.Cleanup(func() { _ = e.admin.Close() })
	return simsql.NewDatabase(t, e)
}

type engine struct {
	connector driver.Connector
	scanner   scanner
	admin     *sqlite3.Conn
	first     string // the URI of a file that holds the first state
	dirty     bool
	releases  int // how often a session has stopped being able to hold the write lock
	random    rand.ChaCha8
}

func newEngine(dir string, migrate simsql.Migration, parameters []string) (*engine, error) {
	query := strings.Join(parameters, "&")
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, fmt.Errorf("parameters: %w", err)
	}
	if err := checkParameters(values); err != nil {
		return nil, err
	}
	if migrate == nil {
		return nil, errors.New("the migration is nil; see simsql.Schema")
	}
	file := func(name, query string) string {
		return (&url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(filepath.Join(dir, name)), RawQuery: query}).String()
	}
	e := &engine{first: file("first.db", ""), scanner: newScanner(values.Get("_timefmt")), dirty: true}
	if err := e.migrate(file("first.db", query), migrate); err != nil {
		return nil, fmt.Errorf("migrate: %w", err)
	}
	if e.connector, err = new(sqlite.SQLite).OpenConnector(file("run.db", query)); err != nil {
		return nil, err
	}
	if e.admin, err = sqlite3.Open(file("run.db", "")); err != nil {
		return nil, err
	}
	// The first copy sets the page size, which WAL mode then fixes.
	err = errors.Join(e.admin.Restore("main", e.first), e.admin.Exec("PRAGMA journal_mode=wal; PRAGMA synchronous=off"))
	if err != nil {
		return nil, errors.Join(err, e.admin.Close())
	}
	return e, nil
}

// migrate works in a run of its own, so that the first state holds no real time.
func (e *engine) migrate(uri string, migrate simsql.Migration) (err error) {
	e.random.Seed([32]byte{'m'})
	r := sim.Search(nil, func(*sim.Sim) {
		var db *sql.DB
		if db, err = sqlite.Open(uri, e.seedRandom); err == nil {
			defer db.Close() //nolint:errcheck // each statement has reported its own error
			err = migrate(db)
		}
	}, sim.Seed(0), sim.Runs(1), sim.Patience(time.Minute), sim.KeepLoggers())
	if r.Failure != nil {
		return fmt.Errorf("%s: %s", r.Failure.Kind, r.Failure.Message)
	}
	return err
}

func checkParameters(values url.Values) error {
	for name := range values {
		if !slices.Contains([]string{"_pragma", "_txlock", "_timefmt"}, name) {
			return fmt.Errorf("the parameter %q is not supported; use _pragma, _txlock or _timefmt", name)
		}
	}
	for _, pragma := range values["_pragma"] {
		if _, err := inspect("PRAGMA " + pragma); err != nil {
			return err
		}
	}
	return nil
}

func (e *engine) Reset() (reconnect bool, err error) {
	e.random.Seed([32]byte{})
	if e.dirty {
		err = e.admin.Restore("main", e.first)
		e.dirty = err != nil
	}
	return false, err
}

func (e *engine) Connect() (simsql.Session, error) {
	conn, err := e.connector.Connect(context.Background())
	if err != nil {
		return nil, err
	}
	s := &session{Link: simsql.NewLink(conn, e.scanner), engine: e, raw: conn.(sqlite.Conn).Raw()}
	if err := errors.Join(s.raw.Exec("PRAGMA synchronous=off"), s.takeOverBusyTimeout(), e.seedRandom(s.raw)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (e *engine) seedRandom(conn *sqlite3.Conn) error {
	random := func(c sqlite3.Context, _ ...sqlite3.Value) { c.ResultInt64(int64(e.random.Uint64())) }
	return errors.Join(
		conn.CreateFunction("random", 0, sqlite3.INNOCUOUS, random),
		conn.CreateFunction("randomblob", 1, sqlite3.INNOCUOUS, e.randomBlob),
	)
}

func (e *engine) randomBlob(c sqlite3.Context, args ...sqlite3.Value) {
	size := max(args[0].Int64(), 1)
	if size > int64(c.Conn().Limit(sqlite3.LIMIT_LENGTH, -1)) {
		c.ResultError(sqlite3.TOOBIG)
		return
	}
	blob := make([]byte, size)
	_, _ = e.random.Read(blob) // it never fails
	c.ResultBlob(blob)
}
