package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// A Report holds everything that is shown to the user about one run.
type Report struct {
	Test    string
	Failure *record.Failure // Failure is nil if the run passed.
	Origin  string          // Origin says how the failure was found and shrunk.
	Notes   []string
	Steps   []history.Step
	Events  []Event
	// Ablated means that each deviation, crash and stop was removed in turn, so that
	// Event.Required is known.
	Ablated bool

	FullReportPath string
	TimelinePath   string
	ReplayCommand  string

	// decodedFailure is set if the report was read from a trace file.
	decodedFailure *FailureText
}

// String returns the report, shortened to fit a screen.
func (r Report) String() string { return r.render(false).String() }

// FormatFull returns the report with nothing collapsed or omitted, and its events numbered.
func (r Report) FormatFull() string { return r.render(true).String() }

// IsTruncated reports whether String omits more than repetitions.
func (r Report) IsTruncated() bool { return r.render(false).truncated }

// FormatTrace returns the table of steps and events, or "" if there are none.
func (r Report) FormatTrace() string {
	var w textWriter
	r.writeTrace(&w)
	return w.String()
}

func (r Report) render(full bool) *textWriter {
	w, failure := &textWriter{full: full}, r.DescribeFailure()
	failure.writeHeader(w)
	for _, note := range r.Notes {
		w.writeLine("")
		w.writeLines(note)
	}
	if r.Origin != "" {
		w.writeLine("")
		w.writeLine(r.Origin)
	}
	r.writeTrace(w)
	failure.writeFinalState(w)

	// The user pastes these values, so they are not escaped.
	separator := "\n"
	for _, footer := range []struct{ label, value string }{
		{"full report", r.FullReportPath}, {"timeline", r.TimelinePath}, {"replay", r.ReplayCommand},
	} {
		if footer.value != "" {
			w.WriteString(separator + footer.label + ": " + footer.value + "\n")
			separator = ""
		}
	}
	return w
}

// FormatCount returns count and noun, as in "1 step" or "2 steps".
func FormatCount(count int, noun string) string {
	switch {
	case count == 1:
	case strings.HasSuffix(noun, "ch"):
		noun += "es"
	case strings.HasSuffix(noun, "y"):
		noun = strings.TrimSuffix(noun, "y") + "ies"
	default:
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}

// FormatSize returns the size of a history, as in "3 steps, 0 faults, 1 switch".
func FormatSize(c history.Counts) string {
	return fmt.Sprintf("%s, %s, %s", FormatCount(c.Steps, "step"), FormatCount(c.Faults, "fault"), FormatCount(c.Switches, "switch"))
}
