package sim

import (
	"encoding/json"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// A Script is a history written in Go, for [Regression]. Its steps are numbered from
// 1. An argument or a deviation belongs to the step before it; before the first
// step, to the scenario function.
type Script struct {
	t            *testing.T
	searchSuffix string
	history      history.History
	step         int
	claimed      atomic.Bool
}

// Search says which of the test's searches the history is for, by what follows the
// test's name: "/subtest", or "~2" for its second Check. The default is its first.
func (h *Script) Search(suffix string) { h.searchSuffix = suffix }

// FullControl says that the history was found under full control, with this seed for
// map order, select and math/rand.
func (h *Script) FullControl(seed uint64) { h.history.Level, h.history.Seed = record.Full, seed }

func (h *Script) addStep(step history.Step) *Script {
	h.t.Helper()
	if h.step == history.End {
		h.t.Fatalf("settle: the step %q comes after End", step.Title())
	}
	h.step++
	step.ID = h.step
	h.history.Steps = append(h.history.Steps, step)
	return h
}

// Command adds a step of the named command.
func (h *Script) Command(name string) *Script { return h.addStep(history.NewCommandStep(name)) }

// Take adds a step of any kind, by the name and target of its [Action].
func (h *Script) Take(name, target string) *Script {
	return h.addStep(history.Step{Name: name, Target: target})
}

// RunWorker adds an iteration of the worker.
func (h *Script) RunWorker(name string) { h.Take(history.RunWorker, name) }

// Deliver adds a delivery by the queue.
func (h *Script) Deliver(queue string) { h.Take(history.Deliver, queue) }

// Advance adds an advance of time.
func (h *Script) Advance(d time.Duration) { h.addStep(history.Step{Name: history.AdvanceTime, By: d}) }

// Drain adds a drain.
func (h *Script) Drain() { h.Take(history.Drain, "") }

// Crash adds a crash of the process.
func (h *Script) Crash(process string) { h.Take(history.Crash, process) }

// Stop adds a graceful stop of the process.
func (h *Script) Stop(process string) { h.Take(history.Stop, process) }

// Restart adds a restart of the process.
func (h *Script) Restart(process string) { h.Take(history.Restart, process) }

// Resume adds a step that resumes a task, named as in [At].
func (h *Script) Resume(task string) {
	h.t.Helper()
	h.addStep(history.Step{Name: history.Resume, Task: h.parseTask(task)})
}

// End begins the drain that ends every run, for the deviations in it.
func (h *Script) End() { h.step = history.End }

// Arg gives the step an argument, as [Draw] would return it. The value must survive
// JSON; a [json.RawMessage] is taken as it is.
func (h *Script) Arg(label string, value any) *Script {
	h.t.Helper()
	if d, ok := value.(time.Duration); ok {
		value = d.String()
	}
	data, err := json.Marshal(value)
	if err != nil {
		h.t.Fatalf("settle: the argument %q: %v", label, err)
	}
	return h.addArgument(history.Arg{Label: label, JSON: data})
}

// Seeded gives the step the argument that its generator makes of a seed, for a value
// that does not survive JSON. It must still print the same.
func (h *Script) Seeded(label string, seed uint64, printed string) *Script {
	h.t.Helper()
	return h.addArgument(history.Arg{Label: label, Seed: seed, Printed: printed})
}

// From gives the step as an argument the nth thing, from 0, that an earlier step
// added to a [Pool]. Step 0 is the scenario function. The argument "of" of a repeat
// is the step that it repeats.
func (h *Script) From(label string, step, nth int) *Script {
	h.t.Helper()
	return h.addArgument(history.Arg{Label: label, Ref: &history.Ref{Step: step, N: nth}})
}

func (h *Script) addArgument(a history.Arg) *Script {
	h.t.Helper()
	if h.step <= history.Setup {
		h.t.Fatalf("settle: the argument %q follows no step", a.Label)
	}
	step := &h.history.Steps[h.step-1]
	step.Args = append(step.Args, a)
	return h
}

// An At is a scheduling point that a task reaches, or an injection point of a fault, during a step.
type At struct {
	// Task is its name and the step in which it started: "relay@3". The second of
	// that name in the step is "relay@3#2", and one of the last drain "relay@end".
	Task string
	On   string // On is the fake. It is empty for one of Go's own operations.
	Op   string // Op is the operation, or the fault.
	Nth  int    // Nth counts the times that the task gets there during the step. Zero means 1.
}

// Pause has the task pause there.
func (h *Script) Pause(at At) { h.addDeviation(at, record.Deviation{Kind: record.Pause}) }

// Switch has another task run there.
func (h *Script) Switch(at At, to string) {
	h.t.Helper()
	h.addDeviation(at, record.Deviation{Kind: record.Switch, To: h.parseTask(to)})
}

// Stall suspends the task there while time passes.
func (h *Script) Stall(at At, d time.Duration) {
	h.addDeviation(at, record.Deviation{Kind: record.Stall, Value: int64(d)})
}

// Fault injects the fault.
func (h *Script) Fault(at At) { h.FaultOption(at, 1) }

// FaultOption is Fault for one that has several options, numbered from 1.
func (h *Script) FaultOption(at At, option int) {
	h.addDeviation(at, record.Deviation{Kind: record.Inject, Value: int64(option)})
}

func (h *Script) addDeviation(at At, d record.Deviation) {
	d.Step, d.Task, d.Op, d.Occurrence = h.step, h.parseTask(at.Task), record.Op{On: at.On, Name: at.Op}, max(at.Nth, 1)
	h.history.Deviations = append(h.history.Deviations, d)
}

func (h *Script) parseTask(name string) record.TaskID {
	h.t.Helper()
	id, err := history.ParseTask(name)
	if err != nil {
		h.t.Fatalf("settle: %v", err)
	}
	return id
}
