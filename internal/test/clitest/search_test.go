package clitest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/search"
)

func TestBadFlags(t *testing.T) {
	s := newSubject(t)
	for _, bad := range []string{
		"-sim.seed=-1", "-sim.runs=0", "-sim.runs=many", "-sim.time=10", "-sim.workers=0",
		"-sim.shard=2/2", "-sim.shard=1", "-sim.shard=auto/4", "SIM_RUNS=x",
	} {
		require.Contains(t, s.fails("TestAccount", "FIXED=1", bad), "settle: "+bad+": ")
	}
	require.Contains(t, s.fails("TestAccount", "FIXED=1", "-sim.runs=1", "-sim.out="+s.binary), "cannot write the result")
}

func TestFlagsBeatTheEnvironmentAndShort(t *testing.T) {
	s := newSubject(t)
	require.Contains(t, s.passes("TestAccount", "FIXED=1", "SIM_RUNS=7", "SIM_SEED=3"), "7 runs pass")
	require.Contains(t, s.passes("TestAccount", "FIXED=1", "SIM_RUNS=7", "-sim.runs=8"), "8 runs pass")
	require.Contains(t, s.passes("TestAccount", "FIXED=1", "-test.short"), "500 runs pass")
}

func TestWorkersDoNotChangeTheResult(t *testing.T) {
	s := newSubject(t)
	for _, test := range []string{"TestAccount", "TestRare", "TestLateExclusion"} {
		var results []search.ResultFile
		for _, workers := range []int{1, 2, 3} {
			_ = s.command(test, "FIXED=1", "-sim.seed=5", "-sim.runs=3000", fmt.Sprint("-sim.workers=", workers)).Run()
			result := s.result()
			result.Seconds = 0
			results = append(results, result)
			require.Equal(t, results[0], result, "%s on %d workers", test, workers)
			require.Equal(t, test == "TestRare", result.Failure != nil)
			require.Greater(t, result.RunCount, 8, "the workers had nothing to do")
			s.forget()
		}
	}
}

func TestWorkersDeathIsAFailureWithItsSeed(t *testing.T) {
	s := newSubject(t)
	s.fails("TestRare", "-sim.seed=5")
	run := s.result().Failure.RunNumber
	for test, want := range map[string]string{"TestExit": "exit status 3", "TestGoroutinePanic": "panic: unrecovered"} {
		out := s.fails(test, "-sim.seed=5", "-sim.workers=2")
		require.Contains(t, out, fmt.Sprintf("a worker process died in run %d (seed 5)", run))
		require.Contains(t, out, want)
		require.Equal(t, run, s.result().Failure.RunNumber)
	}
	require.Regexp(t, `(?s)seed 5.*panic: unrecovered`, s.fails("TestGoroutinePanic", "-sim.seed=5", "-test.v=false"))
}

func TestNoWorkerOutlivesAKilledTest(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	const workers, ample = 2, 2 * time.Minute
	deadline := time.Now().Add(ample)
	require.NoError(t, listener.(*net.TCPListener).SetDeadline(deadline))

	cmd := newSubject(t).command("TestLeashed", "FIXED=1", "LEASH="+listener.Addr().String(), "-sim.time=10m", fmt.Sprint("-sim.workers=", workers))
	require.NoError(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	var leashes []net.Conn
	for range 1 + workers {
		leash, err := listener.Accept()
		require.NoError(t, err)
		leashes = append(leashes, leash)
	}
	require.NoError(t, cmd.Process.Kill())
	for _, leash := range leashes {
		require.NoError(t, leash.SetDeadline(deadline))
		_, err := io.ReadAll(leash)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "a process lives on")
		require.NoError(t, leash.Close())
	}
}

func TestShardsSplitTheRuns(t *testing.T) {
	s := newSubject(t)
	flags := []string{"FIXED=1", "-sim.seed=5", "-sim.runs=100"}
	s.passes("TestAccount", flags...)
	whole := s.result()
	runs, deposits := 0, 0
	for i := range 3 {
		s.passes("TestAccount", append(flags, "-sim.shard=auto/3", fmt.Sprint("JOB_COMPLETION_INDEX=", i))...)
		shard := s.result()
		runs, deposits = runs+shard.RunCount, deposits+shard.Counts["commands"]["deposit"]
	}
	require.Equal(t, []int{100, whole.Counts["commands"]["deposit"]}, []int{runs, deposits})

	for _, shard := range []string{"0/2", "1/2", "1/2", "0/2"} {
		s.passes("TestVacuous", "-sim.runs=10", "-sim.shard="+shard)
	}
	require.Len(t, s.glob("out/TestVacuous*.json"), 2)
	require.Contains(t, s.fails("TestVacuous", "-sim.runs=10"), `reached the condition "pigs fly"`)
}

