package sim

import (
	"context"
	"flag"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/search"
	"github.com/settlesim/settle/internal/site"
	"github.com/settlesim/settle/internal/testinfo"
	"github.com/settlesim/settle/internal/triage"
)

// Check searches for a run of the scenario that fails. It first replays the
// histories saved in testdata/sim/<test name>. If a run fails, Check shrinks it,
// saves it there, prints its report and ends the test as Fatal does.
//
// The scenario function is called once for each run, as the first task of a fresh
// bubble. It must make all that the run uses.
func Check(t *testing.T, scenario func(*Sim), options ...Option) {
	t.Helper()
	set := newSettings(options)
	set.applyFlags()
	set.applyDefaults()
	c, ok := beginCheck(t, scenario, set)
	if !ok {
		return
	}
	local := newLocalExecutor(t, scenario, set)
	defer local.Close()
	s := c.newSearch(local)
	if (s.WorkerCount > 1 || s.FreshProcess) && !set.isReplay() {
		c.checkWorkerMatching(s)
	}
	c.run(s)
}

// A checkCall is one search that a test has asked for, with the flags applied.
type checkCall struct {
	t        *testing.T
	id       executor.CheckID
	settings *settings
	stack    site.Stack
	state    *testState
}

// beginCheck reports whether this process has to make the search. In a worker process for that
// search, it serves the parent and does not return.
func beginCheck(t *testing.T, scenario func(*Sim), set *settings) (*checkCall, bool) {
	t.Helper()
	validateSettings(t, scenario, set)
	c := &checkCall{t: t, settings: set, stack: site.Capture(), state: getTestState(t)}
	c.id = executor.CheckID{Test: t.Name(), Index: c.state.checkCount}
	c.state.checkCount++
	if script := findScript(t); script != nil && !script.claim(c.id, set) {
		return nil, false
	}
	if target := os.Getenv(executor.WorkerVariable); target != "" {
		if target == c.id.String() {
			serveParent(t, scenario, set)
		}
		return nil, false
	}
	if audit := recordSearch(t, set.replayPath); set.replayPath != "" {
		if !claimReplay(t, c.id, set.replayPath) {
			return nil, false
		}
		audit.markReplayed()
	}
	if !set.isReplay() && (set.breakEvent > 0 || set.tracePath != "") {
		t.Fatal("settle: -sim.break and -sim.trace are for one run; give -sim.replay too")
	}
	return c, true
}

// newSearch returns a search that saves its failures, and that can start worker processes.
func (c *checkCall) newSearch(local *executor.Local) *search.Search {
	s := newSearch(c.id, local, c.settings)
	s.Store = &triage.Store{Check: c.id}
	s.Spawner = &executor.Spawner{Check: c.id, Options: c.settings.Options, Directory: startDirectory}
	s.Spawner.StartTimeout = minWorkerStartTimeout + 3*time.Since(startTime)
	s.Notify = func(message string) { printNotice(c.t, "%s", message) }
	return s
}

// checkWorkerMatching makes sure that no scenario passes because the workers searched another. A worker
// identifies a search by its position in the test, which a loop over a map changes from process to process.
func (c *checkCall) checkWorkerMatching(s *search.Search) {
	c.t.Helper()
	const advice = "so a worker process may take another case for this one. Give each case a t.Run of its own"
	switch inLoop, known := testinfo.IsInUnorderedLoop(c.stack.Frames(), startDirectory); {
	case inLoop && s.FreshProcess: // Every process takes a random case, so all of them are searched.
		printNotice(c.t, "it is in a loop that may be over a map, %s.", advice)
	case inLoop:
		s.WorkerCount = 1
		printNotice(c.t, "it uses no workers: it is in a loop that may be over a map, %s.", advice)
	case !known && !s.FreshProcess:
		if slices.ContainsFunc(c.state.workerStacks, func(stack site.Stack) bool { return slices.Equal(stack, c.stack) }) {
			c.t.Fatalf("settle: this search is in a loop, whose order is unknown without the source files, %s, or leave out -sim.workers.", advice)
		}
		c.state.workerStacks = append(c.state.workerStacks, c.stack)
	}
}

// run makes the search and reports its result. It ends the test if that is a failure.
func (c *checkCall) run(s *search.Search) {
	t := c.t
	t.Helper()
	if !c.settings.isReplay() {
		printNotice(t, "seed %d, %s control", s.Seed, s.Capabilities.Level)
	}
	signalled, stopSignals := context.Background(), func() {}
	if s.Duration > 0 {
		signalled, stopSignals = signal.NotifyContext(signalled, os.Interrupt, syscall.SIGTERM)
		s.Deadline = getSearchDeadline(t)
	}
	defer stopSignals()
	ctx, cancel := withTestDeadline(signalled, t)
	defer cancel()
	result := runSearch(ctx, s, c.settings)

	output := t.Output()
	if signalled.Err() != nil {
		output = os.Stdout // The process will end before it prints the output of the test.
		defer exitAfterInterrupt(stopSignals)
	}
	reportResult(t, output, &result, c.settings)
}

// reportResult writes the files, prints the result, and ends the test if that is a failure.
func reportResult(t *testing.T, output io.Writer, result *search.Result, set *settings) {
	t.Helper()
	if err := result.WriteFiles(set.outputDirectory); err != nil {
		t.Errorf("settle: cannot write the result into %s: %v", set.outputDirectory, err)
	}
	_, _ = io.WriteString(output, formatResult(result, set))
	if result.Failure != nil {
		t.FailNow()
	}
}

// startDirectory is where the test binary started, and so where its worker processes must start.
var startDirectory, _ = os.Getwd()

// A worker process gets this long to reach its search, and a multiple of what this process took since startTime.
const minWorkerStartTimeout = 30 * time.Second

var startTime = time.Now()

// A testState describes the searches that a test has begun.
type testState struct {
	checkCount int
	// workerStacks holds the call stacks of those that used workers without a look at their sources.
	workerStacks []site.Stack
}

// testStates holds the *testState of each running test.
var testStates sync.Map

func getTestState(t *testing.T) *testState {
	state, loaded := testStates.LoadOrStore(t, &testState{})
	if !loaded {
		t.Cleanup(func() { testStates.Delete(t) })
	}
	return state.(*testState)
}

// serveParent makes the runs that the parent process asks for. It does not return.
func serveParent(t *testing.T, scenario func(*Sim), set *settings) {
	signal.Ignore(os.Interrupt) // The parent ends its workers.
	local := newLocalExecutor(t, scenario, set)
	defer local.Close()
	if err := local.Serve(os.Stdin, os.Stdout); err != nil {
		t.Fatalf("settle: worker process: %v", err)
	}
	t.SkipNow()
}

// claimReplay reports whether the history at path is meant for this search, and skips a test that
// has no use for it. If -run selects the test, it takes the history of any other, since it may have been renamed.
func claimReplay(t testing.TB, check executor.CheckID, path string) bool {
	h, err := triage.LoadHistory(path)
	if err != nil || h.Test == check.String() || h.Test == "" {
		return true
	}
	if test, _, _ := strings.Cut(h.Test, "~"); test == t.Name() || strings.HasPrefix(test, t.Name()+"/") {
		return false // It is for another search of this test, or for a subtest.
	}
	if flag.Lookup("test.run").Value.String() == "" {
		printNotice(t, "skipped: the history to replay is for %s", h.Test)
		t.SkipNow()
	}
	return true
}
