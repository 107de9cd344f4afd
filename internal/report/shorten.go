package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// These limit the lines of a trace.
const (
	targetLineCount = 40 // A longer trace omits sync events.
	maxLineCount    = 56 // A longer trace is truncated.
)

// shorten collapses repetitions in the trace, and then omits as little as makes it fit.
// It reports whether it omitted more than repetitions, and returns any note about that.
func (r *Report) shorten() (lines []line, truncated bool, note string) {
	buildLines := func(keep func(*Event) bool, mode matchMode) []line {
		rows := r.buildRows(func(e *Event) bool { return e.Kind != record.ResumeEvent && (e.Kind != record.SyncEvent || keep(e)) })
		return flattenRows(collapseRepeats(collapsePolls(dropIdleFinalDrain(rows), mode), mode))
	}
	keepIfShorter := func(shorter []line) {
		if len(shorter) < len(lines) {
			lines, truncated = shorter, true
		}
	}
	native := r.NeedsNative()
	// What a library does around a task of the user's is omitted, and so
	// are a library's atomic loads.
	users := map[record.TaskID]bool{}
	for _, e := range r.Events {
		users[e.Task] = users[e.Task] || e.Native && e.Location.Origin() > site.Library
	}
	keep := func(e *Event) bool {
		if e.Location.Origin() > site.Library {
			return native
		}
		return native && (!users[e.Task] || e.UserCall.File != "") && !strings.Contains(e.Text, ".Load")
	}
	if lines = buildLines(keep, matchExact); len(lines) > targetLineCount && native && slices.ContainsFunc(r.Events, Event.IsDeviation) {
		near := findOperationsNearDeviations(r.Events, keep)
		keep = func(e *Event) bool { return near[e.Number] }
		if keepIfShorter(buildLines(keep, matchExact)); truncated {
			note = "(Of Go's own operations, only those near a switch, a pause or a stall are shown.)"
		}
	}
	if len(lines) > maxLineCount {
		keepIfShorter(buildLines(keep, matchIgnoringNumbers))
	}
	if len(lines) > maxLineCount {
		keepIfShorter(truncateLines(lines))
	}
	return lines, truncated, note
}

// NeedsNative reports whether the failure cannot be understood from what the fakes did.
func (r *Report) NeedsNative() bool {
	return slices.ContainsFunc(r.Events, func(e Event) bool { return e.IsDeviation() && e.Native }) ||
		!slices.ContainsFunc(r.Events, func(e Event) bool { return e.Kind == record.OperationEvent })
}

// findOperationsNearDeviations returns the numbers of the sync events that best explain a
// failure: a task's events before and after its deviation, those of other tasks that
// follow it, and each task's last.
func findOperationsNearDeviations(events []Event, isEligible func(*Event) bool) map[int]bool {
	const before, after, overtaking = 3, 2, 8
	near := map[int]bool{}
	recent, remainingByTask, remainingOverall := map[record.TaskID][]Event{}, map[record.TaskID]int{}, 0
	for _, e := range events {
		past := recent[e.Task]
		switch {
		case e.IsDeviation() || e.Kind == record.FailureEvent:
			for _, earlier := range past {
				near[earlier.Number] = true
			}
			remainingByTask[e.Task], remainingOverall = after, overtaking
		case e.Kind == record.SyncEvent && isEligible(&e) && (len(past) == 0 || past[len(past)-1].Location != e.Location):
			near[e.Number] = remainingByTask[e.Task] > 0 || remainingOverall > 0
			remainingByTask[e.Task]--
			remainingOverall--
			recent[e.Task] = append(past[max(len(past)+1-before, 0):], e)
		}
	}
	for _, past := range recent {
		near[past[len(past)-1].Number] = true
	}
	return near
}

// dropIdleFinalDrain removes the row of a final drain that has no events.
func dropIdleFinalDrain(rows []*row) []*row {
	end := len(rows)
	if end > 0 && rows[end-1].label == "" {
		end-- // The last row is that of the failure.
	}
	if end > 0 && rows[end-1].isFinalDrain() {
		return slices.Delete(rows, end-1, end)
	}
	return rows
}

// A matchMode says which texts may be collapsed together.
type matchMode bool

const (
	matchExact           matchMode = false
	matchIgnoringNumbers matchMode = true // Counts and ids may differ.
)

func (mode matchMode) normalize(text string) string {
	if mode == matchExact {
		return text
	}
	return strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "0")
}

// signature is the same for lines that may be collapsed together, and "" for one that may not.
func (l line) signature(mode matchMode) string {
	switch {
	case l.Event == nil:
		return mode.normalize(l.text)
	case l.IsDeviation() || l.Kind == record.FailureEvent:
		return ""
	}
	return mode.normalize(l.text) + "\x00" + l.Location.String()
}

func (r *row) signature(mode matchMode) string {
	if r.number > 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(mode.normalize(r.label))
	for _, l := range r.lines {
		signature := l.signature(mode)
		if signature == "" {
			return ""
		}
		b.WriteString("\n" + signature)
	}
	return b.String()
}

// isIdle reports whether the row is a poll that changed nothing.
func (r *row) isIdle() bool {
	return (r.heading == nil || r.isUnlistedStep(history.RunWorker)) &&
		!slices.ContainsFunc(r.lines, func(l line) bool { return l.Write || l.IsDeviation() || l.Kind == record.FailureEvent })
}

