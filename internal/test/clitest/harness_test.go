package clitest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/search"
)

var (
	binDir string
	builds sync.Map // of func() (string, error), by flags
)

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "clitest"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binDir) }()
	m.Run()
}

// A subject is the test binary, and an empty directory for it to run in.
type subject struct {
	t           *testing.T
	binary, dir string
}

func newSubject(t *testing.T, buildFlags ...string) subject {
	t.Helper()
	name := "subject" + strings.Join(buildFlags, "") + ".test"
	build, _ := builds.LoadOrStore(name, sync.OnceValues(func() ([]byte, error) {
		args := slices.Concat([]string{"test", "-c", "-vet=off", "-o", filepath.Join(binDir, name)}, buildFlags, []string{"./testdata/subject"})
		return exec.Command("go", args...).CombinedOutput()
	}))
	out, err := build.(func() ([]byte, error))()
	require.NoError(t, err, "%s", out)
	return subject{t: t, binary: filepath.Join(binDir, name), dir: t.TempDir()}
}

// command takes flags, and settings of the environment such as "FIXED=1".
func (s subject) command(test string, words ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, "-test.run=^"+test+"$", "-test.v", "-sim.out=out")
	cmd.Dir = s.dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SIM_") })
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			cmd.Args = append(cmd.Args, word)
		} else {
			cmd.Env = append(cmd.Env, word)
		}
	}
	return cmd
}

func (s subject) passes(test string, words ...string) string {
	s.t.Helper()
	out, err := s.command(test, words...).CombinedOutput()
	require.NoError(s.t, err, "%s", out)
	return string(out)
}

func (s subject) fails(test string, words ...string) string {
	s.t.Helper()
	out, err := s.command(test, words...).CombinedOutput()
	require.IsType(s.t, &exec.ExitError{}, err, "%s", out)
	return string(out)
}

// result reads, and removes, the one file that -sim.out has written.
func (s subject) result() (out search.ResultFile) {
	s.t.Helper()
	paths := s.glob("out/*.json")
	require.Len(s.t, paths, 1)
	require.NoError(s.t, json.Unmarshal(s.read(paths[0]), &out))
	require.NoError(s.t, os.Remove(paths[0]))
	return out
}

func (s subject) glob(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(s.dir, pattern))
	require.NoError(s.t, err)
	return paths
}

func (s subject) read(path string) []byte {
	s.t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(s.t, err)
	return data
}

func (s subject) forget() { require.NoError(s.t, os.RemoveAll(filepath.Join(s.dir, "testdata"))) }
