package simpostgres_test

import (
	"bufio"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/simpostgres"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simsql"
)

const clocked = `
	CREATE DOMAIN stamp AS timestamptz DEFAULT CURRENT_TIMESTAMP;
	CREATE TABLE jobs (
		id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED,
		key uuid DEFAULT gen_random_uuid(), a timestamptz DEFAULT now(), b timestamptz DEFAULT pg_catalog.now(),
		c timestamptz DEFAULT CURRENT_TIMESTAMP(3), d stamp, e timestamptz, CHECK (a >= CURRENT_DATE - 1));
	CREATE TABLE "odd ""name" (job int REFERENCES jobs, tags text[]);
	CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.e = CURRENT_TIMESTAMP; RETURN NEW; END';
	CREATE TRIGGER touch BEFORE INSERT ON jobs FOR EACH ROW EXECUTE FUNCTION touch();
	CREATE FUNCTION dynamic() RETURNS timestamptz LANGUAGE plpgsql SET search_path = public AS $$
		DECLARE a timestamptz; b timestamptz;
		BEGIN EXECUTE 'SELECT current_timestamp' INTO a; EXECUTE format('SELECT now()') INTO b; RETURN greatest(a, b); END $$;
	CREATE VIEW fresh AS SELECT id FROM jobs WHERE a = CURRENT_TIMESTAMP;
	INSERT INTO jobs DEFAULT VALUES; INSERT INTO "odd ""name" VALUES (1)`

func TestDatabase(t *testing.T) {
	server := simpostgres.StartServer(t)
	home, err := sql.Open("pgx", server)
	require.NoError(t, err)
	defer home.Close() //nolint:errcheck // the server is thrown away
	_, err = home.Exec("CREATE TABLE jobs (id int); INSERT INTO jobs VALUES (7)")
	require.NoError(t, err)

	t.Run("on it", func(t *testing.T) {
		migrations := 0
		database := simpostgres.NewOn(t, server, func(db *sql.DB) error {
			migrations++
			return simsql.Schema(clocked)(db)
		})
		t.Run("time", func(t *testing.T) { testClock(t, database) })
		t.Run("order of rows", func(t *testing.T) { testRowOrder(t, database) })
		t.Run("unsupported", func(t *testing.T) { testUnsupported(t, database) })
		t.Run("DDL that does nothing is cheap", func(t *testing.T) {
			clean(t, 3, func(s *sim.Sim) { must(s, simsql.New(s, "db", database).Open(), "CREATE TABLE IF NOT EXISTS jobs ()") })
			require.Equal(t, 1, migrations)
		})
		t.Run("settings do not outlive a run", func(t *testing.T) {
			clean(t, 3, func(s *sim.Sim) {
				db := simsql.New(s, "db", database).Open()
				require.Equal(s, "UTC", get[string](s, db, "SHOW timezone"))
				require.True(s, get[bool](s, db, "SELECT current_setting('app.user', true) IS NULL"))
				must(s, db, "SET timezone = 'Asia/Tokyo'; SELECT set_config('app.user', '7', true)")
				must(s, db, `INSERT INTO "odd ""name" VALUES (1, $1)`, []string{"pgx", "takes slices"})
			})
		})
		t.Run("a late write keeps its arguments", func(t *testing.T) {
			clean(t, 1, func(s *sim.Sim) {
				db, ids := simsql.New(s, "db", database).Open(), []int{1}
				s.Inject("db", "late write")
				_, err := db.Exec("UPDATE jobs SET e = a + $1::interval WHERE id = ANY($2)", 30*time.Second, ids)
				require.ErrorIs(s, err, simsql.ErrDropped)
				ids[0] = 2
				s.Advance(time.Minute)
				require.Equal(s, "00:00:30", get[string](s, db, "SELECT (e - a)::text FROM jobs"))
			})
		})
		t.Run("a draw does not change lastval", func(t *testing.T) {
			clean(t, 2, func(s *sim.Sim) {
				db := simsql.New(s, "db", database).Open()
				must(s, db, "INSERT INTO jobs DEFAULT VALUES; SELECT random()")
				require.Equal(s, 2, get[int](s, db, "SELECT lastval()"))
			})
		})
		t.Run("a count of nothing is no write", func(t *testing.T) {
			clean(t, 1, func(s *sim.Sim) {
				db := simsql.New(s, "db", database).Open()
				changes := simtest.GetRun(s).WriteCount
				const sweep = `WITH gone AS (DELETE FROM "odd ""name" RETURNING 1) SELECT count(*) FROM gone`
				require.Equal(s, []int{1, 1, 0, 1}, []int{get[int](s, db, sweep), changes(), get[int](s, db, sweep), changes()})
			})
		})
		t.Run("two databases on one server", func(t *testing.T) {
			other := simpostgres.NewOn(t, server, simsql.Schema(clocked))
			clean(t, 2, func(s *sim.Sim) {
				must(s, simsql.New(s, "one", database).Open(), "TRUNCATE jobs CASCADE")
				require.Equal(s, 1, get[int](s, simsql.New(s, "other", other).Open(), "SELECT count(*) FROM jobs"))
			})
		})
	})

	t.Run("DDL in a function does not outlive a run", func(t *testing.T) { testHiddenDDL(t, server) })
	t.Run("bad migrations", func(t *testing.T) { testBadMigrations(t, server) })

	var left string
	require.NoError(t, home.QueryRow("SELECT (TABLE jobs) || ' ' || string_agg(datname, ' ' ORDER BY datname) FROM pg_database").Scan(&left))
	require.Equal(t, "7 postgres template0 template1", left, "the user's table, and none of our databases")
}

