package engine

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// maxMessages bounds the number of calls of Errorf that one failure quotes.
const maxMessages = 10

// failureState is what a run needs to build its failure.
type failureState struct {
	task         *Task // It failed the run.
	messageCount int
	// note is added to the failure's message. It says how the run has departed from real execution.
	note    string
	helpers []string // These functions are omitted from the failure's stack.
}

// Fail makes f the failure of the run, unless its outcome is decided or the caller has
// crashed. The caller continues. If f has no name, the user's call sites in f.Frames name it.
func (r *Run) Fail(f record.Failure) {
	t := r.backend.Enter()
	defer r.backend.Leave()
	if t != nil && (t.dead || t.process.dead) || r.teardown.over {
		return
	}
	first := r.outcome.Failure
	if first != nil && r.teardown.phase != aborting && r.failure.task == t && r.failure.messageCount < maxMessages &&
		first.Kind == record.Assertion && f.Kind == record.Assertion && f.Message != "" {
		first.Message += "\n" + f.Message
		r.failure.messageCount++
	}
	r.fail(f, t)
}

// Abort calls Fail and then [runtime.Goexit], and so does not return. If f.Frames is nil, it is the caller's stack.
func (r *Run) Abort(f record.Failure) {
	if f.Frames == nil {
		f.Frames = site.Capture().Frames()
	}
	r.Fail(f)
	runtime.Goexit()
}

// MarkHelper omits the user's innermost function from the stack of a traced run's failure.
func (r *Run) MarkHelper() {
	if !r.log.tracing {
		return
	}
	r.backend.Enter()
	defer r.backend.Leave()
	if users := site.Users(site.Capture().Frames()); len(users) > 0 && !slices.Contains(r.failure.helpers, users[0].Func) {
		r.failure.helpers = append(r.failure.helpers, users[0].Func)
	}
}

// HasFailed reports whether the run has failed or has been discarded.
func (r *Run) HasFailed() bool {
	r.backend.Enter()
	defer r.backend.Leave()
	return r.isDecided()
}

// isDecided reports whether the outcome is fixed, so that all else is teardown.
func (r *Run) isDecided() bool { return r.outcome.Failure != nil || r.outcome.Discarded }

// fail makes f the failure of the run, unless its outcome is decided. The task may be nil.
func (r *Run) fail(f record.Failure, t *Task) {
	if r.isDecided() {
		return
	}
	if f.Name == "" && (f.Kind == record.Assertion || f.Kind == record.Panic || f.Kind == record.Exit) {
		f.Name = joinUserSites(f.Frames)
	}
	if note := r.failure.note; note != "" && f.Kind != record.Misuse {
		f.Message += "\n(" + note + ")"
	}
	f.Task, r.failure.task = t.Record(), t
	f.Frames = slices.DeleteFunc(slices.Clone(f.Frames), func(s site.Site) bool { return slices.Contains(r.failure.helpers, s.Func) })
	r.log.digest = r.log.digest.Text(string(f.Kind))
	r.outcome.Failure = &f
	r.sealOutcome()
	r.traceFailure(&f, t)
	r.backend.InterruptAdvance()
}

func joinUserSites(frames []site.Site) string {
	var sites []string
	for _, s := range site.Users(frames) {
		sites = append(sites, s.String())
	}
	return strings.Join(sites, " ")
}

// sealOutcome fixes the parts of the outcome that the teardown must not change.
func (r *Run) sealOutcome() {
	r.outcome.Digest = uint64(r.log.digest)
	r.outcome.Unmatched = r.deviations.plan.listUnmatched()
}

// reportRace fails a run during which the race detector has reported a race. The detector reports
// each race only once, so that replaces a failure which says only that tasks did not end.
func (r *Run) reportRace() {
	if f := r.outcome.Failure; f == nil || isLimitDependent(f.Kind) {
		r.outcome.Discarded, r.outcome.Exclusion = false, nil
		r.outcome.Failure = &record.Failure{Kind: record.Race, Message: "the race detector reported a data race; its report is above"}
	}
}

// IgnoreAccesses says that from now on the calling task only observes the program. The race
// detector ignores its memory accesses, and its waits no longer order the other tasks.
func (r *Run) IgnoreAccesses() {
	if r.runtime != nil {
		r.runtime.IgnoreAccesses()
	}
}

// isLimitDependent reports whether a failure of this kind may be caused by a reduced limit.
func isLimitDependent(kind record.FailureKind) bool {
	return kind == record.Deadlock || kind == record.Leak || kind == record.Limit || kind == record.Stuck
}

// nestedWaitPanic is the value with which package synctest refuses a second caller of Wait.
const nestedWaitPanic = "wait already in progress"

// NewPanicFailure returns the failure of a task that has panicked with the value.
func NewPanicFailure(value any, stack site.Stack) record.Failure {
	f := record.Failure{Kind: record.Panic, Message: fmt.Sprint(value), Frames: stack.Frames()}
	if f.Message == nestedWaitPanic {
		f.Kind, f.Name, f.Message = record.Misuse, "synctest.Wait", "synctest.Wait cannot be used in a simulation; call Settle on the *sim.Sim"
	}
	return f
}

// NewBusyLoopFailure returns the failure of a task that has computed for longer than timeout.
// The clock that measured it is "real" or "CPU".
func NewBusyLoopFailure(timeout time.Duration, clock string) record.Failure {
	return record.Failure{Kind: record.Limit, Name: "busy loop", Timeout: true, Message: fmt.Sprintf(
		"a task ran for %v of %s time without reaching a scheduling point: is it in a busy loop? If not, raise sim.Patience.", timeout, clock)}
}

// NewStuckFailure returns the failure of a task that has been blocked on external I/O for longer than the watchdog's timeout.
func NewStuckFailure(timeout time.Duration) record.Failure {
	return record.Failure{Kind: record.Stuck, Timeout: true, Message: fmt.Sprintf(
		"a task has waited %v of real time for something outside the simulation "+
			"(I/O, or a channel or context made outside sim.Check, such as t.Context); give it a fake, or s.Context", timeout)}
}