func TestTimedSearch(t *testing.T) {
	s := newSubject(t)
	s.passes("TestAccount", "FIXED=1", "-sim.time=200ms", "-sim.workers=2")
	require.False(t, s.result().Interrupted)
	require.Contains(t, s.passes("TestAccount", "FIXED=1", "-sim.time=1h", "-test.timeout=5s"), "runs pass")
	require.True(t, s.result().Interrupted)
	require.Contains(t, s.fails("TestAccount", "FIXED=1", "-sim.runs=1000000000", "-test.timeout=4s"), "-timeout is near")
}

func TestInterruptSavesWhatThereIs(t *testing.T) {
	s := newSubject(t)
	cmd := s.command("TestAccount", "FIXED=1", "-sim.time=90s", "-sim.workers=2")
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewReader(stdout)
	for line := ""; !strings.Contains(line, "of 1m30s: "); {
		line, err = lines.ReadString('\n')
		require.NoError(t, err, "it showed no progress")
	}
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(lines)
	require.NoError(t, err)
	require.Error(t, cmd.Wait())
	require.Contains(t, string(rest), "runs pass")
	result := s.result()
	require.True(t, result.Interrupted)
	require.Positive(t, result.RunCount)
}

func TestFreshProcess(t *testing.T) {
	s := newSubject(t)
	s.fails("TestColdStart", "-sim.seed=1")
	require.Len(t, s.result().Failure.Steps, 12)
}

func TestMisuseOfTheOuterT(t *testing.T) {
	out := newSubject(t).fails("TestOuterT", "-sim.seed=5")
	require.Contains(t, out, "the run failed the *testing.T itself")
	require.Contains(t, out, `command "roll" ended without returning`)
}

func TestMainFindsAnEscapedGoroutine(t *testing.T) {
	require.Contains(t, newSubject(t).fails("TestEscape"), "goroutines outlived the tests")
}

func TestNeedingFullControlIsNeverAQuietPass(t *testing.T) {
	s := newSubject(t)
	require.Regexp(t, `(?s)unsupported.*sim.NeedsFullControl.*Plain control is in use because`, s.fails("TestNeedsFull", "FIXED=1"))
	require.Empty(t, s.glob("testdata/sim/*"))
}

func TestDataRaceIsAFailure(t *testing.T) {
	s := newSubject(t, "-race")
	require.Contains(t, s.fails("TestDataRace"), "WARNING: DATA RACE")
	require.EqualValues(t, "race", s.result().Failure.Kind)
	s.passes("TestAccount|TestLateExclusion", "FIXED=1", "-sim.runs=300")
}

func TestRapidDrivesTheBubble(t *testing.T) {
	s := newSubject(t)
	out := s.fails("TestRapid", "-rapid.seed=1", "-rapid.nofailfile")
	require.Contains(t, out, "the jar holds")
	require.Regexp(t, `run worker storer +PAUSED before yield`, out)
	require.NotContains(t, out, "flaky")
	s.passes("TestRapid", "FIXED=1", "-rapid.seed=1", "-rapid.checks=300")

	for test, want := range map[string]string{
		"TestRapidErrorf":    "rolled a seven",
		"TestRapidCondition": `no run reached the condition "it is fixed"`,
		"TestRapidInvariant": "none is in transit",
		"TestRapidCrash":     "through a process that has crashed",
		"TestRapidCommand":   "commands are taken only by",
	} {
		require.Contains(t, s.fails(test, "-rapid.seed=1", "-rapid.nofailfile"), want)
		s.passes(test, "FIXED=1", "-rapid.seed=1")
	}
}

func TestFuzz(t *testing.T) {
	s := newSubject(t)
	s.passes("FuzzAccount", "FIXED=1")
	require.Contains(t, s.fails("FuzzAccount"), "shrunk from")
	require.Len(t, s.glob("testdata/sim/FuzzAccount/*"), 1)

	s = newSubject(t, "-fuzz=.")
	s.passes("FuzzCombination")
	s.fails("Nothing", "-test.fuzz=FuzzCombination", "-test.fuzztime=5m", "-test.fuzzminimizetime=1x", "-test.fuzzcachedir="+t.TempDir(), "-test.parallel=1")
	require.Equal(t, []string{"press 7", "press 3", "press 12"}, s.result().Failure.Steps)
	require.Contains(t, s.fails("FuzzCombination"), "replayed from")
}
