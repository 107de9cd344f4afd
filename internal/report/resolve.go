package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/digest"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// A stackResolver resolves stacks. It caches them, since a long run has few distinct ones.
type stackResolver struct {
	sources Sources
	cache   map[digest.Sum]*resolvedStack
	// suspectModules holds the libraries whose internal operations are shown. If
	// allSuspect is set, those of every library are.
	suspectModules map[string]bool
	allSuspect     bool
}

type resolvedStack struct {
	// production is the innermost line of production code if there is one, because the
	// test's adapters come between that and the fakes. scenario is the same for the main task.
	production, scenario Location
	// user is the innermost line of the user's, or of a suspect library. In the second
	// case userCall is the user's call into it.
	user, userCall Location
	library        site.Site // library is the function of a library that user is calling.
	atomicFunction string    // atomicFunction is the function of sync/atomic that user is calling.
	direct         bool      // direct means that user made the operation itself.
	calls          []string
}

// newStackResolver suspects the libraries in which the run has a deviation or a wait that
// is part of its failure. In a run without deviations it suspects all.
func newStackResolver(run record.Outcome) stackResolver {
	r := stackResolver{sources: Sources{}, cache: map[digest.Sum]*resolvedStack{}, suspectModules: map[string]bool{}, allSuspect: true}
	addSuspect := func(frames []site.Site) {
		if library := findLibraryFrame(frames, site.Site{}); library.File != "" {
			r.suspectModules[moduleDirectory(library)] = true
		}
	}
	for _, e := range run.Events {
		if isDeviation(e.Kind) {
			if r.allSuspect = false; e.Op.On == "" {
				addSuspect(e.Stack.Frames())
			}
		}
	}
	if run.Failure != nil {
		for _, w := range run.Failure.Waits {
			addSuspect(w.Frames)
		}
	}
	return r
}

func (r stackResolver) resolveStack(stack site.Stack) *resolvedStack {
	var key digest.Sum
	for _, pc := range stack {
		key = key.Add(uint64(pc))
	}
	if r.cache[key] == nil {
		r.cache[key] = r.resolveFrames(stack.Frames())
	}
	return r.cache[key]
}

func (r stackResolver) resolveFrames(frames []site.Site) *resolvedStack {
	frames = dropLockFrames(dropUserFakeFrames(frames))
	user, userCall := site.Best(frames, site.Test), site.Site{}
	if library := findLibraryFrame(frames, user); library.File != "" && (r.allSuspect || r.suspectModules[moduleDirectory(library)]) {
		user, userCall = library, user
	}
	return &resolvedStack{
		production:     r.sources.locate(site.Best(frames, site.Production)),
		scenario:       r.sources.locate(site.Best(dropFramesAboveTest(frames), site.Production)),
		user:           r.sources.locate(user),
		userCall:       r.sources.locate(userCall),
		library:        findLibraryFrame(frames, user),
		atomicFunction: findAtomicFunction(frames, user),
		direct:         isDirectOperation(frames, user),
		calls:          formatCalls(frames),
	}
}

// NewEvents resolves the events of a run. It must be called in the process that made the run.
func NewEvents(run record.Outcome) []Event {
	resolver := newStackResolver(run)
	events := make([]Event, 0, len(run.Events))
	var mergedOps []string // mergedOps names the operations that the last event stands for.
	for i, raw := range run.Events {
		stack := resolver.resolveStack(raw.Stack)
		if raw.Kind == record.FailureEvent && run.Failure != nil {
			stack = resolver.resolveFrames(run.Failure.Frames)
			if i > 0 && run.Failure.AtRest {
				raw.Time, raw.Duration = run.Events[i-1].Time, raw.Time-run.Events[i-1].Time
			}
		}
		e := newEvent(raw, stack)
		e.Number = cmp.Or(e.Number, i+1)
		if e.Kind == record.SyncEvent {
			// One line of code is one event, however many operations it makes.
			last := len(events) - 1
			continuesLast := last >= 0 && events[last].Kind == record.SyncEvent && events[last].Task == e.Task && events[last].Location == e.Location &&
				!slices.Contains(mergedOps, record.BlockedOp) && (!stack.direct || !slices.Contains(mergedOps, raw.Op.Name))
			switch {
			case e.Location.File == "": // The operation is Settle's own.
				continue
			case continuesLast:
				e, events = events[last], events[:last]
			default:
				mergedOps = mergedOps[:0]
			}
			if !slices.Contains(mergedOps, raw.Op.Name) {
				mergedOps = append(mergedOps, raw.Op.Name)
			}
			if raw.Op.Name == record.BlockedOp {
				e.Text += "  (waits)"
			}
		}
		events = append(events, e)
	}
	attributeCommands(events)
	attributeDeliveries(events)
	return events
}

