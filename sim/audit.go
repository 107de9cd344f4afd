package sim

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/settlesim/settle/internal/testinfo"
	"github.com/settlesim/settle/internal/triage"
)

// An audit finds, once all tests have ended, the histories that none of them replayed.
type audit struct {
	mutex sync.Mutex
	// searchedTests holds the name of each test that made a search, without numbers.
	searchedTests []string
	// replayPath is the value of -sim.replay, and replayed means that a search took it.
	replayPath string
	replayed   bool
}

// audits holds the *audit of each iteration of -count, by its root test.
var audits sync.Map

// recordSearch adds a search of t to the audit. The result is nil if there can be none.
func recordSearch(t *testing.T, replayPath string) *audit {
	root := testinfo.GetRoot(t)
	if root == nil {
		return nil
	}
	value, loaded := audits.LoadOrStore(root, &audit{})
	a := value.(*audit)
	if !loaded {
		root.Cleanup(func() {
			audits.Delete(root)
			a.run(root)
		})
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.searchedTests = append(a.searchedTests, triage.TrimNumbers(t.Name()))
	if replayPath != "" {
		a.replayPath = replayPath
	}
	return a
}

func (a *audit) markReplayed() {
	if a != nil {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		a.replayed = true
	}
}

func (a *audit) run(root *testing.T) {
	fail := func(test, format string, args ...any) {
		// The root has no output of its own, so the failure is printed as that of the missing test.
		_, _ = fmt.Fprintf(os.Stdout, "--- FAIL: %s (0.00s)\n    settle: %s\n", test, fmt.Sprintf(format, args...))
		root.Fail()
	}
	if a.replayPath != "" {
		if h, err := triage.LoadHistory(a.replayPath); err == nil && !a.replayed && !root.Failed() && !isForAnotherRun(a.replayPath, h.Test) {
			fail(h.Test, "no test replayed %s, which is for the search %q. If the test was renamed, select it with -run.", a.replayPath, h.Test)
		}
		return
	}
	readSources := sync.OnceValue(func() testinfo.Sources { return testinfo.ReadSources(startDirectory) })
	for _, saved := range triage.ListSavedTests(startDirectory) {
		if !slices.Contains(a.searchedTests, saved.Name) && a.isMissing(root, saved.Name, readSources()) {
			fail(saved.Name, "the histories in %s are never replayed, because there is no test %s. "+
				"If it was renamed, rename the directory. If it was removed, delete the directory.", saved.Directory, saved.Name)
		}
	}
}

// isForAnotherRun reports whether the history at path belongs to a fuzz test, which runs after the
// audit, or to another package, as under SIM_REPLAY with go test ./...
func isForAnotherRun(path, search string) bool {
	test, _, _ := strings.Cut(triage.TrimNumbers(search), "/")
	if testinfo.ReadSources(startDirectory).DeclaresTest(test) {
		return strings.HasPrefix(test, "Fuzz")
	}
	packageDirectory, _, isSaved := strings.Cut(filepath.ToSlash(path), "/testdata/sim/")
	return isSaved && filepath.IsAbs(path) && packageDirectory != filepath.ToSlash(startDirectory)
}

// isMissing reports whether the test is certain not to exist. A subtest is, if another subtest of
// its parent made a search, if Run was not called for it, and if the sources do not name it.
func (a *audit) isMissing(root *testing.T, name string, sources testinfo.Sources) bool {
	parts := strings.Split(name, "/")
	if sources == "" || !sources.DeclaresTest(parts[0]) {
		return sources != ""
	}
	subtests, known := testinfo.ListSubtests(root)
	if !known || root.Failed() || testing.Short() {
		return false
	}
	hasTestBelow := func(names []string, prefix string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(triage.TrimNumbers(name)+"/", prefix+"/") })
	}
	for depth := 1; depth < len(parts); depth++ {
		if !hasTestBelow(subtests, strings.Join(parts[:depth+1], "/")) {
			return hasTestBelow(a.searchedTests, strings.Join(parts[:depth], "/")) && !sources.MentionsSubtest(parts[depth])
		}
	}
	return false
}
