package sim

import (
	"context"
	"reflect"
	"runtime"
	"slices"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/history"
)

// A Step is one execution of a command.
type Step struct {
	reporter
	action  *action
	id      int
	index   int           // It is the step's position in the transcript, or -1 if the history does not list it.
	planned *history.Step // It is nil unless a history is being replayed.
	process *Process
	task    *engine.Task

	keys     []any
	drawn    map[string]any // It holds pointers to the arguments, by label, if the step may be repeated.
	labels   map[string]int // It counts the uses of each label that was used more than once.
	original *Step          // It is the step that this one repeats.
	onCrash  []func()
	skipped  bool
}

// Context returns the context of the command's process.
func (c *Step) Context() context.Context {
	if c.process == nil {
		return c.sim.Context()
	}
	return c.process.Context()
}

// Repeated reports whether the step repeats an earlier one; see [Repeatable].
func (c *Step) Repeated() bool { return c.original != nil }

// OnCrash has f called if the command's process crashes before the command returns. Its
// outcome is then unknown, and f should tell the model so; see [Possible].
func (c *Step) OnCrash(f func()) { c.onCrash = append(c.onCrash, f) }

// Skip ends a command whose arguments turn out not to suit the state, and does not return.
// Call it before the command has had any effect.
func (c *Step) Skip() {
	if c.action.command == nil {
		c.sim.Misusef("only a command can be skipped")
	}
	c.skipped = true
	c.sim.run.Mark("skipped")
	runtime.Goexit()
}

// getEntry returns the step's entry in the transcript.
func (c *Step) getEntry() *history.Step { return &c.sim.transcript.Steps[c.index] }

// claimKey reserves value if label names a key, and returns false if another command in flight has it.
func (c *Step) claimKey(label string, value any) bool {
	if cmd := c.action.command; cmd == nil || !slices.Contains(cmd.keyLabels, label) {
		return true
	}
	for _, other := range c.sim.steps.inFlight {
		if other != c && slices.ContainsFunc(other.keys, func(key any) bool { return reflect.DeepEqual(key, value) }) {
			return false
		}
	}
	c.keys = append(c.keys, value)
	return true
}