// NewEvent resolves one event without the context of its run.
func NewEvent(raw record.Event) Event {
	return newEvent(raw, stackResolver{sources: Sources{}}.resolveFrames(raw.Stack.Frames()))
}

func newEvent(raw record.Event, stack *resolvedStack) Event {
	e := Event{
		Number: raw.Number, Kind: raw.Kind, Step: raw.Step, Time: raw.Time, Duration: raw.Duration, Digest: raw.Digest,
		Text: raw.Text, Location: stack.production, Calls: stack.calls, Causes: raw.Causes, Write: raw.Write, Deviation: raw.Deviation,
	}
	if raw.Task.Name == record.MainTask {
		e.Location = stack.scenario
	}
	position := "before " + raw.Op.String()
	if e.Native = raw.Op.On == "" && (e.IsDeviation() || raw.Kind == record.SyncEvent); e.Native {
		e.Location, e.UserCall, position = stack.user, stack.userCall, stack.describePosition(raw.Op.Name)
	}
	task := raw.Task
	switch raw.Kind {
	case record.OperationEvent:
		e.On = raw.Op.On
	case record.LogEvent:
		e.On, e.Location = raw.Op.On, cmp.Or(stack.userCall, stack.user)
	case record.FaultEvent:
		e.On, e.Text = raw.Op.On, "FAULT "+raw.Op.Name+raw.Text
	case record.PauseEvent:
		e.Text = "PAUSED " + position
	case record.StallEvent:
		e.Text = fmt.Sprintf("STALLED for %v %s", raw.Duration, position)
	case record.SwitchEvent:
		if e.Text = "SWITCH to " + raw.To.TaskID.String(); raw.Op.Name != "" {
			e.Text += " " + position
		} else {
			e.Text, task = e.Text+", out of the default order", raw.To
		}
	case record.ResumeEvent:
		e.Text = "resumed"
	case record.SyncEvent:
		e.Text = stack.describeOperation(raw.Op.Name)
	case record.FailureEvent:
		e.Location = cmp.Or(stack.userCall, stack.user)
	}
	if e.Task, e.Process = task.TaskID, task.Process; e.Process == "" || e.Process == record.RootProcess {
		e.Process = cmp.Or(raw.Caller, record.RootProcess)
	}
	return e
}

var atomicCall = regexp.MustCompile(`\.(Load|Store|Add|Swap|CompareAndSwap)\w*\(`)

// describeOperation describes one of Go's own operations by the line that made it.
func (s *resolvedStack) describeOperation(name string) string {
	code := s.user.statement()
	switch isDeferred := strings.HasSuffix(name, "unlock") && s.direct && !strings.Contains(code, "nlock"); {
	case name == "yield" || s.user.File == "":
		return name
	case isDeferred || code == "" && s.user.Code != "" && name != record.BlockedOp:
		return "deferred " + name + " in " + s.user.functionName()
	case code == "" || code == "select {":
		return name + " in " + s.user.functionName()
	case s.atomicFunction != "" && len(atomicCall.FindAllString(code, 2)) > 1:
		return "the " + s.atomicFunction + " in " + code
	}
	return code
}

// describePosition says where a task is that is suspended at one of Go's own operations.
func (s *resolvedStack) describePosition(name string) string {
	switch {
	case name == "go" && s.direct:
		return "after " + s.describeOperation(name)
	case s.library.File != "":
		return "before " + name + " in " + formatFrame(s.library)
	case !s.direct && name != "yield":
		return "before " + name + " within " + s.describeOperation(name)
	}
	return "before " + s.describeOperation(name)
}
