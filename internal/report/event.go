package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/settlesim/settle/internal/record"
)

// An Event is a [record.Event] with its stack resolved and its text formatted.
type Event struct {
	Number int
	Kind   record.EventKind
	Step   int
	Time   time.Duration
	// Duration is that of a stall, or the time for which a failing AtRest check was retried.
	Duration time.Duration `json:",omitempty"`
	Task     record.TaskID
	Process  string
	On       string `json:",omitempty"` // On is the fake, or record.Logger.
	Text     string
	Location Location
	// UserCall is the user's call into a suspect library, if Location is in one.
	UserCall Location `json:",omitzero"`
	Calls    []string `json:",omitempty"` // Calls lists the callers, innermost first.
	// Causes, Write and Deviation are as in record.Event.
	Causes    []int `json:",omitempty"`
	Write     bool  `json:",omitempty"`
	Deviation int   `json:",omitempty"`
	// Required marks a deviation, a crash or a stop without which the failure does not occur.
	Required bool `json:",omitempty"`
	// Native means that the event is about one of Go's own operations, and not a fake's.
	Native bool `json:",omitempty"`
	Digest uint64
}

// Line returns the event's text, prefixed with its fake or with the process that logged it.
func (e Event) Line() string {
	if e.Kind == record.LogEvent && e.On == record.Logger {
		return "[" + e.Process + "] " + e.Text
	}
	return record.Op{On: e.On, Name: e.Text}.String()
}

// String returns the event's time, task, text and location.
func (e Event) String() string {
	text := e.Line()
	if e.Kind == record.FailureEvent {
		text = "the run fails"
	}
	task := cmp.Or(e.Task.String(), record.MainTask)
	return escapeText(strings.TrimSpace(fmt.Sprintf("at %v, %s: %s  %s", e.Time, task, text, e.Location)), false)
}

// IsDeviation reports whether the event is a fault, a pause, a stall or a switch.
func (e Event) IsDeviation() bool { return isDeviation(e.Kind) }

func isDeviation(kind record.EventKind) bool {
	return kind == record.FaultEvent || kind == record.PauseEvent || kind == record.StallEvent || kind == record.SwitchEvent
}

// BeginsStep reports whether the event begins a step, whether or not the history lists it.
func (e Event) BeginsStep() bool { return e.Kind == record.StepEvent || e.Kind == record.MarkerEvent }
