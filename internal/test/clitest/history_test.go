package clitest

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFailureIsSavedAndReplayedFirst(t *testing.T) {
	s := newSubject(t)
	out := s.fails("TestAccount")
	require.Regexp(t, `settle: TestAccount: seed \d+, plain control`, out)
	require.Regexp(t, `compare: "balance" \(subject_test.go:\d+\)\n +the balance is 1, want 2`, out)
	require.Regexp(t, `1 +0s +deposit\(amount=1\) +PAUSED before yield +subject_test.go:\d+`, out)
	found := s.result()
	require.Equal(t, "fail", found.Result)
	require.Equal(t, found.RunCount, found.Failure.RunNumber)
	require.Equal(t, []string{"deposit", "deposit"}, found.Failure.Steps)
	require.Equal(t, 1, found.Failure.Switches)
	require.Positive(t, found.Failure.ShrinkRunCount)
	saved := []string{found.Failure.HistoryPath}
	require.Equal(t, saved, s.glob("testdata/sim/TestAccount/*"))

	require.Contains(t, s.fails("TestAccount", "-sim.runs=1"), "replayed from")
	require.Contains(t, s.fails("TestAccount", "-sim.runs=1", "GAINED=1"), "replayed from")
	require.Contains(t, s.fails("TestAccount", "GONE=1"), `step 1 is "deposit", and the test has no such command`)
	require.Contains(t, s.passes("TestAccount", "FIXED=1", "SIM_REPLAY="+saved[0]), "the history passes")
	require.Contains(t, s.passes("TestAccount", "FIXED=1", "-sim.runs=50", "-test.count=2"), "50 runs pass")
	require.Equal(t, saved, s.glob("testdata/sim/TestAccount/*"))
	require.Contains(t, s.fails("TestAccount", "-sim.replay=nowhere.json"), "cannot read the history")
}

func TestHistoryAsEditorsSaveIt(t *testing.T) {
	s := newSubject(t)
	s.fails("TestAccount")
	path := s.result().Failure.HistoryPath
	clean := s.read(path)
	for name, test := range map[string]struct {
		data []byte
		want string
	}{
		"CRLF and a BOM": {append([]byte("\uFEFF"), bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n"))...), "the balance is 1, want 2"},
		"one line":       {regexp.MustCompile(`\n *`).ReplaceAll(clean, nil), "the balance is 1, want 2"},
		"truncated":      {clean[:len(clean)/2], "unexpected end of JSON input"},
		"empty":          {nil, "unexpected end of JSON input"},
		"newer":          {bytes.Replace(clean, []byte(`"version": 1`), []byte(`"version": 99`), 1), "upgrade Settle"},
		"typo":           {bytes.Replace(clean, []byte(`"departures"`), []byte(`"departure"`), 1), `unknown field "departure"`},
	} {
		require.NoError(t, os.WriteFile(path, test.data, 0o644))
		require.Contains(t, s.fails("TestAccount"), test.want, name)
		require.Equal(t, string(test.data), string(s.read(path)), "%s: the file was changed", name)
	}
}

var replayCommand = regexp.MustCompile(`(?m)^ *replay: go test -run (.*) github.com/settlesim/\S+ (.*)$`)

func TestReplayCommandWorksWhenPasted(t *testing.T) {
	s := newSubject(t)
	commands := replayCommand.FindAllStringSubmatch(s.fails("TestNames|TestTwice"), -1)
	require.Len(t, commands, 4)
	for _, words := range commands {
		paste := exec.Command("sh", "-c", `"$0" -test.run `+words[1]+" "+words[2], s.binary)
		paste.Dir, paste.Env = s.dir, s.command("").Env
		out, err := paste.CombinedOutput()
		require.Error(t, err)
		require.Equal(t, 1, strings.Count(string(out), "replayed from"), "%s\n%s", words[0], out)
	}
	require.NoError(t, filepath.WalkDir(filepath.Dir(s.dir), func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			require.Regexp(t, `^(out/[^/]+|testdata/sim/Test(Names/.+|Twice~2/\w+))\.(json|html)$`, strings.TrimPrefix(path, s.dir+"/"))
		}
		return err
	}))
}

func TestUnwritableTestdataLosesNothing(t *testing.T) {
	s := newSubject(t)
	// A dangling link cannot be made a directory, even by root.
	require.NoError(t, os.Symlink("missing/too", filepath.Join(s.dir, "testdata")))
	spare := t.TempDir()
	require.Contains(t, s.fails("TestAccount", "TMPDIR="+spare), "could not be saved in testdata")
	path := s.result().Failure.HistoryPath
	require.True(t, strings.HasPrefix(path, spare), path)
	require.Contains(t, s.fails("TestAccount", "-sim.replay="+path), "the balance is 1, want 2")

	require.Contains(t, s.fails("TestAccount", "TMPDIR="+filepath.Join(s.dir, "testdata")), `"step": "deposit"`)
}

func TestSavingAtOnce(t *testing.T) {
	s := newSubject(t)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { _ = s.command("TestAccount").Run() })
	}
	wg.Wait()
	paths := s.glob("testdata/sim/TestAccount/*")
	require.NotEmpty(t, paths)
	for _, path := range paths {
		require.Contains(t, s.fails("TestAccount", "-sim.replay="+path), "replayed from")
	}
}

func TestSavedHistoryDoesNotChangeTheSearch(t *testing.T) {
	s := newSubject(t)
	getDigest := func() string {
		s.passes("TestAccount", "FIXED=1", "-sim.seed=5", "-sim.runs=100")
		return s.result().Digest
	}
	expected := getDigest()
	s.fails("TestAccount")
	require.FileExists(t, s.result().Failure.HistoryPath)
	require.Equal(t, expected, getDigest())
}
