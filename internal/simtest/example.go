package simtest

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// FindAndReplay is [Finds] for the faulty scenario. It also requires that the shrunk
// history reproduces the failure, and that it passes on the fixed scenario.
func FindAndReplay(t *testing.T, kind sched.Kind, faulty, fixed func(*sim.Sim), options ...sim.Option) *sim.Failure {
	t.Helper()
	found := Finds(t, kind, faulty, options...)
	t.Log(found.Text)

	options = append([]sim.Option{sim.Replay(found.Failure.History)}, options...)
	replayed := sim.Search(t, faulty, options...)
	require.NotNil(t, replayed.Failure, replayed.Text)
	require.Equal(t, found.Failure.Message, replayed.Failure.Message)
	replayed = sim.Search(t, fixed, options...)
	require.Nil(t, replayed.Failure, replayed.Text)
	return found.Failure
}

// childVariable makes RequireSameDigest print its digest and start no process.
const childVariable = "SETTLE_DIGEST_CHILD"

// RequireSameDigest runs the calling top-level test again in a child process,
// and requires that its result there has the same digest.
func RequireSameDigest(t *testing.T, result sim.Result) {
	t.Helper()
	line := "digest=" + result.Digest
	if os.Getenv(childVariable) != "" {
		fmt.Println(line)
		return
	}
	t.Log(result.Text, "\n", line)
	executable, err := os.Executable()
	require.NoError(t, err)
	child := exec.CommandContext(t.Context(), executable, "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1")
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), line)
}

// MeasureRuns makes b.N runs with seed 1, which must pass, and reports runs/s.
func MeasureRuns(b *testing.B, scenario func(*sim.Sim), options ...sim.Option) {
	b.Helper()
	result := sim.Search(nil, scenario, append([]sim.Option{sim.Seed(1), sim.Runs(b.N)}, options...)...)
	require.Nil(b, result.Failure, result.Text)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "runs/s")
}
