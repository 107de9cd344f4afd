package clitest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// These tests are about the ways in which a test could pass without testing what it seems to.

// saveHistory writes an empty history for the search with that name, and returns its path.
func (s subject) saveHistory(search string) string {
	path := filepath.Join(s.dir, "testdata", "sim", search, "h.json")
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(s.t, os.WriteFile(path, fmt.Appendf(nil, `{"version": 1, "test": %q, "level": "plain", "steps": []}`, search), 0o666))
	return path
}

// copySources puts the source of the subject into its directory, where go test would have it.
func (s subject) copySources() {
	require.NoError(s.t, os.CopyFS(s.dir, os.DirFS("testdata/subject")))
}

func TestHistoryOfAMissingTestFails(t *testing.T) {
	s := newSubject(t)
	flags := []string{"FIXED=1", "-sim.runs=1"}
	s.saveHistory("TestRenamed")
	s.passes("TestManySearches", flags...) // Without the sources, the test may be behind a build tag.
	s.copySources()
	require.Contains(t, s.fails("TestManySearches", flags...), "--- FAIL: TestRenamed")

	s.forget()
	for _, existing := range []string{"TestRare", "TestNames/other", "TestManySearches/case_3", "TestManySearches/optional_case"} {
		s.saveHistory(existing)
	}
	s.passes("TestManySearches$/^case_1", flags...)
	s.saveHistory("TestManySearches/case_9")
	require.Contains(t, s.fails("TestManySearches", flags...), "there is no test TestManySearches/case_9")
}

func TestReplayThatNoTestTakesFails(t *testing.T) {
	s := newSubject(t)
	s.copySources()
	for _, search := range []string{"TestAccount~2", "TestAccount/renamed"} {
		require.Contains(t, s.fails("TestAccount", "-sim.replay="+s.saveHistory(search)), "no test replayed")
	}
	require.Contains(t, s.passes("TestTwice", "-sim.replay="+s.saveHistory("TestTwice~2")), "the history passes")
}

func TestWorkersDoNotConfuseTheCasesOfAMap(t *testing.T) {
	s := newSubject(t)
	for range 4 {
		require.Regexp(t, `(?s)it uses no workers.*rolled`, s.fails("TestMapLoop", "-sim.workers=2"))
		s.forget()
	}
	s.passes("TestMapLoop", "FIXED=1", "-sim.workers=2")
}

func TestTimedSearchesShareTheTimeout(t *testing.T) {
	output := newSubject(t).passes("TestManySearches", "FIXED=1", "-sim.time=1h", "-test.timeout=15s")
	require.Equal(t, 8, strings.Count(output, "runs pass"), output)
	require.NotRegexp(t, `\b\d\d? runs pass`, output)
}

func TestTimedOrRecordedSearchIsNotCached(t *testing.T) {
	m := newModule(t)
	for variable, isCached := range map[string]bool{"SIM_RUNS=5": true, "SIM_TIME=10ms": false, "SIM_RUNS=5 SIM_OUT=" + t.TempDir(): false} {
		line := variable + " go test -run TestFlagged ."
		// The go command does not cache a result that depends on a file as new as those of the module.
		m.passes("touch -t 202001010000 * . && " + line)
		require.Equal(t, isCached, strings.Contains(m.passes(line), "(cached)"), line)
	}
}