func testClock(t *testing.T, database *simsql.Database) {
	keys := map[string]bool{}
	clean(t, 3, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		is := func(c client, expression string, want time.Time) {
			s.Helper()
			require.Equal(s, want.UTC(), get[time.Time](s, c, "SELECT "+expression).UTC(), expression)
		}
		is(db, "e FROM jobs", time.Now())
		s.Advance(time.Hour)
		began, tx := time.Now(), begin(s, db)
		s.Advance(time.Minute)
		must(s, tx, "SAVEPOINT a; SET LOCAL search_path = public")
		for _, expression := range []string{"now()", "pg_catalog.NOW ()", "current_timestamp", "localtimestamp(0)", "transaction_timestamp()", "dynamic()"} {
			is(tx, expression, began)
		}
		s.Advance(time.Minute)
		is(tx, "clock_timestamp()", time.Now())
		must(s, tx, "ROLLBACK TO a")
		is(tx, "statement_timestamp()", time.Now())
		keys[get[string](s, tx, "INSERT INTO jobs DEFAULT VALUES RETURNING id || ' ' || key")] = true
		for _, column := range []string{"a", "b", "c", "d", "e"} {
			is(tx, column+" FROM jobs JOIN fresh USING (id)", began)
		}
		require.NoError(s, tx.Rollback())
		is(db, "now()", time.Now())
		require.Equal(s, "1 day now()", get[string](s, db, "SELECT age(timestamptz '1999-12-31') || ' now()' AS current_date"))
	})
	require.Len(t, keys, 1)
	for key := range keys {
		require.Regexp(t, `^2 \w{8}-\w{4}-4\w{3}-8\w{3}-\w{12}$`, key)
	}
}

// Where a row lies decides the order of a query without ORDER BY.
func testRowOrder(t *testing.T, database *simsql.Database) {
	places := map[string]bool{}
	clean(t, 20, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		must(s, db, "INSERT INTO jobs (e) SELECT NULL FROM generate_series(1, 100)")
		must(s, db, "UPDATE jobs SET e = NULL WHERE id % 3 = 0")
		places[get[string](s, db, "SELECT string_agg(id || ctid::text, '') FROM jobs")] = true
	})
	require.Len(t, places, 1)
}

func testUnsupported(t *testing.T, database *simsql.Database) {
	for statement, says := range map[string]string{
		"SELECT pg_sleep(1)":                               "pg_sleep, which waits in real time",
		"DO $$ BEGIN PERFORM pg_sleep(1); END $$":          "pg_sleep",
		"SET LOCAL lock_timeout = '1s'":                    "lock_timeout",
		"SELECT set_config('statement_timeout', '5', 'f')": "statement_timeout",
		"SELECT 'now'::timestamptz":                        "reads the real clock",
		"SELECT CAST('now' AS date)":                       "reads the real clock",
		"SELECT ('now'::text)::date":                       "reads the real clock",
		"LISTEN jobs":                                      "LISTEN",
		"COPY jobs FROM STDIN":                             "COPY",
		"CREATE ROLE intruder":                             "beyond the test's database",
	} {
		r := simtest.Finds(t, sched.Misuse, func(s *sim.Sim) {
			_, _ = simsql.New(s, "db", database).Open().Exec(statement) // to ignore the error does not help
		})
		require.Contains(t, r.Text, says)
	}
	require.Contains(t, simtest.Finds(t, sched.Misuse, func(s *sim.Sim) {
		_, _ = simsql.New(s, "db", database).Open().Exec("SELECT set_config($1, $2, true)", "lock_timeout", "5s")
	}).Text, "lock_timeout, which waits in real time")
	clean(t, 1, func(s *sim.Sim) {
		must(s, simsql.New(s, "db", database).Open(), `
			SET lock_timeout = 0; SET statement_timeout TO DEFAULT;
			CREATE TEMP TABLE leases (lock_timeout int); UPDATE leases SET lock_timeout = 5;
			SELECT 'now'::text, 'today' AS date, 'pg_sleep(1)' -- pg_sleep(1)`)
	})
}

