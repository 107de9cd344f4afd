package sim

import (
	"slices"
	"strconv"

	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/deepcopy"
	"github.com/settlesim/settle/internal/digest"
	"github.com/settlesim/settle/internal/history"
)

// Draw returns an argument for the step, from any rapid generator. The label
// names it in reports and histories. The generator may depend on the model.
//
// A history stores the value as JSON if it survives that, and otherwise as a
// seed, which stops working if the generator changes.
func Draw[V any](c *Step, label string, g *rapid.Generator[V]) V {
	return recordArgument(c, label, func(label string) (V, history.Arg) {
		if c.planned == nil {
			seed := c.sim.input.Source.ChooseSeed(label, func() func(uint64) bool { return newDeduplicationFilter(g) })
			return g.Example(int(seed)), history.Arg{Label: label, Seed: seed}
		}
		v, seed := replayArgument(c, label, g)
		arg := history.NewArg(label, seed, v)
		arg.Sample = func(seed uint64) history.Arg { return history.NewArg(label, seed, g.Example(int(seed))) }
		return v, arg
	})
}

// recordArgument records the value that get returns, or that the repeated step had.
func recordArgument[V any](c *Step, label string, get func(label string) (V, history.Arg)) V {
	s := c.sim
	defer s.lock().End()
	if c.index < 0 {
		s.Misusef("%q draws an argument, so it can only be a generated step", c.action.Name)
	}
	unique := c.makeUniqueLabel(label)
	var v V
	arg := history.Arg{Label: unique, Repeated: true}
	originalValue, repeated := c.original.getDrawnValue(unique).(*V)
	if repeated {
		v = cloneArgument(*originalValue)
	} else {
		v, arg = get(unique)
	}
	if c.planned != nil && arg.Printed == "" {
		arg.Printed = history.FormatValue(v)
	}
	c.getEntry().Args = append(c.getEntry().Args, arg)
	if arg.Ref == nil && !repeated {
		s.run.AddToDigest(hashArgument(v))
	}

	if cmd := c.action.command; cmd != nil && (cmd.repeatable || cmd.keyLabels != nil) {
		if !c.claimKey(label, v) {
			c.Skip()
		}
		if cmd.repeatable {
			if c.drawn == nil {
				c.drawn = map[string]any{}
			}
			c.drawn[unique] = new(cloneArgument(v))
		}
	}
	return v
}

// cloneArgument copies an argument, which the system may modify. One that holds a
// pointer is not copied, so that it keeps its identity.
func cloneArgument[V any](v V) V {
	if history.ContainsPointer(v) {
		return v
	}
	return deepcopy.Of(v)
}

func (c *Step) getDrawnValue(label string) any {
	if c == nil {
		return nil
	}
	return c.drawn[label]
}

// makeUniqueLabel turns the second "id" of a step into "id#2".
func (c *Step) makeUniqueLabel(label string) string {
	if c.labels[label] == 0 && !slices.ContainsFunc(c.getEntry().Args, hasLabel(label)) {
		return label
	}
	if c.labels == nil {
		c.labels = map[string]int{}
	}
	c.labels[label]++
	return label + "#" + strconv.Itoa(c.labels[label]+1)
}

func hasLabel(label string) func(history.Arg) bool {
	return func(a history.Arg) bool { return a.Label == label }
}

// hashArgument digests the arguments for which that is cheap.
func hashArgument[V any](v V) uint64 {
	switch v := any(v).(type) {
	case string:
		return uint64(digest.Sum(0).Text(v))
	case int:
		return uint64(v)
	case int64:
		return uint64(v)
	case bool:
		if v {
			return 1
		}
	}
	return 0
}

// chooseReference returns one of the entries that earlier steps added. The history refers to
// it by that step, so a replay selects the same entry even if its value differs.
func chooseReference[T any](c *Step, label string, entries []T, getRef func(T) history.Ref) (T, history.Arg) {
	if len(entries) == 0 {
		c.Skip()
	}
	i := 0 // The oldest entry replaces one whose step was deleted.
	if c.planned == nil {
		i = c.sim.input.Source.ChooseIndex(len(entries))
	} else if planned, saved := c.findPlannedArg(label); saved && planned.Ref == nil && c.sim.input.Saved {
		c.sim.abortIncompatible("the argument %q of step %d is a value, and the command now draws it from a pool", label, c.index+1)
	} else if planned.Ref != nil {
		if i = slices.IndexFunc(entries, func(t T) bool { return getRef(t) == *planned.Ref }); i < 0 {
			c.sim.noteDivergence("step %d, %s, refers to an entry of step %d, which does not exist", c.index+1, c.planned.Title(), planned.Ref.Step)
			i = 0
		}
	}
	c.sim.run.AddToDigest(uint64(i))
	return entries[i], history.Arg{Label: label, Ref: new(getRef(entries[i]))}
}
