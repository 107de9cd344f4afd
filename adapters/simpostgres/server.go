package simpostgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// keeper makes a cluster in the directory $2 with the programs in $1, and runs it
// until its own input ends. That happens however the test binary does, so neither
// the server nor the directory outlives it.
const keeper = `
trap '' PIPE
cd "$2" || exit
if "$1/initdb" -D data -U postgres -A trust -E UTF8 --no-locale --no-sync --wal-segsize=1 >log 2>&1; then
	"$1/postgres" -D data -k "$2" -p 5432 -c listen_addresses= -c fsync=off -c synchronous_commit=off \
		-c full_page_writes=off -c autovacuum=off -c wal_level=minimal -c max_wal_senders=0 \
		-c shared_buffers=32MB -c max_connections=200 -c log_min_messages=fatal >log 2>&1 &
	server=$!
	exec 3<&0
	# A server that is only starting ignores the signal, so it is sent until it works.
	{ read -r _ <&3; while kill -QUIT $server; do sleep 0.05; done; } 2>/dev/null &
	wait $server
	kill $! 2>/dev/null
fi
tail log >&2
cd / && rm -rf "$2"
`

const startTime = time.Minute

// StartServer starts a throw-away server, and returns its connection string for
// [NewOn]. The server listens only on a Unix socket in a private directory. It ends
// with the test, or with the test binary if that is killed. Under root it runs as
// the user nobody.
//
// It uses the initdb and postgres in the directory SETTLE_POSTGRES_BIN, or else on
// the PATH, or else where Debian, Red Hat and Homebrew put them. Without them the
// test is skipped, or fails if SETTLE_NEED_POSTGRES is set.
func StartServer(t testing.TB) (connString string) {
	t.Helper()
	bin, err := findPrograms()
	if err != nil && os.Getenv("SETTLE_NEED_POSTGRES") == "" {
		// Without -v, go test shows no skip. It does show this, unless it is given a list of packages.
		fmt.Fprintf(os.Stderr, "simpostgres: skipping %s: %v\n", t.Name(), err)
		t.Skipf("simpostgres: %v", err)
	}
	if err == nil {
		connString, err = start(t, bin)
	}
	if err != nil {
		t.Fatalf("simpostgres: %v", err)
	}
	return connString
}

func findPrograms() (dir string, err error) {
	if !canStartServer {
		return "", errors.New("a throw-away server needs a Unix system; use NewOn")
	}
	dirs := []string{os.Getenv("SETTLE_POSTGRES_BIN")}
	if dirs[0] == "" {
		dirs = filepath.SplitList(os.Getenv("PATH"))
		for _, pattern := range []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql@*/bin"} {
			found, _ := filepath.Glob(pattern)
			slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(b, a)) }) // the newest first
			dirs = append(dirs, found...)
		}
	}
	for _, dir := range dirs {
		_, noInitdb := exec.LookPath(filepath.Join(dir, "initdb"))
		if _, noServer := exec.LookPath(filepath.Join(dir, "postgres")); filepath.IsAbs(dir) && noInitdb == nil && noServer == nil {
			return dir, nil
		}
	}
	return "", errors.New("PostgreSQL was not found; install it, or set SETTLE_POSTGRES_BIN to the absolute path of its bin directory")
}

func start(t testing.TB, bin string) (connString string, err error) {
	// The path of a socket has to be short, and that of t.TempDir is not.
	dir, err := os.MkdirTemp("", "settle-pg")
	if err != nil {
		return "", err
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	cmd := exec.Command("/bin/sh", "-c", keeper, "settle-postgres", bin, dir)
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin", "LC_ALL=C", "TZ=UTC"}
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	if err := detach(cmd, dir); err != nil {
		return "", err
	}
	leash, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
	t.Cleanup(func() {
		_ = leash.Close()
		<-exited
	})

	connString = "postgres:///postgres?" + url.Values{
		"host": {dir}, "port": {"5432"}, "user": {"postgres"}, "sslmode": {"disable"},
	}.Encode()
	ctx, cancel := context.WithTimeout(context.Background(), startTime)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, connString)
		if err == nil {
			return connString, conn.Close(ctx)
		}
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("the server did not start in %v: %w", startTime, err)
		case <-exited:
			return "", fmt.Errorf("the server did not start in %s, which must be a short path that its user can reach (see TMPDIR):\n%s", dir, &complaints)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
