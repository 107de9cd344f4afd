package sim

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/settlesim/settle/internal/control"
	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// Regression calls a test function, and has its [Check] replay one history in place
// of a search. The function write gives the history; "settle regress" prints the
// whole call for a saved one. The test's other searches are left out.
//
// As with any replay, if the history's switches and faults no longer fit the code,
// its steps are tried under random schedules.
func Regression(t *testing.T, test func(*testing.T), write func(*Script)) {
	t.Helper()
	if test == nil || write == nil {
		t.Fatal("settle: Regression needs a test function and a history")
	}
	script := &Script{t: t, history: history.History{Level: record.Plain}}
	write(script)
	if _, nested := activeScripts.LoadOrStore(t.Name(), script); nested {
		t.Fatal("settle: a test can call Regression once; give each history a subtest")
	}
	t.Cleanup(func() { // A cleanup runs after any parallel subtests.
		activeScripts.Delete(t.Name())
		if !script.claimed.Load() && !t.Failed() && !t.Skipped() {
			t.Error(script.explainNotReplayed())
		}
	})
	test(t)
}

func (h *Script) explainNotReplayed() string {
	message := fmt.Sprintf("the history was not replayed: the test made no search named %q", h.t.Name()+h.searchSuffix)
	if h.history.Level == record.Full && !control.ExploresSynctest() {
		message += ".\nIf the history is for a call of synctest.Test, that is unsupported here; run the test with settle test"
	}
	return "settle: " + message
}

// activeScripts holds the *Script of each call of Regression in progress, by the name of its test.
var activeScripts sync.Map

// findScript returns the script of the Regression in t or in one of its ancestors, or nil.
func findScript(t *testing.T) *Script {
	for name := t.Name(); name != ""; name = name[:max(strings.LastIndexByte(name, '/'), 0)] {
		if script, ok := activeScripts.Load(name); ok {
			return script.(*Script)
		}
	}
	return nil
}

// claim reports whether the script is for that search, and if so puts its history in the settings.
func (h *Script) claim(check executor.CheckID, set *settings) bool {
	if check.String() != h.t.Name()+h.searchSuffix {
		return false
	}
	h.claimed.Store(true)
	set.replayData, set.replayPath = history.Encode(h.history), ""
	return true
}
