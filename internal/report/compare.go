package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/settlesim/settle/internal/record"
)

// DescribeFirstDifference says where a replay diverged from the first run. Only one
// of them need have been traced.
func DescribeFirstDifference(first, replay []Event) string {
	dropTraceOnlyEvents := func(events []Event) []Event {
		return slices.DeleteFunc(slices.Clone(events), func(e Event) bool {
			return e.Kind == record.LogEvent || e.Kind == record.SwitchEvent || e.Kind == record.SyncEvent || e.Kind == record.FailureEvent
		})
	}
	first, replay = dropTraceOnlyEvents(first), dropTraceOnlyEvents(replay)
	i := countCommonPrefix(first, replay, func(a, b Event) bool { return a.Digest == b.Digest })
	if i == len(first) && i == len(replay) {
		return fmt.Sprintf("No event differed (of %d): only the outcome did.", i)
	}
	describeEvent := func(events []Event) string {
		if i == len(events) {
			return "the run ended"
		}
		return events[i].String()
	}
	return fmt.Sprintf("The first event that differed:\n  first run:  %s\n  replay:     %s", describeEvent(first), describeEvent(replay))
}

// countCommonPrefix returns the length of the common prefix of a and b.
func countCommonPrefix[T any](a, b []T, same func(T, T) bool) int {
	i := 0
	for i < len(a) && i < len(b) && same(a[i], b[i]) {
		i++
	}
	return i
}

// Compare shows the first event in which two traced runs differ, with those
// around it. Events are the same if the same task says the same thing at the same
// time, so code that has only moved makes no difference. Go's own operations count
// only if both runs have them.
func Compare(a, b Report, nameA, nameB string) (text string, differ bool) {
	hasSyncEvents := func(r Report) bool {
		return slices.ContainsFunc(r.Events, func(e Event) bool { return e.Kind == record.SyncEvent })
	}
	formatLines := func(r Report) (lines []line) {
		formatter, both := r.NewEventFormatter(), hasSyncEvents(a) && hasSyncEvents(b)
		for i, e := range r.Events {
			if both || e.Kind != record.SyncEvent {
				lines = append(lines, line{Event: &r.Events[i], text: formatter.Format(e)})
			}
		}
		return lines
	}
	left, right := formatLines(a), formatLines(b)
	i := countCommonPrefix(left, right, func(x, y line) bool {
		return x.Kind == y.Kind && x.Time == y.Time && x.text == y.text && x.Task.String() == y.Task.String()
	})

	w := textWriter{full: true}
	describeOutcome := func(r Report) string {
		if r.Failure == nil {
			return "passes"
		}
		return "fails: " + r.DescribeFailure().Headline
	}
	w.writeLine(fmt.Sprintf("- %s %s", nameA, describeOutcome(a)))
	w.writeLine(fmt.Sprintf("+ %s %s", nameB, describeOutcome(b)))
	w.writeLine("")
	if i == len(left) && i == len(right) {
		w.writeLine(fmt.Sprintf("No event differed (of %d).", i))
		x, y := cmp.Or(a.Failure, &record.Failure{}), cmp.Or(b.Failure, &record.Failure{})
		if differ = x.Kind != y.Kind || CleanMessage(x.Message) != CleanMessage(y.Message); differ {
			w.writeLines("Only the outcome did:\n- " + CleanMessage(x.Message) + "\n+ " + CleanMessage(y.Message))
		}
		return w.String(), differ
	}

	const contextLines = 3
	table := [][]string{{"", "no.", "time", "task", "event", "at"}}
	addRows := func(sign string, lines []line) {
		for _, l := range lines {
			task := l.Task.String()
			if l.BeginsStep() {
				task = "(step)"
			}
			table = append(table, []string{sign, fmt.Sprint(l.Number), l.Time.String(), task, l.text, l.Location.String()})
		}
		if len(lines) == 0 && sign != "" {
			table = append(table, []string{sign, "", "", "", "(the run ends)"})
		}
	}
	addRows("", left[max(i-contextLines, 0):i])
	addRows("-", left[i:min(i+contextLines, len(left))])
	addRows("+", right[i:min(i+contextLines, len(right))])
	w.writeLine(fmt.Sprintf("The first event that differed, after %d that did not:", i))
	w.writeLine("")
	w.writeTable(table)
	return w.String(), true
}
