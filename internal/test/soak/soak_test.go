package soak

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/examples/booking/bookingtest"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

func measureMemory() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc + stats.StackInuse
}

func skipUnderPlainControl(t *testing.T) {
	if sched.Control() == sched.Plain {
		t.Skip("plain control leaves the goroutines of a crashed process in memory")
	}
}

// The memory is measured during one search, because its engine and all that the engine retains
// are garbage once it ends.
func TestCorrectCodePassesInFlatMemory(t *testing.T) {
	skipUnderPlainControl(t)
	runCount := simtest.Soak(2500, 1_000_000)
	scenario := bookingtest.InMemory(bookingtest.Correct)
	var first, last uint64
	startedCount := 0
	simtest.Passes(t, runCount, func(s *sim.Sim) {
		switch startedCount++; startedCount {
		case runCount / 5:
			first = measureMemory()
		case runCount:
			last = measureMemory()
		}
		scenario(s)
	})
	t.Logf("%d runs; %d KiB in use after the first fifth, %d KiB at the end", runCount, first>>10, last>>10)
	require.Positive(t, last)
	require.Less(t, last, first+1<<20)
}

func TestFailingRunsLeaveNoMemoryBehind(t *testing.T) {
	skipUnderPlainControl(t)
	faulty := bookingtest.InMemory(bookingtest.ConfirmsCancelled)
	replay := sim.Replay(simtest.Finds(t, sched.Invariant, faulty).Failure.History)
	const parts = 5
	failed, first := 0, uint64(0)
	for part := 1; part <= parts; part++ {
		for failed < simtest.Soak(500, 100_000)*part/parts {
			simtest.Finds(t, sched.Invariant, func(s *sim.Sim) {
				s.Cleanup(func() {
					if s.Failed() {
						failed++
					}
				})
				faulty(s)
			}, replay)
		}
		if part == 1 {
			first = measureMemory()
		}
	}
	last := measureMemory()
	t.Logf("%d failing runs; %d KiB in use after the first fifth, %d KiB at the end", failed, first>>10, last>>10)
	require.Less(t, last, first+1<<20)
}

func bugs() []func() bookingtest.Code {
	return []func() bookingtest.Code{
		bookingtest.RetryPublishesTwice, bookingtest.ConfirmsCancelled, bookingtest.RejectionChangesState,
		bookingtest.MarksBeforePublishing, bookingtest.CursorSkipsLateCommit, bookingtest.MailsTwice, bookingtest.StaleExpiry,
	}
}

// A fixture is a failing history, and what its replay must give.
type fixture struct {
	Bug     int
	History json.RawMessage
	Outcome string
}

func outcome(r sim.Result) string {
	if r.Failure == nil {
		return "it passed"
	}
	return fmt.Sprint(r.Failure.Kind, r.Failure.Name, r.Failure.Story, r.Failure.Faults, r.Failure.Switches, r.Digest)
}

// The histories are not shrunk, so each has all the faults and switches of a search run.
// Run it at both levels, for 10,000 in all.
func TestFailuresReplayInAnotherProcess(t *testing.T) {
	if path := os.Getenv("SOAK_FIXTURES"); path != "" {
		replayAll(t, path)
		return
	}
	path := filepath.Join(t.TempDir(), "fixtures")
	file, err := os.Create(path)
	require.NoError(t, err)
	total, deviationCount := simtest.Soak(14, 5000), 0
	for n := range total {
		bug := n % len(bugs())
		found := sim.Search(t, bookingtest.InMemory(bugs()[bug]), sim.Seed(uint64(n)), sim.Runs(100_000), sim.ShrinkTime(time.Nanosecond))
		require.NotNil(t, found.Failure)
		require.NotRegexp(t, "did not repeat|not always by the same events", found.Text)
		deviationCount += found.Failure.Faults + found.Failure.Switches
		r := sim.Search(t, bookingtest.InMemory(bugs()[bug]), sim.Replay(found.Failure.History))
		require.Equal(t, found.Failure.Name, r.Failure.Name)
		require.NoError(t, json.NewEncoder(file).Encode(fixture{Bug: bug, History: r.Failure.History, Outcome: outcome(r)}))
	}
	require.NoError(t, file.Close())
	require.Greater(t, deviationCount, total)

	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=0")
	child.Env = append(os.Environ(), "SOAK_FIXTURES="+path, "GOMAXPROCS=3")
	out, err := child.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), fmt.Sprintf("%d replayed", total))
}

func replayAll(t *testing.T, path string) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	replayed := 0
	for fixtures := json.NewDecoder(bufio.NewReader(file)); fixtures.More(); replayed++ {
		var s fixture
		require.NoError(t, fixtures.Decode(&s))
		r := sim.Search(t, bookingtest.InMemory(bugs()[s.Bug]), sim.Replay(s.History))
		require.Equal(t, s.Outcome, outcome(r), "%s\n%s", s.History, r.Text)
	}
	fmt.Println(replayed, "replayed")
}
