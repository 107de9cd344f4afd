package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/settlesim/settle/internal/digest"
	"github.com/settlesim/settle/internal/record"
)

// maxEvents is the number of events that a run keeps. Later ones still count in its digest.
const maxEvents = 500_000

// An eventLog holds the events of a run, and the digest of its events and decisions.
type eventLog struct {
	digest  digest.Sum
	enabled bool // The outcome may need the events.
	tracing bool
	entries []entry
	tracer
}

// An entry is an event whose text has not been formatted, since few events are ever shown.
type entry struct {
	kind        record.EventKind
	numberCount uint8
	step        int
	time        time.Duration
	duration    time.Duration
	task, to    *Task
	op          record.Op
	format      string
	numbers     [3]int
	digest      digest.Sum
	trace       *trace // It is nil unless the run is traced.
}

func (e *entry) toEvent(index int) record.Event {
	event := record.Event{
		Number: index + 1, Kind: e.kind, Step: e.step, Time: e.time, Duration: e.duration,
		Task: e.task.Record(), To: e.to.Record(), Op: e.op, Text: e.format, Digest: uint64(e.digest),
	}
	if e.numberCount > 0 {
		args := make([]any, e.numberCount)
		for i := range args {
			args[i] = e.numbers[i]
		}
		event.Text = fmt.Sprintf(e.format, args...)
	}
	if t := e.trace; t != nil {
		event.Number, event.Text, event.Stack = t.number, event.Text+t.detail, t.stack
		event.Caller, event.Causes, event.Write, event.Deviation = t.caller, t.causes, t.isWrite, t.deviation
	}
	return event
}

func (l *eventLog) listEvents() []record.Event {
	events := make([]record.Event, len(l.entries))
	for i := range l.entries {
		events[i] = l.entries[i].toEvent(i)
	}
	return events
}

// recordEvent adds an event to the digest and to the log.
func (r *Run) recordEvent(e entry) {
	if r.atomic.depth > 0 || r.isDecided() {
		return
	}
	sum := r.log.digest.Int(int(e.kind)).Text(e.format)
	for _, number := range e.numbers[:e.numberCount] {
		sum = sum.Int(number)
	}
	r.log.digest = sum
	r.logEvent(&e)
}

func (c Call) recordEvent(e entry) {
	r := c.process.run
	e.task, e.trace = c.task, r.captureTrace(c.process)
	r.recordEvent(e)
}

func (r *Run) isLogging() bool {
	return r.log.enabled && !r.isDecided() && !r.teardown.over && len(r.log.entries) < maxEvents
}

// logEvent adds an event to the log alone.
func (r *Run) logEvent(e *entry) {
	if r.isLogging() {
		r.appendEntry(e)
	}
}

func (r *Run) appendEntry(e *entry) {
	l := &r.log
	e.step, e.time, e.digest = r.step, r.clock.now.Sub(r.clock.start), l.digest
	if len(l.entries) == cap(l.entries) {
		l.entries = slices.Grow(l.entries, len(l.entries)) // Append would grow a long slice by only a quarter.
	}
	l.entries = append(l.entries, *e)
	if l.tracing {
		r.completeTrace(&l.entries[len(l.entries)-1])
	}
}

// Eventf records what the call did. It takes at most three numbers.
func (c Call) Eventf(format string, numbers ...int) {
	e := entry{kind: record.OperationEvent, op: record.Op{On: c.fake}, format: format, numberCount: uint8(len(numbers))}
	if copy(e.numbers[:], numbers) < len(numbers) {
		panic(fmt.Sprintf("settle: Eventf(%q) is given %d numbers, and takes at most 3; put the rest in Detail", format, len(numbers)))
	}
	c.recordEvent(e)
}

// AddToDigest adds a value that the program chose to the digest.
func (r *Run) AddToDigest(value uint64) {
	r.backend.Enter()
	defer r.backend.Leave()
	r.log.digest = r.log.digest.Add(value)
}

// Mark records the start of a step that the history does not list.
func (r *Run) Mark(title string) {
	c := r.Root().BeginCall("")
	defer c.End()
	c.recordEvent(entry{kind: record.MarkerEvent, format: title})
}

// Log adds a line of the test's own to the trace. It is not in the digest.
func (r *Run) Log(text string) {
	t := r.backend.Enter()
	defer r.backend.Leave()
	r.logEvent(&entry{kind: record.LogEvent, task: t, format: strings.TrimSuffix(text, "\n"), trace: r.captureTrace(nil)})
}

// LogFor is Log for a line from the logger of process p or, if p is nil, from a logger
// that all processes share. It omits what is logged during a check.
func (r *Run) LogFor(p *Process, text string) {
	t := r.backend.Enter()
	defer r.backend.Leave()
	if r.atomic.depth == 0 {
		r.logEvent(&entry{kind: record.LogEvent, task: t, op: record.Op{On: record.Logger}, format: strings.TrimSuffix(text, "\n"), trace: r.captureTrace(p)})
	}
}

// A Checkpoint is a position in the event log.
type Checkpoint int

// Checkpoint returns the end of the event log.
func (r *Run) Checkpoint() Checkpoint {
	r.backend.Enter()
	defer r.backend.Leave()
	return Checkpoint(len(r.log.entries))
}

// TruncateLog removes the events after the checkpoint from the log. They stay in the digest.
func (r *Run) TruncateLog(to Checkpoint) {
	r.backend.Enter()
	defer r.backend.Leave()
	if !r.isDecided() {
		r.log.entries = slices.Delete(r.log.entries, int(to), len(r.log.entries))
	}
}
