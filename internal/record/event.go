package record

import (
	"time"

	"github.com/settlesim/settle/internal/site"
)

// An EventKind says what an event is about.
type EventKind uint8

// The kinds of event. Digests depend on their order.
const (
	OperationEvent EventKind = iota // A fake did something.
	LogEvent                        // The program logged a line. It is not in the digest.
	StepEvent                       // A step of the history began.
	MarkerEvent                     // A step that the history does not list began.
	FaultEvent                      // The fault Op was injected.
	SwitchEvent                     // To ran in place of the default. Only a traced run has these.
	PauseEvent                      // Task was paused before Op.
	ResumeEvent                     // Task was resumed.
	StallEvent                      // Task was stalled before Op, for Duration.
	SyncEvent                       // Task made Op, one of Go's own operations. Only a traced run has these.
	FailureEvent                    // The run failed. Only a traced run has one.
)

// Logger is the Op.On of a [LogEvent] that came from a logger, and not from Logf.
const Logger = "log"

// BlockedOp is the Op.Name of a [SyncEvent] whose task has blocked outside any fake.
const BlockedOp = "blocked"

// An Event is one entry in the trace of a run.
type Event struct {
	Number   int // Number counts the events of the run, from 1. It can have gaps.
	Kind     EventKind
	Step     int
	Time     time.Duration // Time is the simulated time since the run began.
	Duration time.Duration
	Task     Task
	To       Task
	Op       Op // An OperationEvent sets only Op.On.
	Text     string
	Digest   uint64 // Digest is that of the run up to this event.

	// Only a traced run sets the following fields.

	Stack site.Stack
	// Caller is the process on whose behalf a fake was called, or a line was logged.
	Caller string
	// Causes holds the numbers of the events that sent what this one receives.
	Causes []int
	// Write means that the event is part of a durable write.
	Write bool
	// Deviation is the event's position in Outcome.Deviations, from 1, or 0 if it is no deviation.
	Deviation int
}
