package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// A row is a step, or consecutive events of one task at one instant.
type row struct {
	number  int // number is that of a listed step, or 0.
	heading *Event
	step    history.Step
	time    time.Duration
	label   string
	task    record.TaskID
	lines   []line
}

// A line is an event, or a note about omitted events.
type line struct {
	*Event // Event is nil for a note.
	row    *row
	text   string
}

// A rowBuilder turns events into rows.
type rowBuilder struct {
	EventFormatter
	rows              []*row
	awaitingTask      bool                  // The last row is a step's, and the task that it starts has no event yet.
	stepNumbersByTask map[record.TaskID]int // This holds the step that started each task.
	paused            map[record.TaskID]bool
	userCalls         map[record.TaskID]Location // This holds each task's latest call into a library.
}

func (r *Report) buildRows(keep func(*Event) bool) []*row {
	b := rowBuilder{EventFormatter: r.NewEventFormatter(), stepNumbersByTask: map[record.TaskID]int{}, paused: map[record.TaskID]bool{}, userCalls: map[record.TaskID]Location{}}
	for i := range r.Events {
		if keep(&r.Events[i]) {
			b.addEvent(&r.Events[i])
		}
	}
	dropInstanceSuffixes(b.rows, len(r.Steps) > 0)
	return b.rows
}

func (b *rowBuilder) addEvent(e *Event) {
	if e.BeginsStep() {
		r := &row{number: b.StepNumber(*e), heading: e, step: b.FindStep(*e), time: e.Time, label: b.Format(*e)}
		b.rows, b.awaitingTask = append(b.rows, r), r.startsTask()
		return
	}
	if !b.continuesLastRow(e) {
		b.rows = append(b.rows, &row{time: e.Time, label: b.formatTaskLabel(e)})
	}
	last := b.rows[len(b.rows)-1]
	if b.awaitingTask && last.number > 0 && e.Task.Step == e.Step && !last.step.IsBuiltIn(history.Restart) {
		b.stepNumbersByTask[e.Task] = last.number
	}
	last.task, b.awaitingTask = e.Task, false
	b.paused[e.Task] = e.Kind == record.PauseEvent
	text := b.Format(*e)
	if e.UserCall.File != "" {
		// What a library does is indented under the user's call.
		if text = "  " + text; b.userCalls[e.Task] != e.UserCall {
			call := &Event{Number: e.Number, Kind: record.SyncEvent, Task: e.Task, Location: e.UserCall}
			last.lines = append(last.lines, line{Event: call, text: cmp.Or(e.UserCall.statement(), "in "+e.UserCall.functionName())})
		}
	}
	b.userCalls[e.Task] = e.UserCall
	last.lines = append(last.lines, line{Event: e, text: text})
}

// startsTask reports whether the row's step is the work of one task.
func (r *row) startsTask() bool {
	isScriptedResume := r.number == 0 && r.step.Name == history.Resume && r.step.Target == ""
	return !r.isFinalDrain() && !isScriptedResume && !r.step.IsBuiltIn(history.Drain, history.AdvanceTime, history.Crash, history.Stop)
}

func (r *row) isFinalDrain() bool {
	return r.number == 0 && r.heading != nil && r.heading.Kind == record.StepEvent
}

// continuesLastRow reports whether e belongs in the last row.
func (b *rowBuilder) continuesLastRow(e *Event) bool {
	if len(b.rows) == 0 {
		return false
	}
	switch last := b.rows[len(b.rows)-1]; {
	case last.time != e.Time || b.isUnattributedFailure(e):
		return false
	case b.awaitingTask: // After a scripted step, the scenario function continues in its own row.
		return e.Task.Name != record.MainTask || last.number > 0 || last.step.IsBuiltIn(history.Deliver) && len(e.Causes) > 0
	default:
		return len(last.lines) > 0 && e.Task == last.task || len(last.lines) == 0 && e.Task.Name == last.label
	}
}

// isUnattributedFailure reports whether e is a failure that no single task caused.
func (b *rowBuilder) isUnattributedFailure(e *Event) bool {
	f := b.report.Failure
	return e.Kind == record.FailureEvent && f != nil && (f.Kind == record.Invariant || f.Task.Name == "" || len(f.Waits) > 0)
}

