package control

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const settleModule = "github.com/settlesim/settle"

// A userModule is a copy of testdata/user that requires Settle, and has no tool line.
type userModule struct {
	testing.TB
	directory string
}

func newUserModule(tb testing.TB) userModule {
	if testing.Short() || runtime.GOOS != "linux" {
		tb.Skip("it runs the go command many times, and depends on sh and /proc")
	}
	root, err := filepath.Abs("../../..")
	require.NoError(tb, err)
	m := userModule{tb, filepath.Join(tb.TempDir(), "user")}
	require.NoError(tb, os.CopyFS(m.directory, os.DirFS("testdata/user")))
	requirements := regexp.MustCompile(`(?m)^(module|tool) .*`).ReplaceAllString(m.readFile(root+"/go.mod"), "")
	m.writeFile("go.mod", fmt.Sprintf("module example.com/user\n%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, settleModule, root))
	m.writeFile("go.sum", m.readFile(root+"/go.sum"))
	return m
}

func (m userModule) readFile(path string) string {
	m.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(m.directory, path)
	}
	data, err := os.ReadFile(path)
	require.NoError(m, err)
	return string(data)
}

func (m userModule) writeFile(path, text string) {
	m.Helper()
	require.NoError(m, os.WriteFile(filepath.Join(m.directory, path), []byte(text), 0o777))
}

// writeOverlay writes overlay.json, which replaces original with replacement in the file at path.
func (m userModule) writeOverlay(path, original, replacement string) {
	m.writeFile("overlaid.txt", strings.ReplaceAll(m.readFile(path), original, replacement))
	m.writeFile("overlay.json", fmt.Sprintf(`{"Replace": {%q: "overlaid.txt"}}`, path))
}

// newCommand returns a shell script in which settle is a command, and go test does not vet.
func (m userModule) newCommand(script string) *exec.Cmd {
	cmd := exec.CommandContext(m.Context(), "sh", "-ec", `settle() { go run `+settleModule+`/cmd/settle "$@"; }`+"\n"+script)
	cmd.Dir = m.directory
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SIM_") })
	cmd.Env = append(cmd.Env, "GOFLAGS=-vet=off", "GOPRIVATE="+settleModule, "GOVCS=*:off")
	return cmd
}

// run runs a shell script, and requires the exit status and each of expectedParts in the output.
func (m userModule) run(expectedStatus int, script string, expectedParts ...string) string {
	m.Helper()
	cmd := m.newCommand(script)
	output, err := cmd.CombinedOutput()
	require.Equal(m, expectedStatus, cmd.ProcessState.ExitCode(), "%s: %v\n%s", script, err, output)
	for _, part := range expectedParts {
		require.Contains(m, string(output), part, script)
	}
	return string(output)
}

func (m userModule) findSubmatch(pattern, text string) string {
	m.Helper()
	require.Regexp(m, pattern, text)
	return regexp.MustCompile(pattern).FindStringSubmatch(text)[1]
}
