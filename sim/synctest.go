package sim

import (
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settlesim/settle/internal/digest"
	"github.com/settlesim/settle/internal/engine/plain"
	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/goroutine"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/rt"
	"github.com/settlesim/settle/internal/site"
	"github.com/settlesim/settle/internal/strategy"
	"github.com/settlesim/settle/internal/testinfo"
)

// synctestVariable is the environment variable that, set to "off", leaves synctest.Test as it is.
const synctestVariable = "SIM_SYNCTEST"

// These tests were not written to be repeated, so their default search is smaller. It ends with
// whichever limit it reaches first.
const (
	synctestRunCount      = 1000
	synctestFreshRunCount = 100
	synctestDuration      = 2 * time.Second
)

// Nor can they ask for higher limits. These allow what takes stock Go a few seconds.
const (
	synctestPointLimit = 50_000_000
	synctestTickLimit  = 3_000_000
)

// exploreSynctest stands in for synctest.Test. It returns false if that still has to call f itself.
//
// The function runs once in this process, as the rest of the test expects. All other runs are made
// in worker processes after the test has ended, so that the test cannot even see the files that they write.
func exploreSynctest(t *testing.T, f func(*testing.T)) (handled bool) {
	if os.Getenv(synctestVariable) == "off" || goroutine.Bubble() != 0 || isCalledByRapid() || plain.IsBackendFunction(f) {
		return false
	}
	set := newSettings([]Option{Stall(0), KeepLoggers(), PointLimit(synctestPointLimit), TickLimit(synctestTickLimit)})
	set.applyFlags()
	set.applyDefaults()
	body := &synctestFunction{t: t, f: f}
	c, ok := beginCheck(t, body.run, set)
	if !ok {
		return false
	}
	local := newLocalExecutor(t, body.run, set)
	defer local.Close()
	s := c.newSearch(local)
	s.Isolated, s.Spawner.PrivateTempDir = set.breakEvent == 0 && set.tracePath == "", true
	if set.isReplay() {
		c.run(s)
		return body.runCount > 0
	}

	fingerprint := rt.Fingerprint(t, f)
	first := local.Run(executor.RunSpec{History: &history.History{Seed: drawBubbleSeed(c)}, Budget: record.ExactBudget, Expected: &record.Failure{}})
	if !body.mayExplore(first.Failure) {
		return body.skipped
	}
	// A function that changes what it has captured cannot be repeated in one process. In a loop over
	// a map every process takes a random case, so only many processes cover all cases.
	inLoop, _ := testinfo.IsInUnorderedLoop(c.stack.Frames(), startDirectory)
	s.FirstRun, s.FreshProcess = &first, inLoop || rt.Fingerprint(t, f) != fingerprint
	if s.RunCountIsDefault {
		s.RunCount, s.Duration = synctestRunCount, synctestDuration
	}
	if s.FreshProcess && first.Failure == nil {
		printNotice(t, "each run gets a fresh process, which is slower: the function changes what it has captured, or is in a loop over a map")
		if s.RunCountIsDefault {
			s.RunCount = synctestFreshRunCount
		}
	}
	if first.Failure != nil {
		c.run(s)
	}
	t.Cleanup(func() {
		if !t.Failed() && !t.Skipped() {
			c.run(s)
		}
	})
	return true
}

// bubbleCounts holds, as an *atomic.Int64, how often each call of synctest.Test has been made under -count.
var bubbleCounts sync.Map

// drawBubbleSeed returns a seed for the program's own randomness that no other bubble of this process has.
func drawBubbleSeed(c *checkCall) uint64 {
	count, _ := bubbleCounts.LoadOrStore(c.id, new(atomic.Int64))
	return uint64(digest.Sum(c.settings.Seed).Text(c.id.String()).Int(int(count.(*atomic.Int64).Add(1)))) & strategy.ProgramSeedMask
}

// isCalledByRapid reports whether the function draws from a *rapid.T, which must happen only once.
func isCalledByRapid() bool {
	const skippedFrames = 4 // They are this function, exploreSynctest, the hook of the patch and synctest.Test.
	pc, _, _, _ := runtime.Caller(skippedFrames)
	frames := site.Stack{pc + 1}.Frames()
	return strings.HasPrefix(frames[0].Func, "pgregory.net/rapid.")
}

// A synctestFunction is the function given to one call of synctest.Test.
type synctestFunction struct {
	t        *testing.T
	f        func(*testing.T)
	runCount int // It counts the runs in this process.
	skipped  bool
}

// mayExplore reports whether a search makes sense after a first run with that failure, which may
// be nil. It tells the user if not.
func (b *synctestFunction) mayExplore(failure *record.Failure) bool {
	switch {
	case b.skipped:
		printNotice(b.t, "it was not explored: the function given to synctest.Test skipped its first run")
		return false
	case failure != nil && failure.Kind == record.Stuck:
		printNotice(b.t, "it was not explored: it waits on real I/O, such as a pipe, so it runs as on stock Go. "+
			"To explore it, use io.Pipe or a socket; to save the wait, call t.Setenv(%q, \"off\") first", synctestVariable)
		return false
	case failure != nil && failure.Kind == record.Unsupported:
		printNotice(b.t, "it was not explored, and runs as on stock Go: %s", failure.Message)
		return false
	case failure != nil && failure.Kind == record.Limit:
		printNotice(b.t, "if the test is right to do this much, call t.Setenv(%q, \"off\") first", synctestVariable)
	}
	return true
}

// run is the scenario.
func (b *synctestFunction) run(s *Sim) {
	b.runCount++
	s.kind = synctestBody
	rt.Attempt{
		Echo:   b.runCount == 1,
		Log:    func(text string) { s.Logf("%s", text) },
		Fail:   func(text string) { s.Errorf("%s", text) },
		Helper: s.Helper,
		Done: func(skipped bool) {
			if skipped && !s.Failed() {
				b.skipped, s.stage = true, finished
			}
		},
	}.Run(b.t, b.f)

	s.run.IgnoreAccesses()
	// In synctest, time stops when the function returns.
	if s.run.Settle(); s.run.HasOtherTasks() {
		if waits := s.run.DescribeWaits(); len(waits) > 0 {
			s.run.Fail(record.Failure{Kind: record.Leak, Waits: waits, Message: "the function given to synctest.Test returned, but blocked goroutines remain"})
		}
	}
}
