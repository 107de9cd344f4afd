// Package history describes a run by its steps and deviations, and reads and
// writes the file format that docs/histories.md specifies.
package history

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/settlesim/settle/internal/record"
)

// The steps that every run has. They are not listed in History.Steps.
const (
	Setup = 0  // Setup is the scenario function.
	End   = -1 // End is the final drain.
)

// The names of the built-in steps.
const (
	RunWorker   = "run worker"
	Deliver     = "deliver message"
	AdvanceTime = "advance time"
	Drain       = "drain"
	Crash       = "crash"
	Stop        = "stop"
	Restart     = "restart"
	Resume      = "resume"
	Repeat      = "repeat"
)

// commandStep is the Name of a step whose Target is a command with a reserved name.
const commandStep = "command"

// isReserved reports whether name is that of a built-in step without a target. Only its
// target distinguishes any other built-in step from a command of the same name.
func isReserved(name string) bool { return name == Drain || name == Resume || name == AdvanceTime }

// NewCommandStep returns the Name and Target of a step of the named command.
func NewCommandStep(name string) Step {
	if isReserved(name) {
		return Step{Name: commandStep, Target: name}
	}
	return Step{Name: name}
}

// ParseTitle returns the built-in step that has the given [Step.Title], or else a step with
// that name. The target of an advance is its duration.
func ParseTitle(title string) Step {
	for _, name := range []string{RunWorker, Deliver, AdvanceTime, Crash, Stop, Restart, Resume, Repeat} {
		if target, ok := strings.CutPrefix(title, name+" "); ok {
			return Step{Name: name, Target: target}
		}
	}
	return Step{Name: title}
}

// A History is all that is needed to repeat a run.
type History struct {
	Test       string
	Level      record.Level
	Seed       uint64         // Seed determines the program's own randomness.
	Failure    record.Failure // A file holds only its Kind, Name and Message.
	Steps      []Step
	Deviations []record.Deviation
}

// A Step is one entry of a history.
type Step struct {
	ID      int // ID is positive and unique. Deviations and references refer to it.
	Name    string
	Target  string        // Target is the worker, queue or process of a built-in step.
	By      time.Duration // By is the duration of an advance.
	Elapsed time.Duration // Elapsed is the simulated time of an advance or a drain. It is not saved.
	Task    record.TaskID // Task is the task that a resume continues.
	Args    []Arg
}

// An Arg is an argument of a step: a reference, a value, or the seed of one.
type Arg struct {
	Label string
	Ref   *Ref
	JSON  json.RawMessage // JSON is nil unless the value survives a round trip.
	Seed  uint64
	// Printed is the value as a report shows it. It is empty in a history that
	// the search has just made.
	Printed string
	// Repeated marks a value that the step took from the one that it repeats. It
	// is shown, and not saved.
	Repeated bool

	// Size orders the values of one generator, the simplest first.
	Size float64
	// Sample returns the generator's value for another seed.
	Sample func(seed uint64) Arg `json:"-"`
}

// A Ref names the pool entry with index N among those that an earlier step added.
type Ref struct {
	Step int `json:"step"`
	N    int `json:"n,omitempty"`
}

// IsBuiltIn reports whether s is one of the named built-in steps, and not a command of the same name.
func (s Step) IsBuiltIn(names ...string) bool {
	return slices.Contains(names, s.Name) && (s.Target != "" || isReserved(s.Name))
}

// CommandName returns the name of the command that s runs. It reports false for a built-in
// step, and for any other that has a target.
func (s Step) CommandName() (name string, ok bool) {
	if s.Name == commandStep && isReserved(s.Target) {
		return s.Target, true
	}
	return s.Name, s.Target == "" && !isReserved(s.Name)
}

// Title returns the step's name and target.
func (s Step) Title() string {
	if name, isCommand := s.CommandName(); isCommand || s.Target == "" {
		return name
	}
	return s.Name + " " + s.Target
}

// String returns the step with its arguments, as in "create(id=b1)".
func (s Step) String() string {
	switch {
	case s.By > 0:
		return s.Title() + " " + s.By.String()
	case s.Task.Step > Setup:
		return fmt.Sprintf("%s %d", s.Name, s.Task.Step)
	case s.Task.Name != "":
		return s.Name + " " + s.Task.String()
	}
	var args []string
	for _, a := range s.Args {
		if a.Printed != "" {
			args = append(args, a.Label+"="+a.Printed)
		}
	}
	// The parentheses distinguish a command from the built-in step of the same name.
	if args == nil && (s.Name != commandStep || s.Target != Drain) {
		return s.Title()
	}
	return s.Title() + "(" + strings.Join(args, ", ") + ")"
}

// Counts are the measures of a history that shrinking reduces.
type Counts struct {
	Steps    int
	Faults   int // Faults includes stalls.
	Switches int // Switches includes pauses.
}

// Counts measures the history.
func (h History) Counts() Counts {
	c := Counts{Steps: len(h.Steps)}
	for _, d := range h.Deviations {
		if IsSwitch(d) {
			c.Switches++
		} else {
			c.Faults++
		}
	}
	return c
}

// IsSwitch reports whether d counts as a switch rather than as a fault.
func IsSwitch(d record.Deviation) bool { return d.Kind == record.Switch || d.Kind == record.Pause }

// Clone returns a copy whose steps, arguments and deviations can be changed.
func (h History) Clone() History {
	h.Steps, h.Deviations = slices.Clone(h.Steps), slices.Clone(h.Deviations)
	for i := range h.Steps {
		h.Steps[i].Args = slices.Clone(h.Steps[i].Args)
	}
	return h
}

// Renumber returns the history with its steps numbered from 1, as a report
// numbers them. The history must be as a run recorded it.
func (h History) Renumber() History {
	h = h.Clone()
	ids := map[int]int{Setup: Setup, End: End}
	for i, s := range h.Steps {
		ids[s.ID] = i + 1
	}
	for i := range h.Steps {
		s := &h.Steps[i]
		s.ID, s.Task.Step = ids[s.ID], ids[s.Task.Step]
		for j, a := range s.Args {
			if a.Ref != nil {
				s.Args[j].Ref = &Ref{Step: ids[a.Ref.Step], N: a.Ref.N}
			}
		}
	}
	for i := range h.Deviations {
		d := &h.Deviations[i]
		d.Step, d.Task.Step, d.To.Step = ids[d.Step], ids[d.Task.Step], ids[d.To.Step]
	}
	return h
}

// RoundDurations returns the advances that are generated whatever the deadlines are,
// and that shrinking prefers. They are in ascending order.
func RoundDurations() []time.Duration {
	return []time.Duration{
		time.Millisecond, 100 * time.Millisecond, time.Second, 5 * time.Second, 30 * time.Second,
		time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour,
	}
}