func testHiddenDDL(t *testing.T, server string) {
	database := simpostgres.NewOn(t, server, simsql.Schema(`
		SET search_path TO "$user", public;
		CREATE TABLE events (day int) PARTITION BY LIST (day);
		CREATE FUNCTION partition() RETURNS void LANGUAGE sql AS 'CREATE TABLE IF NOT EXISTS rest PARTITION OF events DEFAULT';
		CREATE TABLE sales (id int);
		CREATE MATERIALIZED VIEW sold AS TABLE sales;
		CREATE UNIQUE INDEX ON sold (id);
		CREATE FUNCTION refresh() RETURNS void LANGUAGE sql AS 'REFRESH MATERIALIZED VIEW CONCURRENTLY sold'`))
	for table, fill := range map[string]string{
		"events": "SELECT partition(); INSERT INTO events VALUES (1)",
		"sold":   "INSERT INTO sales VALUES (1); SELECT refresh()",
	} {
		clean(t, 2, func(s *sim.Sim) {
			db := simsql.New(s, "db", database).Open()
			before := get[int](s, db, "SELECT count(*) FROM "+table)
			must(s, db, fill)
			require.Equal(s, []int{0, 1}, []int{before, get[int](s, db, "SELECT count(*) FROM "+table)})
		})
	}
}

// refusal is a test that keeps the message of Fatalf.
type refusal struct {
	testing.TB
	message string
}

func (r *refusal) Fatalf(format string, args ...any) {
	r.message = fmt.Sprintf(format, args...)
	panic(r)
}

func testBadMigrations(t *testing.T, server string) {
	for schema, says := range map[string]string{
		"BEGIN; CREATE TABLE jobs ()":              "left a transaction open",
		"DROP SCHEMA public; CREATE TABLE jobs ()": "in the schema settle",
	} {
		r := &refusal{TB: t}
		require.PanicsWithValue(t, r, func() { simpostgres.NewOn(r, server, simsql.Schema(schema)) })
		require.Contains(t, r.message, says)
	}
}

// child runs one test of this binary in a process of its own.
func child(test string, env ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+test+"$")
	cmd.Env = append(append(os.Environ(), "SIMPOSTGRES_CHILD=1"), env...)
	return cmd
}

func TestTheServerDoesNotOutliveAKilledTest(t *testing.T) {
	server := simpostgres.StartServer(t)
	if os.Getenv("SIMPOSTGRES_CHILD") != "" {
		fmt.Println(server)
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	cmd := child(t.Name())
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	_, err = cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewScanner(out)
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "postgres:") {
		continue
	}
	address, err := url.Parse(lines.Text())
	require.NoError(t, err)
	dir := address.Query().Get("host")
	require.FileExists(t, filepath.Join(dir, "data", "postmaster.pid"))
	db, err := sql.Open("pgx", lines.Text())
	require.NoError(t, err)
	defer db.Close() //nolint:errcheck // its server has gone
	conn, err := db.Conn(t.Context())
	require.NoError(t, err)

	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	require.Eventually(t, func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	}, time.Minute, 10*time.Millisecond)
	require.Error(t, conn.PingContext(t.Context()))
}

func TestWithoutPostgres(t *testing.T) {
	missing := "SETTLE_POSTGRES_BIN=" + t.TempDir()
	out, err := child("TestLocks", missing, "SETTLE_NEED_POSTGRES=").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "skipping TestLocks: PostgreSQL was not found")
	out, err = child("TestLocks", missing, "SETTLE_NEED_POSTGRES=1").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "PostgreSQL was not found")
}

func TestWorkersHaveADatabaseEach(t *testing.T) {
	if os.Getenv("SIMPOSTGRES_CHILD") != "" {
		database := simpostgres.NewOn(t, os.Getenv("SIMPOSTGRES_SERVER"), simsql.Schema(accounts))
		sim.Check(t, func(s *sim.Sim) {
			db := simsql.New(s, "db", database).Open()
			together(s, 2, func(int) error { return depositAll(s.Context(), db, 1) })
			require.Equal(s, 2, total(s, db))
		}, sim.Stall(0))
		return
	}
	server := simpostgres.StartServer(t)
	out, err := child(t.Name(), "SIMPOSTGRES_SERVER="+server, "SIM_WORKERS=2", "SIM_RUNS=200").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "200 runs pass")
	home, err := sql.Open("pgx", server)
	require.NoError(t, err)
	defer home.Close() //nolint:errcheck // the server is thrown away
	var left int
	require.NoError(t, home.QueryRow("SELECT count(*) FROM pg_database WHERE datname LIKE 'settle%'").Scan(&left))
	require.Zero(t, left)
}
