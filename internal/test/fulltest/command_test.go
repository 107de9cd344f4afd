package fulltest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A project is a user's module outside this one.
type project struct {
	*testing.T
	dir string
}

// newProject copies the packages under testdata/user, and adds Settle as a tool.
func newProject(t *testing.T) project {
	root, err := filepath.Abs("../../..")
	require.NoError(t, err)
	p := project{t, t.TempDir()}
	require.NoError(t, os.CopyFS(p.dir, os.DirFS("testdata/user")))
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	require.NoError(t, err)
	p.write("go.sum", string(sums))
	p.write("go.mod", fmt.Sprintf("module example.com/user\ngo 1.27.0\nrequire %s v0.0.0\nreplace %[1]s => %q\n", "github.com/settlesim/settle", root))
	p.run(0, "go get -tool github.com/settlesim/settle/cmd/settle@v0.0.0", "GOPROXY=off", "GONOPROXY=none")
	return p
}

func (p project) write(name, text string) {
	require.NoError(p, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o666))
}

// run runs a command that has no spaces in its words, and checks its exit status.
func (p project) run(status int, command string, env ...string) string {
	p.Helper()
	words := strings.Fields(strings.ReplaceAll(command, "'", ""))
	cmd := exec.CommandContext(p.Context(), words[0], words[1:]...)
	cmd.Dir, cmd.Env = p.dir, append(append(os.Environ(), "SIM_SEED=1"), env...)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || cmd.ProcessState.ExitCode() != status {
		p.Fatalf("%s: %v, expected exit status %d:\n%s", command, err, status, out)
	}
	return string(out)
}

func TestCommand(t *testing.T) {
	if raceEnabled || testing.Short() || testing.CoverMode() != "" {
		t.Skip("it builds programs of its own, which these flags do not reach")
	}
	p := newProject(t)
	const settle = "go tool settle test "
	step := func(name string, f func(p project)) { t.Run(name, func(t *testing.T) { f(project{t, p.dir}) }) }

	step("explores synctest tests", func(p project) {
		out := p.run(1, settle+"-v ./bubbles")
		assertContains(p.T, out, "first wrote last", "bubbles_test.go:36", "1 switch", " runs pass", "fresh process", "two instances",
			"TestSiblings/take: it was not explored", "TestSkips: it was not explored", "TestRealIO: it was not explored")
		require.Equal(p, []string{"--- FAIL: TestOrder", "--- FAIL: TestSingleton"}, regexp.MustCompile(`--- FAIL: \w+`).FindAllString(out, -1))
		require.Equal(p, 1, strings.Count(out, "said once"), out)
		replay := regexp.MustCompile(`replay: (.*)`).FindStringSubmatch(out)
		assertContains(p.T, p.run(1, replay[1]), "replayed from", "first wrote last")
	})
	step("a replay runs the function once in the test's process", func(p project) {
		p.write("bubbles/empty.json", `{"version": 1, "level": "full", "steps": []}`)
		assertContains(p.T, p.run(0, settle+"-v -run Counts ./bubbles -sim.replay=empty.json"), "the history passes")
	})
	step("stalls only when asked", func(p project) {
		assertContains(p.T, p.run(1, settle+"-run Deadline ./bubbles -sim.stall=1s"), "time moved", "STALLED")
		require.NotContains(p, p.run(0, settle+"-v -run Deadline ./bubbles", "SIM_SYNCTEST=off"), "runs pass")
	})
	step("a history crosses levels", func(p project) {
		p.run(0, "go test -run Hidden ./levels", "SIM_CONTROL=plain")
		p.run(1, settle+"-run Hidden ./levels")
		assertContains(p.T, p.run(1, "go test -count=1 -v -run Hidden ./levels", "SIM_CONTROL=plain"), "unsupported", "recorded under full control")
		p.run(1, "go test -run Yields ./levels", "SIM_CONTROL=plain")
		assertContains(p.T, p.run(1, settle+"-run Yields ./levels"), "replayed from")
		// A history that passes is also replayed on the plain backend, whose own bubble must not be explored.
		require.NotContains(p, p.run(0, settle+"-v -run Yields ./levels -sim.runs=10", "IGNORE_LOST_UPDATE=1"), "fresh process")
	})
	step("flags carry over", func(p project) {
		assertContains(p.T, p.run(1, settle+"-C levels -json -run Hidden"), `"Action":"fail"`)
		assertContains(p.T, p.run(2, settle+"-count=many"), "invalid value")
		p.run(0, settle+"-c -o built.exe bubbles/bubbles_test.go")
		assertContains(p.T, p.run(1, filepath.Join(p.dir, "built.exe")+" -test.run Order"), "first wrote last")
	})
	step("GOFLAGS", func(p project) {
		flags := "GOFLAGS=" + strings.TrimSpace(p.run(0, "go tool settle goflags"))
		assertContains(p.T, p.run(1, "go test -run Hidden ./levels", flags), "full control")
	})
	step("refuses before it builds", func(p project) {
		self := strings.TrimSpace(p.run(0, "go tool -n settle"))
		assertContains(p.T, p.run(1, self+" test ./levels", "GOARCH=386"), "not on 386", "plain `go test` still works")
	})
	step("lends itself to a module without Settle", func(p project) {
		self := strings.TrimSpace(p.run(0, "go tool -n settle"))
		p.write("go.mod", "module example.com/user\ngo 1.27.0\n")
		assertContains(p.T, p.run(1, self+" test -run Order ./bubbles"), "first wrote last")
	})
}
