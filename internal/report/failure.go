package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// A FailureText is a [record.Failure] as it is displayed. A trace file holds it in place
// of the failure, because only the test binary can classify the frames of a stack.
type FailureText struct {
	Headline string
	Message  string
	Calls    []string   // Calls lists the user's frames of a panic, innermost first.
	Waits    []waitText // Waits are part of the failure, and Blocked are the other tasks.
	Blocked  []waitText
	Backlog  []string
}

// A waitText is a [record.Wait] as it is displayed.
type waitText struct {
	Task, Reason string
	Location     Location
}

// DescribeFailure returns the text of the report's failure. If the run passed, only
// its Headline is set.
func (r Report) DescribeFailure() FailureText {
	f := r.Failure
	switch {
	case r.decodedFailure != nil:
		return *r.decodedFailure
	case f == nil:
		return FailureText{Headline: "the run passes"}
	}
	sources := Sources{}
	text := FailureText{
		Headline: FormatHeadline(f), Message: CleanMessage(f.Message), Backlog: f.Backlog,
		Waits:   describeWaits(f.Waits, sources),
		Blocked: slices.DeleteFunc(describeWaits(f.Blocked, sources), func(w waitText) bool { return w.Location.File == "" }),
	}
	if f.Kind == record.Panic || f.Kind == record.Exit || f.Kind == record.Nondeterminism {
		text.Calls = formatCalls(f.Frames)
	}
	return text
}

var (
	// testifyTrace matches the stack in testify's messages, whose frames are mostly Settle's.
	testifyTrace = regexp.MustCompile(`(?m)^\tError Trace:.*\n(?:\t +\t.*\n)*`)
	// testifyMargin matches the column of labels that testify puts before its lines.
	testifyMargin = regexp.MustCompile(`(?m)^\t(Error:|Messages:)? +\t`)
)

// CleanMessage removes testify's stack trace and labels from the message of a failure.
// Reports apply it themselves.
func CleanMessage(message string) string {
	if !testifyTrace.MatchString(message) {
		return message
	}
	return testifyMargin.ReplaceAllString(testifyTrace.ReplaceAllString(message, ""), "")
}

func describeWaits(waits []record.Wait, sources Sources) []waitText {
	var texts []waitText
	for _, w := range waits {
		frames := w.Frames
		if w.InFake {
			frames = dropUserFakeFrames(frames)
		}
		if w.Task.Name == record.MainTask {
			frames = dropFramesAboveTest(frames)
		}
		at := site.Best(frames, site.Production)
		text := waitText{Task: w.Task.String(), Reason: w.Reason, Location: sources.locate(at)}
		if w.Task.Process == w.Task.TaskID.String() {
			text.Task = w.Task.Process
		}
		if library := findLibraryFrame(w.Frames, at); library.File != "" {
			text.Reason += " in " + formatFrame(library)
		}
		separator := ", held by "
		for _, holder := range w.Holders {
			text.Reason, separator = text.Reason+separator+holder.String(), " and "
		}
		texts = append(texts, text)
	}
	return texts
}

// FormatHeadline returns one line that says what failed, and where.
func FormatHeadline(f *record.Failure) string {
	headline := formatTitle(f)
	if len(f.Waits) > 0 || f.Kind == record.Nondeterminism {
		return headline
	}
	if f.Task.Name != "" && f.Kind != record.Invariant && f.Kind != record.Deadlock && f.Kind != record.Leak {
		headline += " in " + f.Task.TaskID.String()
	}
	if at := site.Best(f.Frames, site.Test); at.File != "" {
		headline += " (" + at.String() + ")"
	}
	return headline
}

func formatTitle(f *record.Failure) string {
	switch f.Kind {
	case record.Invariant:
		return f.Name
	case record.BadHistory:
		return "a saved history cannot be used"
	}
	return string(f.Kind)
}

// These limit how much of a failure a short report shows.
const (
	maxMessageLines = 50
	maxMessageWidth = 1000
	maxWaitLines    = 20
	maxBlockedLines = 5
	maxBacklogLines = 8
	maxTasksPerWait = 3
)

func (f FailureText) writeHeader(w *textWriter) {
	w.writeLine(f.Headline)
	if message := strings.Trim(f.Message, "\n"); message != "" {
		w.writeMessage(message)
	}
	for _, call := range f.Calls {
		w.writeLine("  " + call)
	}
	writeWaits(w, "", f.Waits, maxWaitLines)
}

// ListFinalState returns one line for each blocked task and for each backlog.
func (f FailureText) ListFinalState() (lines []string) {
	for _, w := range slices.Concat(f.Waits, f.Blocked) {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s: %s  %s", w.Task, w.Reason, w.Location)))
	}
	for _, backlog := range f.Backlog {
		lines = append(lines, "backlog: "+backlog)
	}
	return lines
}

func (f FailureText) writeFinalState(w *textWriter) {
	if len(f.Blocked)+len(f.Backlog) > 0 {
		w.writeLine("")
	}
	writeWaits(w, "blocked:", f.Blocked, maxBlockedLines)
	shownCount := w.truncateCount(len(f.Backlog), maxBacklogLines)
	for _, backlog := range f.Backlog[:shownCount] {
		w.writeLine("backlog:  " + w.truncateText(backlog, maxCellWidth))
	}
	if shownCount < len(f.Backlog) {
		w.writeLine("backlog:  some in " + FormatCount(len(f.Backlog)-shownCount, "more fake"))
	}
}

// writeWaits writes one line for all tasks that have the same reason and location.
func writeWaits(w *textWriter, heading string, waits []waitText, maxLines int) {
	var groups []waitText
	tasksByGroup := map[waitText][]string{}
	for _, wait := range waits {
		group := waitText{Reason: wait.Reason, Location: wait.Location}
		if tasksByGroup[group] == nil {
			groups = append(groups, group)
		}
		tasksByGroup[group] = append(tasksByGroup[group], wait.Task)
	}
	var table [][]string
	shownCount := w.truncateCount(len(groups), maxLines)
	for _, group := range groups[:shownCount] {
		tasks := tasksByGroup[group]
		namedCount := w.truncateCount(len(tasks), maxTasksPerWait)
		names := strings.Join(tasks[:namedCount], ", ")
		if namedCount < len(tasks) {
			names += fmt.Sprintf(" and %d more", len(tasks)-namedCount)
		}
		code := strings.TrimPrefix(group.Location.statement(), "select {")
		table, heading = append(table, []string{heading, names, group.Reason, group.Location.String(), code}), ""
	}
	w.writeTable(table)
	if shownCount < len(groups) {
		w.writeLine("  and " + FormatCount(len(groups)-shownCount, "more wait"))
	}
}
