package libtest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/panjf2000/ants/v2"
	"github.com/puzpuzpuz/xsync/v4"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A runner calls job twice, side by side, through some library, and waits for both.
type runner func(s *sim.Sim, job func())

// newIncrementScenario is a scenario whose jobs lose an update unless fixed.
func newIncrementScenario(run runner, fixed bool) func(*sim.Sim) {
	return func(s *sim.Sim) {
		var n atomic.Int32
		run(s, func() {
			if fixed {
				n.Add(1)
			} else {
				n.Store(n.Load() + 1)
			}
		})
		require.EqualValues(s, 2, n.Load())
	}
}

func runTwice(start func(f func()), job func()) {
	var wg sync.WaitGroup
	for range 2 {
		wg.Add(1)
		start(func() { defer wg.Done(); job() })
	}
	wg.Wait()
}

func startGoroutine(f func()) { go f() }

func runViaDefaultPond(_ *sim.Sim, job func()) {
	a, b := pond.Submit(job), pond.Submit(job)
	_, _ = a.Wait(), b.Wait()
}

func runViaOwnPond(_ *sim.Sim, job func()) {
	pool := pond.NewPool(2)
	pool.Submit(job)
	pool.Submit(job)
	pool.StopAndWait()
}

func runViaDefaultAnts(s *sim.Sim, job func()) {
	runTwice(func(f func()) { require.NoError(s, ants.Submit(f)) }, job)
}

func runViaOwnAnts(s *sim.Sim, job func()) {
	pool, err := ants.NewPool(2)
	require.NoError(s, err)
	runTwice(func(f func()) { require.NoError(s, pool.Submit(f)) }, job)
	require.NoError(s, pool.ReleaseTimeout(time.Minute))
}

func runViaErrgroup(s *sim.Sim, job func()) {
	group, _ := errgroup.WithContext(s.Context())
	group.SetLimit(2)
	for range 2 {
		group.Go(func() error { job(); return nil })
	}
	require.NoError(s, group.Wait())
}

// flights is package-level, as it usually is.
var flights singleflight.Group

func runViaSingleflight(_ *sim.Sim, job func()) {
	runTwice(startGoroutine, func() {
		<-flights.DoChan("shared", func() (any, error) { time.Sleep(time.Second); return nil, nil })
		job()
	})
}

func runViaXsync(_ *sim.Sim, job func()) {
	m := xsync.NewMap[int, func()]()
	m.Store(1, job)
	m.Store(2, job)
	var wg sync.WaitGroup
	m.Range(func(_ int, f func()) bool { wg.Go(f); return true })
	wg.Wait()
}

func runViaSlog(_ *sim.Sim, job func()) {
	logger := slog.New(slog.NewTextHandler(slowWriter{}, nil))
	runTwice(startGoroutine, func() {
		slog.Debug("to the default logger")
		logger.Info("under the handler's lock", "at", time.Now(), "tags", map[string]int{"a": 1})
		time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute)))
		job()
	})
}

type slowWriter struct{}

func (slowWriter) Write(p []byte) (int, error) { time.Sleep(time.Millisecond); return len(p), nil }

// A jobDriver is a database on which every statement is the job.
type jobDriver struct {
	driver.Conn
	job func()
}

func (d jobDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (jobDriver) Driver() driver.Driver                          { return nil }
func (jobDriver) Close() error                                   { return nil }
func (d jobDriver) Begin() (driver.Tx, error)                    { return d, nil }
func (jobDriver) Commit() error                                  { return nil }
func (jobDriver) Rollback() error                                { return nil }

func (d jobDriver) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	d.job()
	return driver.ResultNoRows, nil
}

func runViaSQL(s *sim.Sim, job func()) {
	db := sql.OpenDB(&jobDriver{job: job})
	db.SetConnMaxLifetime(time.Minute)
	runTwice(startGoroutine, func() {
		tx, err := db.BeginTx(s.Context(), nil)
		require.NoError(s, err)
		_, err = tx.Exec("job")
		require.NoError(s, errors.Join(err, tx.Commit()))
	})
	require.NoError(s, db.Close())
}

// A pipeListener accepts the connections that its dial makes.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l pipeListener) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error { close(l.closed); return nil }
func (pipeListener) Addr() net.Addr { return &net.UnixAddr{} }

func newHTTPRunner(http2 bool) runner {
	return func(s *sim.Sim, job func()) {
		var protocols http.Protocols
		protocols.SetHTTP1(!http2)
		protocols.SetUnencryptedHTTP2(http2)
		listener := pipeListener{make(chan net.Conn), make(chan struct{})}
		server := &http.Server{Protocols: &protocols, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			job()
			_, _ = io.WriteString(w, "done")
		})}
		go func() { _ = server.Serve(listener) }()
		client := &http.Client{Transport: &http.Transport{DialContext: listener.dial, Protocols: &protocols}}
		runTwice(startGoroutine, func() {
			response, err := client.Get("http://service.test/")
			require.NoError(s, err)
			body, err := io.ReadAll(response.Body)
			require.NoError(s, errors.Join(err, response.Body.Close()))
			require.Equal(s, "done", string(body))
		})
		client.CloseIdleConnections()
		require.NoError(s, server.Close())
	}
}

func TestLibraries(t *testing.T) {
	for _, library := range []struct {
		name string
		run  runner
	}{
		{"pond's default pool", runViaDefaultPond}, {"pond", runViaOwnPond}, {"ants", runViaOwnAnts},
		{"errgroup", runViaErrgroup}, {"singleflight", runViaSingleflight}, {"xsync", runViaXsync}, {"slog", runViaSlog},
		{"database/sql", runViaSQL}, {"HTTP/1", newHTTPRunner(false)}, {"HTTP/2", newHTTPRunner(true)},
	} {
		t.Run(library.name, func(t *testing.T) {
			full := sim.NeedsFullControl()
			first := simtest.Passes(t, 300, newIncrementScenario(library.run, true), full)
			found := simtest.Finds(t, sched.Assertion, newIncrementScenario(library.run, false), full)
			t.Logf("found in run %d, with %d switches", found.Failure.Run, found.Failure.Switches)
			again := simtest.Passes(t, 300, newIncrementScenario(library.run, true), full)
			if first.Digest != again.Digest || strings.Contains(first.Text+again.Text, "depend on each other") {
				t.Errorf("the same search went two ways:\n%s\n%s", first.Text, again.Text)
			}
		})
	}
}

// The default pool of ants keeps its workers, so each run needs a process of its own.
func TestDefaultAnts(t *testing.T) {
	r := sim.Search(t, newIncrementScenario(runViaDefaultAnts, true), sim.Runs(1))
	require.Contains(t, r.Text, "worker.go:", "the goroutine is not named")

	sim.Check(t, newIncrementScenario(runViaDefaultAnts, true), sim.NeedsFullControl(), sim.Seed(1), sim.Runs(30))
	runTwice(func(f func()) { require.NoError(t, ants.Submit(f)) }, func() {}) // and it still works outside
}