// isUnlistedStep reports whether the row is a step of that name which a script or a drain took.
func (r *row) isUnlistedStep(step string) bool {
	return r.number == 0 && r.step.IsBuiltIn(step)
}

// collapsePolls replaces the idle rows that match earlier ones of the same step. The first
// is kept, because what a poll did not find can be the bug, and so is one that its task
// then acts on.
func collapsePolls(rows []*row, mode matchMode) (kept []*row) {
	precedesAction, next := map[*row]bool{}, map[record.TaskID]*row{}
	for _, r := range slices.Backward(rows) {
		if len(r.lines) > 0 {
			following := next[r.task]
			precedesAction[r], next[r.task] = following != nil && !following.isIdle() && following.lines[0].Location != r.lines[0].Location, r
		}
	}
	var hidden []*row
	flush := func() {
		if n := len(hidden); n > 1 {
			text := fmt.Sprintf("(%d more polls like those above)", n)
			hidden = []*row{{time: hidden[n-1].time, label: gapLabel, lines: []line{{text: text}}}}
		} else if n == 1 && kept[len(kept)-1].time == hidden[0].time && kept[len(kept)-1].signature(mode) == hidden[0].signature(mode) {
			hidden = nil // A drain polls twice.
		}
		kept, hidden = append(kept, hidden...), nil
	}
	seen := map[string]bool{}
	for _, r := range rows {
		if r.heading != nil && !r.isUnlistedStep(history.RunWorker) && !r.isUnlistedStep(history.Deliver) {
			seen = map[string]bool{}
		}
		if r.isIdle() && (r.heading != nil || slices.ContainsFunc(r.lines, func(l line) bool { return l.Kind == record.OperationEvent })) {
			signature := r.signature(mode)
			if seen[signature] && !precedesAction[r] {
				hidden = append(hidden, r)
				continue
			}
			seen[signature] = true
		}
		flush()
		kept = append(kept, r)
	}
	flush()
	return kept
}

// gapLabel heads a row that stands for others.
const gapLabel = "..."

// collapseRepeats collapses the cycles of lines within each row, and then those of rows.
func collapseRepeats(rows []*row, mode matchMode) []*row {
	for _, r := range rows {
		r.lines = collapseCycles(r.lines, mode, line.signature, func(iteration []line, repeatCount int) line {
			return line{text: describeRepetition(len(iteration), repeatCount, mode)}
		})
	}
	return collapseCycles(rows, mode, (*row).signature, func(iteration []*row, repeatCount int) *row {
		text := describeRepetition(len(flattenRows(iteration)), repeatCount, mode)
		return &row{time: iteration[len(iteration)-1].time, label: gapLabel, lines: []line{{text: text}}}
	})
}

func describeRepetition(lines, repeatCount int, mode matchMode) string {
	what := "the line above"
	if lines > 1 {
		what = fmt.Sprintf("the %d lines above", lines)
	}
	if mode == matchIgnoringNumbers {
		what = "like " + what
	}
	return fmt.Sprintf("(%s, %s)", what, FormatCount(repeatCount, "more time"))
}

// maxCycleLength limits the items in one iteration of a cycle.
const maxCycleLength = 8

// collapseCycles replaces the second and later iterations of a cycle that has at least
// three, but keeps the last if its numbers may differ. The function gap receives the last
// iteration that is replaced, and the number of those.
func collapseCycles[T any](items []T, mode matchMode, signature func(T, matchMode) string, gap func(iteration []T, repeatCount int) T) []T {
	if len(items) < 3 {
		return items
	}
	signatures := make([]string, len(items))
	for i, item := range items {
		signatures[i] = signature(item, mode)
	}
	var collapsed []T
	for i := 0; i < len(items); {
		cycle, repeatCount := 1, 0
		for n := 1; n <= maxCycleLength && i+n <= len(items) && signatures[i+n-1] != ""; n++ {
			count := 0
			for at := i + n; at+n <= len(items) && slices.Equal(signatures[i:i+n], signatures[at:at+n]); at += n {
				count++
			}
			if count >= 2 && n*(count+1) > cycle*(repeatCount+1) {
				cycle, repeatCount = n, count
			}
		}
		collapsed = append(collapsed, items[i:i+cycle]...)
		if mode == matchIgnoringNumbers && repeatCount > 0 {
			repeatCount--
		}
		if i += cycle * (repeatCount + 1); repeatCount > 0 {
			collapsed = append(collapsed, gap(items[i-cycle:i], repeatCount))
		}
	}
	return collapsed
}

// truncateLines keeps both ends of a trace, and the lines around its first deviations.
func truncateLines(lines []line) []line {
	const head, tail, around, maxDeviations = 12, 22, 3, 6
	keep, found := make([]bool, len(lines)), 0
	for i, l := range lines {
		keep[i] = keep[i] || i < head || i >= len(lines)-tail
		if (l.Event != nil && l.IsDeviation() || l.row.heading != nil && l.row.heading.Required) && found < maxDeviations {
			found++
			for j := max(i-around, 0); j <= min(i+around, len(lines)-1); j++ {
				keep[j] = true
			}
		}
	}
	var kept []line
	for i := 0; i < len(lines); {
		n := slices.Index(keep[i:], true) // The last line is always kept.
		if n < 2 {
			kept, i = append(kept, lines[i]), i+1
			continue
		}
		i += n
		gap := &row{time: lines[i-1].row.time, label: gapLabel}
		kept = append(kept, line{row: gap, text: fmt.Sprintf("(%d lines left out)", n)})
	}
	return kept
}
