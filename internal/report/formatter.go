package report

import (
	"fmt"
	"time"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// finalDrainLabel is the label of the drain that ends every run.
const finalDrainLabel = "(drain)"

// An EventFormatter formats the events of one report. The text of a step or of a failure
// is in the report, and not in its event.
type EventFormatter struct {
	report          *Report
	stepNumbersByID map[int]int
}

// NewEventFormatter returns the formatter for r.Events.
func (r *Report) NewEventFormatter() EventFormatter {
	f := EventFormatter{report: r, stepNumbersByID: make(map[int]int, len(r.Steps))}
	for i, s := range r.Steps {
		f.stepNumbersByID[s.ID] = i + 1
	}
	return f
}

// StepNumber returns the number, from 1, of the listed step that e begins, or else 0.
func (f EventFormatter) StepNumber(e Event) int {
	if e.Kind != record.StepEvent {
		return 0
	}
	return f.stepNumbersByID[e.Step]
}

// FindStep returns the step that e begins. It returns the zero value for the final drain,
// and for an event that begins none.
func (f EventFormatter) FindStep(e Event) history.Step {
	if number := f.StepNumber(e); number > 0 {
		return f.report.Steps[number-1]
	}
	if e.Kind == record.MarkerEvent {
		return history.ParseTitle(e.Text)
	}
	return history.Step{}
}

// Format returns the text of e.
func (f EventFormatter) Format(e Event) string {
	switch number := f.StepNumber(e); {
	case number > 0:
		return f.report.Steps[number-1].String()
	case e.Kind == record.StepEvent:
		return finalDrainLabel
	case e.Kind == record.FailureEvent && e.Duration > 0:
		return "FAILS at rest, and still does " + formatRetryDuration(e.Duration) + " later"
	case e.Kind == record.FailureEvent && f.report.Failure != nil:
		return "FAILS: " + formatTitle(f.report.Failure)
	}
	return e.Line()
}

// formatRetryDuration truncates a duration of an hour or more to whole hours.
func formatRetryDuration(d time.Duration) string {
	switch {
	case d < time.Hour:
		return d.String()
	case d < 2*time.Hour:
		return "an hour"
	}
	return fmt.Sprintf("%d hours", d/time.Hour)
}

// IsHighlighted reports whether e has an asterisk in the trace. In a report without
// ablation, every deviation has one.
func (f EventFormatter) IsHighlighted(e Event) bool {
	return e.Required || !f.report.Ablated && e.Deviation > 0
}

// Legend returns the meaning of the asterisk.
func (f EventFormatter) Legend() string {
	if f.report.Ablated {
		return "the failure needs this: it goes away without it"
	}
	return "the history deviates from the default here"
}