func (b *rowBuilder) formatTaskLabel(e *Event) string {
	name := e.Task.String()
	if e.Process != record.RootProcess && e.Task.Name != record.MainTask && !strings.Contains(name, e.Process) {
		name = e.Process + "/" + name
	}
	switch n := b.stepNumbersByTask[e.Task]; {
	case b.isUnattributedFailure(e):
		return ""
	case n > 0 && e.Task.Step != e.Step:
		return fmt.Sprintf("(%d resumes)", n)
	case e.Task.Name == "":
		return "a goroutine"
	case b.paused[e.Task]:
		return "(" + name + " resumes)"
	}
	return name
}

// dropInstanceSuffixes removes "#7" from the label of an iteration or a delivery that has
// only one row. A drain has many, and nothing else refers to them.
func dropInstanceSuffixes(rows []*row, hasSteps bool) {
	count := map[record.TaskID]int{}
	for _, r := range rows {
		count[r.task]++
		hasSteps = hasSteps || r.heading != nil && r.heading.Kind == record.MarkerEvent
	}
	for _, r := range rows {
		if hasSteps && r.heading == nil && r.task.Instance > 0 && count[r.task] == 1 && len(r.lines) > 0 && r.lines[0].Kind != record.SwitchEvent {
			r.label = strings.TrimSuffix(r.label, "#"+strconv.Itoa(r.task.Instance+1))
		}
	}
}

// quoteStatement returns the statement in which a call on a fake deviated. One of Go's own
// operations has it in its text.
func (l line) quoteStatement() string {
	if l.Event == nil || !l.IsDeviation() || l.Native || l.Location.statement() == "" {
		return ""
	}
	return "  in " + l.Location.functionName() + ": " + l.Location.statement()
}

// flattenRows lists the rows' lines. A row without events gets an empty one.
func flattenRows(rows []*row) []line {
	var lines []line
	for _, r := range rows {
		if len(r.lines) == 0 {
			lines = append(lines, line{row: r})
		}
		for _, l := range r.lines {
			l.row = r
			lines = append(lines, l)
		}
	}
	return lines
}

func (r *Report) writeTrace(w *textWriter) {
	if w.full {
		r.writeTraceLines(w, flattenRows(r.buildRows(func(*Event) bool { return true })))
		return
	}
	lines, truncated, note := r.shorten()
	w.truncated = w.truncated || truncated
	if r.writeTraceLines(w, lines); note != "" {
		w.writeLine(note)
	}
}

// maxLabelWidth keeps a step with long arguments from pushing the events to the right.
const maxLabelWidth = 36

func (r *Report) writeTraceLines(w *textWriter, lines []line) {
	if !slices.ContainsFunc(lines, func(l line) bool {
		return l.row.number > 0 || !l.row.isFinalDrain() && (l.Event == nil || l.Kind != record.FailureEvent)
	}) {
		return
	}
	if w.Len() > 0 {
		w.writeLine("")
	}
	formatter := r.NewEventFormatter()
	const number, mark, step, when, label, text, at = 0, 1, 2, 3, 4, 5, 6
	table := [][]string{{"event", "", "#", "time", "step", "event", "at"}}
	hasHighlights := false
	addLine := func(cells []string, e *Event) {
		if e != nil {
			if cells[number] = strconv.Itoa(e.Number); formatter.IsHighlighted(*e) {
				cells[mark], hasHighlights = "*", true
			}
		}
		table = append(table, cells)
	}
	for i, l := range lines {
		cells := make([]string, at+1)
		if r := l.row; i == 0 || r != lines[i-1].row {
			if cells[when], cells[label] = r.time.String(), r.label; r.number > 0 {
				cells[step] = strconv.Itoa(r.number)
			}
			isEmpty := l.Event == nil && l.text == ""
			if isEmpty || utf8.RuneCountInString(r.label) > maxLabelWidth || w.full && r.heading != nil {
				if addLine(cells[:label+1], r.heading); isEmpty {
					continue
				}
				cells = make([]string, at+1)
			}
		}
		if cells[text] = l.text; l.Event != nil {
			cells[at] = l.Location.String()
		}
		addLine(cells, l.Event)
		if code := l.quoteStatement(); code != "" {
			addLine(append(make([]string, text), code), nil)
		}
	}
	table[0][number] = "no."
	for i, cells := range table {
		if !hasHighlights {
			cells = slices.Delete(cells, mark, mark+1)
		}
		if table[i] = cells; !w.full {
			table[i] = cells[number+1:]
		}
	}
	w.writeTable(table)
	if hasHighlights {
		w.writeLine("* " + formatter.Legend())
	}
}
