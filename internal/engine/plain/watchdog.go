package plain

import (
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/goroutine"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

const (
	// pollInterval is the watchdog's period. The watchdog counts polls and does not read
	// the clock, so the time for which a debugger holds the process does not count.
	pollInterval = time.Millisecond
	// A wait for a mutex, with nothing else going on, may last 1/mutexWaitShare of the watchdog's timeout.
	mutexWaitShare = 10
	// The watchdog reads the stacks at most once in minDumpPolls, and one more poll for
	// each stacksPerPoll goroutines, which is about as long as the reading takes.
	minDumpPolls  = 50
	stacksPerPoll = 100
	// lockAttempts bounds the polls for which the watchdog tries to take the backend's lock.
	lockAttempts = 20
)

// A watchdog observes a run from outside its bubble, in real time.
type watchdog struct {
	backend   *backend
	runner    *runner
	progress  uint64
	idlePolls int // It counts the polls since the run made progress.
	lastDump  int // It is idlePolls when the stacks were last read.
}

// poll abandons the run if it cannot continue, and reports whether it has.
func (w *watchdog) poll() (abandoned bool) {
	b := w.backend
	if progress := b.factory.progress.Load(); progress != w.progress {
		w.progress, w.idlePolls, w.lastDump = progress, 0, 0
		return false
	}
	w.idlePolls++
	waited, timeout := time.Duration(w.idlePolls)*pollInterval, b.port.WatchdogTimeout()
	if waited < timeout/mutexWaitShare || w.idlePolls-w.lastDump < minDumpPolls+runtime.NumGoroutine()/stacksPerPoll {
		return false
	}
	w.lastDump = w.idlePolls

	all := goroutine.All()
	i := slices.IndexFunc(all, func(g goroutine.Info) bool { return g.ID == int(w.runner.id.Load()) })
	if i < 0 {
		return false
	}
	inside, outside := goroutine.Split(all, all[i].Bubble)
	switch {
	case slices.ContainsFunc(inside, goroutine.Info.IsRunning):
		f := engine.NewBusyLoopFailure(timeout, "real")
		f.Unrepeatable = true // Each run leaves one more goroutine spinning.
		return waited >= timeout && w.abandon(inside, f)
	case slices.ContainsFunc(inside, isBlockedOnSocket):
		return waited >= timeout && w.abandon(inside, record.Failure{Kind: record.Unsupported, Name: "socket", Timeout: true,
			Message: "a task waits on a real socket, and only full control simulates sockets"})
	case slices.ContainsFunc(inside, func(g goroutine.Info) bool { return !g.Durable && !g.IsWaitingForLock() }):
		return waited >= timeout && w.abandon(inside, engine.NewStuckFailure(timeout))
	case !slices.ContainsFunc(inside, goroutine.Info.IsWaitingForLock):
		return false
	case waited < timeout && slices.ContainsFunc(outside[1:], goroutine.Info.IsRunning): // One of those may hold the mutex.
		return false
	}
	return w.abandon(inside, record.Failure{Kind: record.Unsupported, Name: "mutex", Timeout: true,
		Message: "a task waits for a contended mutex, and under plain control neither time nor the task that holds it can go on during such a wait"})
}

func isBlockedOnSocket(g goroutine.Info) bool {
	return g.State == "IO wait" && slices.ContainsFunc(g.Frames, func(frame site.Site) bool { return strings.HasPrefix(frame.Func, "net.") })
}

// abandon fails the run, unless it has made progress meanwhile, and leaves its goroutines behind.
func (w *watchdog) abandon(inside []goroutine.Info, f record.Failure) bool {
	b := w.backend
	w.tryLock()
	defer b.Leave()
	if b.factory.progress.Load() != w.progress || b.port.IsOver() && !b.port.IsDecided() {
		return false
	}
	f.Waits = b.describe(inside)
	b.port.Abandon(f)
	return true
}

// tryLock takes the backend's lock, unless a stuck goroutine holds it.
func (w *watchdog) tryLock() {
	b := w.backend
	for range lockAttempts {
		if b.mu.TryLock() {
			b.owner.Store(goroutine.Current())
			b.depth = 1
			return
		}
		time.Sleep(pollInterval)
	}
}
