package bookingsql_test

import (
	"go/build"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/examples/bookingsql"
	"github.com/settlesim/settle/adapters/simpostgres"
	"github.com/settlesim/settle/adapters/simsqlite"
	"github.com/settlesim/settle/examples/booking"
	"github.com/settlesim/settle/examples/booking/bookingtest"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simsql"
)

func TestMain(m *testing.M) { sim.Main(m) }

// A store knows its process, so that a test can start a second relay there.
type store struct {
	*bookingsql.Store
	process *sim.Process
}

// scenario is the booking example's own, with the same model and checks.
func scenario(database *simsql.Database, dialect bookingsql.Dialect, code func() bookingtest.Code) func(*sim.Sim) {
	return func(s *sim.Sim) {
		db := simsql.New(s, "db", database, simsql.Refused(0.01), simsql.Dropped(0.01), simsql.ReplyLost(0.03))
		bookingtest.Scenario(s, func(p *sim.Process) bookingtest.Store {
			return store{bookingsql.New(db.For(p).Open(), dialect), p}
		}, code())
	}
}

func onSQLite(t *testing.T, code func() bookingtest.Code) func(*sim.Sim) {
	return scenario(simsqlite.New(t, bookingsql.SQLite().Migrate), bookingsql.SQLite(), code)
}

func onPostgres(t *testing.T, code func() bookingtest.Code) func(*sim.Sim) {
	return scenario(simpostgres.New(t, bookingsql.Postgres().Migrate), bookingsql.Postgres(), code)
}

func TestBookingOnSQLite(t *testing.T) {
	t.Log(simtest.Passes(t, simtest.Soak(300, 5000), onSQLite(t, bookingtest.Correct)).Text)
}

func TestBookingOnPostgres(t *testing.T) {
	t.Log(simtest.Passes(t, simtest.Soak(200, 2000), onPostgres(t, bookingtest.Correct)).Text)
}

// findsAndReplays returns the failure of a faulty scenario, whose history must fail
// again in the same way, and pass on the fix.
func findsAndReplays(t *testing.T, faulty, fixed func(*sim.Sim)) *sim.Failure {
	t.Helper()
	// A run takes milliseconds here, so only a soak shrinks to the end. The search is of
	// the default length even under -short, whose tenth misses on about one seed in four.
	r := simtest.Finds(t, sched.Invariant, faulty, sim.Runs(5000), sim.ShrinkTime(time.Duration(simtest.Soak(1, 300))*time.Second))
	t.Log(r.Text)
	again := sim.Search(t, faulty, sim.Replay(r.Failure.History))
	require.NotNil(t, again.Failure, again.Text)
	require.Equal(t, r.Failure.Message, again.Failure.Message)
	cured := sim.Search(t, fixed, sim.Replay(r.Failure.History))
	require.Nil(t, cured.Failure, cured.Text)
	return r.Failure
}

func TestPostgresShowsTheLateCommit(t *testing.T) {
	f := findsAndReplays(t, onPostgres(t, bookingtest.CursorSkipsLateCommit), onPostgres(t, bookingtest.Correct))
	require.Contains(t, f.Name, "every committed event is published")
	if soak := simtest.Soak(0, 1) == 1; soak {
		require.Equal(t, []string{"create", "create", "run worker relay"}, f.Steps)
	}
}

// With one writer at a time, rows commit in the order of their ids.
func TestSQLiteHasNoLateCommit(t *testing.T) {
	simtest.Passes(t, simtest.Soak(200, 2000), onSQLite(t, bookingtest.CursorSkipsLateCommit))
}

func twoRelays(newRelay func(*bookingsql.Store, booking.PublishFunc) *bookingsql.Relay) func() bookingtest.Code {
	return func() bookingtest.Code {
		code := bookingtest.Correct()
		code.NewRelay = func(db bookingtest.Store, publish booking.PublishFunc) bookingtest.Relay {
			s := db.(store)
			s.process.Worker("second relay", newRelay(s.Store, publish).RunOnce)
			return newRelay(s.Store, publish)
		}
		return code
	}
}

func TestTwoSkipLockedRelaysReorderAKey(t *testing.T) {
	fixed := onPostgres(t, twoRelays(bookingsql.NewRelay))
	f := findsAndReplays(t, onPostgres(t, twoRelays(bookingsql.NewCarelessRelay)), fixed)
	require.Contains(t, f.Name, "order")
	simtest.Passes(t, simtest.Soak(150, 2000), fixed)
}

func TestRunsRepeat(t *testing.T) {
	for name, on := range map[string]func(*testing.T, func() bookingtest.Code) func(*sim.Sim){"SQLite": onSQLite, "PostgreSQL": onPostgres} {
		t.Run(name, func(t *testing.T) {
			scenario, runs := on(t, bookingtest.Correct), simtest.Soak(40, 400)
			first, second := sim.Search(t, scenario, sim.Seed(2), sim.Runs(runs)), sim.Search(t, scenario, sim.Seed(2), sim.Runs(runs))
			require.Equal(t, runs, first.Runs, first.Text)
			require.Equal(t, first.Digest, second.Digest)
		})
	}
}

func TestTheStoreImportsOnlyTheBookingPackage(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	require.NoError(t, err)
	require.Equal(t, []string{"context", "database/sql", "errors", "fmt", "github.com/settlesim/settle/examples/booking", "time"}, pkg.Imports)
}
