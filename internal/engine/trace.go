package engine

import (
	"slices"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// This file records what only a report needs. None of it is in the digest.

// maxSyncEvents keeps the operations of a spinning task from using up maxEvents.
const maxSyncEvents = 20_000

// A trace is what a traced run adds to an entry. See [record.Event].
type trace struct {
	number    int
	stack     site.Stack
	caller    string
	detail    string
	causes    []int
	isWrite   bool
	deviation int
}

// A segment identifies all that a task does between two scheduling points.
type segment struct {
	task       *Task
	pointCount int
}

// tracer is the part of the event log that only a traced run uses.
type tracer struct {
	eventCount       int // It includes the events that were truncated.
	syncEventCount   int
	deviationCount   int // It counts the deviations that have their event.
	lastEventSegment segment
	lastWriteSegment segment        // It is set if a write has been recorded since the last event.
	lastSelected     *Task          // The latest decision selected it.
	atSyncOp         map[*Task]bool // These tasks make their operation when they next run.
	describeBacklog  func() []string
	breakpoint       int
	onBreakpoint     func(record.Event)
}

// IsTracing reports whether the run is made for a report, and so needs text.
func (r *Run) IsTracing() bool { return r.log.tracing }

// SetBacklogReporter has describe called, as if inside a call, when a traced run fails.
func (r *Run) SetBacklogReporter(describe func() []string) {
	r.backend.Enter()
	defer r.backend.Leave()
	r.log.describeBacklog = describe
}

// SetBreakpoint has stop called, as if inside a call, when a traced run has recorded the event with this number.
func (r *Run) SetBreakpoint(number int, stop func(record.Event)) {
	r.backend.Enter()
	defer r.backend.Leave()
	r.log.breakpoint, r.log.onBreakpoint = number, stop
}

// newTrace returns nil unless the run is traced. The caller's process may be nil.
func (r *Run) newTrace(stack site.Stack, caller *Process) *trace {
	if !r.log.tracing {
		return nil
	}
	t := &trace{stack: stack}
	if caller != nil {
		t.caller = caller.name
	}
	return t
}

// captureTrace is newTrace with the stack of the calling goroutine.
func (r *Run) captureTrace(caller *Process) *trace {
	if !r.log.tracing || !r.isLogging() || r.atomic.depth > 0 && caller != nil {
		return nil
	}
	return r.newTrace(site.Capture(), caller)
}

// capturePointStack returns the stack of the caller's scheduling point, if a report may show it.
func (r *Run) capturePointStack() site.Stack {
	d := &r.deviations
	mayDeviate := len(d.plan.pending)+len(d.triggers) > 0 || r.tasks.strategy != nil || d.chooser != nil
	if r.log.syncEventCount < maxSyncEvents || mayDeviate || r.clock.pointCount >= r.limits.Points {
		return site.Capture()
	}
	return nil
}

// completeTrace numbers the entry that has just been appended.
func (r *Run) completeTrace(e *entry) {
	l := &r.log
	if e.trace == nil {
		e.trace = new(trace)
	}
	l.eventCount++
	e.trace.number = l.eventCount
	l.lastEventSegment = segment{e.task, r.outcome.PointCount}
	e.trace.isWrite, l.lastWriteSegment = e.task != nil && l.lastWriteSegment == l.lastEventSegment, segment{}
	if count := len(r.deviations.taken); count > l.deviationCount {
		e.trace.deviation, l.deviationCount = count, count
	}
	if l.eventCount == l.breakpoint {
		l.onBreakpoint(e.toEvent(0))
	}
}

// getLatestTrace returns the trace of the event that a call has just recorded, or nil.
func (c Call) getLatestTrace() *trace {
	r := c.process.run
	if !r.log.tracing || !r.isLogging() || r.atomic.depth > 0 || len(r.log.entries) == 0 {
		return nil
	}
	return r.log.entries[len(r.log.entries)-1].trace
}

// AddDetail adds text to the event that the call has just recorded, if the run is traced.
func (c Call) AddDetail(text func() string) {
	if t := c.getLatestTrace(); t != nil {
		t.detail += " " + text()
	}
}

// GetEventNumber returns the number of the event that the call has just recorded, or 0 if the run is not traced.
func (c Call) GetEventNumber() int {
	if t := c.getLatestTrace(); t != nil {
		return t.number
	}
	return 0
}

// AddCause notes that the event which the call has just recorded receives what an earlier event sent.
func (c Call) AddCause(eventNumber int) {
	if t := c.getLatestTrace(); t != nil && eventNumber > 0 {
		t.causes = append(t.causes, eventNumber)
	}
}

// traceWrite marks the event of the call, which a fake may record before or after the write.
func (c Call) traceWrite() {
	if t := c.getLatestTrace(); t != nil {
		r := c.process.run
		r.log.lastWriteSegment = segment{c.task, r.outcome.PointCount}
		t.isWrite = t.isWrite || r.log.lastEventSegment == r.log.lastWriteSegment
	}
}

func (r *Run) traceSwitch(from, to *Task) {
	if !r.log.tracing {
		return
	}
	e := entry{kind: record.SwitchEvent, task: from, to: to}
	if from == r.tasks.current {
		e.op, e.trace = from.candidate.Op, r.newTrace(from.stack, nil)
	}
	r.logEvent(&e)
}

// traceDecision records Go's own operations, which have no fake to do so. It follows a
// decision at a scheduling point of from, unless that is nil. An operation happens only
// once its task runs again, except that the point of a go statement comes after it.
func (r *Run) traceDecision(from *Task) {
	l := &r.log
	previous, next := l.lastSelected, r.tasks.current
	if l.lastSelected = next; r.atomic.depth > 0 || l.syncEventCount >= maxSyncEvents {
		return
	}
	if r.runtime != nil && from == nil && previous != nil && previous.state == Blocked && !previous.inWait && !previous.dead {
		stack, _ := r.runtime.Describe(previous)
		r.logSyncEvent(previous, record.Op{Name: record.BlockedOp}, stack)
	}
	if from != nil && from.candidate.Op.On == "" && (from == next || from.syncOp != record.GoOp) {
		if l.atSyncOp == nil {
			l.atSyncOp = map[*Task]bool{}
		}
		l.atSyncOp[from] = true
	}
	if l.atSyncOp[next] && !next.atPoint && !next.dead {
		delete(l.atSyncOp, next)
		r.logSyncEvent(next, next.candidate.Op, next.stack)
	}
}

func (r *Run) logSyncEvent(t *Task, op record.Op, stack site.Stack) {
	r.log.syncEventCount++
	r.logEvent(&entry{kind: record.SyncEvent, task: t, op: op, trace: r.newTrace(stack, nil)})
}

// traceFailure records the state in which a traced run has failed.
func (r *Run) traceFailure(f *record.Failure, t *Task) {
	if !r.log.tracing {
		return
	}
	defer r.appendEntry(&entry{kind: record.FailureEvent, task: t, trace: r.newTrace(site.Capture(), nil)})
	if f.Timeout || r.teardown.over { // The caller may be outside the bubble.
		return
	}
	if len(f.Waits) == 0 && !isLimitDependent(f.Kind) && f.Kind != record.Misuse {
		f.Blocked = r.listBlocked()
	}
	if describe := r.log.describeBacklog; describe != nil {
		defer func() { _ = recover() }() // The failure may have left a fake half updated.
		f.Backlog = describe()
	}
}

// listBlocked says where the tasks are that could not continue even if they were selected.
func (r *Run) listBlocked() []record.Wait {
	runnable := map[record.Task]bool{}
	for _, t := range r.tasks.live {
		runnable[t.Record()] = t.state == Ready || t.state == Running
	}
	return slices.DeleteFunc(r.backend.DescribeWaits(), func(w record.Wait) bool { return runnable[w.Task] })
}
