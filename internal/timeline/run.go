package timeline

import (
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
)

// A run is what the page's script is given. Events refer to its lists by index.
type run struct {
	Failed        bool       `json:"failed"`
	Headline      string     `json:"headline"`
	Message       string     `json:"message"`
	Origin        string     `json:"origin"`
	Legend        string     `json:"legend"`
	Ablated       bool       `json:"ablated"`
	ReplayCommand string     `json:"replay"`
	FinalState    []string   `json:"finalState"`
	Native        bool       `json:"native"` // Native shows Go's own operations initially.
	Tasks         []task     `json:"tasks"`
	Locations     []location `json:"locations"`
	Events        []event    `json:"events"`
}

type task struct {
	Name    string `json:"name"`
	Lane    string `json:"lane"`
	Process string `json:"process"`
}

type location struct {
	Name  string   `json:"name"`
	File  string   `json:"file"`
	Line  int      `json:"line"`
	First int      `json:"first"` // First is the line number of Code[0].
	Code  []string `json:"code"`
	Calls []string `json:"calls"`
}

type event struct {
	Number      int    `json:"n"`
	Kind        string `json:"kind"`
	Time        string `json:"time"`
	Task        int    `json:"task"`
	Location    int    `json:"location"`
	On          string `json:"on,omitempty"`
	Text        string `json:"text"`
	Step        int    `json:"step,omitempty"`   // Step is the number of the step that the event begins.
	Target      string `json:"target,omitempty"` // Target is the process that it crashes, stops or restarts.
	Causes      []int  `json:"from,omitempty"`
	Highlighted bool   `json:"highlighted,omitempty"`
	Write       bool   `json:"write,omitempty"`
}

// An internTable lists each distinct value once.
type internTable[K comparable, V any] struct {
	indexes map[K]int
	values  []V
}

func (x *internTable[K, V]) intern(key K, value func() V) int {
	i, ok := x.indexes[key]
	if !ok {
		if x.indexes == nil {
			x.indexes = map[K]int{}
		}
		i, x.values = len(x.values), append(x.values, value())
		x.indexes[key] = i
	}
	return i
}

func newRun(r report.Report) run {
	formatter, failure := r.NewEventFormatter(), r.DescribeFailure()
	out := run{
		Failed: r.Failure != nil, Headline: failure.Headline, Origin: r.Origin, Legend: formatter.Legend(), Ablated: r.Ablated, ReplayCommand: r.ReplayCommand,
		Message:    strings.Trim(strings.Join(slices.Concat([]string{failure.Message}, failure.Calls, r.Notes), "\n"), "\n"),
		FinalState: failure.ListFinalState(), Native: r.NeedsNative(), Events: make([]event, 0, len(r.Events)),
	}
	type taskKey struct {
		id      record.TaskID
		process string
	}
	type locationKey struct {
		at    report.Location
		calls string
	}
	var (
		tasks     internTable[taskKey, task]
		locations internTable[locationKey, location]
		sources   = report.Sources{}
		hasSteps  = len(r.Steps) > 0
	)
	for _, in := range r.Events {
		e := event{
			Number: in.Number, Kind: formatKind(in.Kind), Time: in.Time.String(), Text: formatter.Format(in), Step: formatter.StepNumber(in),
			Causes: in.Causes, Highlighted: formatter.IsHighlighted(in), Write: in.Write,
			Task:     tasks.intern(taskKey{in.Task, in.Process}, func() task { return newTask(in, hasSteps) }),
			Location: locations.intern(locationKey{in.Location, strings.Join(in.Calls, "\n")}, func() location { return newLocation(in, sources) }),
		}
		if in.Kind == record.OperationEvent || in.Kind == record.FaultEvent || in.Kind == record.LogEvent {
			e.On, e.Text = in.On, in.Text
		}
		if step := formatter.FindStep(in); step.IsBuiltIn(history.Crash, history.Stop, history.Restart) {
			e.Kind, e.Target = step.Name, step.Target
		}
		out.Events = append(out.Events, e)
	}
	out.Tasks, out.Locations = tasks.values, locations.values
	return out
}

func formatKind(kind record.EventKind) string {
	names := [...]string{
		record.OperationEvent: "event", record.LogEvent: "log", record.StepEvent: "step", record.MarkerEvent: "mark",
		record.FaultEvent: "fault", record.SwitchEvent: "switch", record.PauseEvent: "pause", record.ResumeEvent: "resume",
		record.StallEvent: "stall", record.SyncEvent: "native", record.FailureEvent: "failure",
	}
	if int(kind) >= len(names) {
		kind = record.OperationEvent
	}
	return names[kind]
}

// newTask gives the iterations of a worker, or the steps of a command, one lane.
func newTask(e report.Event, hasSteps bool) task {
	t := task{Name: e.Task.String(), Lane: e.Task.String(), Process: e.Process}
	if hasSteps {
		t.Lane = e.Task.Name
	}
	return t
}

// newLocation quotes the lines around an event's, unless the file has changed since.
func newLocation(e report.Event, sources report.Sources) location {
	const contextLines = 4
	at := e.Location
	p := location{Name: at.String(), File: at.File, Line: at.Line, Calls: e.Calls}
	switch lines := sources.ReadLines(at.File); {
	case at.Code == "":
	case at.Line >= 1 && at.Line <= len(lines) && strings.TrimSpace(lines[at.Line-1]) == at.Code:
		p.First = max(at.Line-contextLines, 1)
		p.Code = lines[p.First-1 : min(at.Line+contextLines, len(lines))]
	default:
		p.First, p.Code = at.Line, []string{at.Code}
	}
	return p
}
