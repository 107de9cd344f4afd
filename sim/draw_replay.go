package sim

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/history"
)

// This file restores the arguments that a history holds.

// findPlannedArg returns the history's argument with this label.
func (c *Step) findPlannedArg(label string) (history.Arg, bool) {
	if i := len(c.getEntry().Args); i < len(c.planned.Args) && c.planned.Args[i].Label == label {
		return c.planned.Args[i], true
	}
	if i := slices.IndexFunc(c.planned.Args, hasLabel(label)); i >= 0 {
		return c.planned.Args[i], true
	}
	c.sim.noteDivergence("step %d, %s, now draws %q, which the history does not have", c.index+1, c.planned.Title(), label)
	return history.Arg{}, false
}

// maxSeedAttempts limits the seeds that are tried to reproduce a value with a generator
// that has changed with the state.
const maxSeedAttempts = 200

// replayArgument returns the history's value for an argument, and its seed.
func replayArgument[V any](c *Step, label string, g *rapid.Generator[V]) (V, uint64) {
	s := c.sim
	planned, _ := c.findPlannedArg(label)
	if s.input.Saved && planned.Ref != nil {
		s.abortIncompatible("the argument %q of step %d is an entry of a pool, and the command now draws it from a generator", label, c.index+1)
	}
	if s.input.Saved && planned.JSON != nil {
		v, err := history.DecodeValue[V](planned.JSON)
		if err != nil {
			s.abortIncompatible("the argument %q of step %d is %s, which is not a %T: %v", label, c.index+1, planned.JSON, v, err)
		}
		if s.input.Strict && c.action.command != nil && isOutsideRange(g, v) {
			s.transcript.ArgumentRejected = true
			s.noteDivergence("the argument %q of step %d is %s, which its generator does not make at that moment any more", label, c.index+1, planned.JSON)
			c.Skip()
		}
		return v, 0
	}
	v := g.Example(int(planned.Seed))
	if planned.Printed == "" || history.FormatValue(v) == planned.Printed {
		return v, planned.Seed
	}
	for seed := range maxSeedAttempts {
		if other := g.Example(seed); history.FormatValue(other) == planned.Printed {
			return other, uint64(seed)
		}
	}
	if s.input.Saved {
		s.abortIncompatible("the argument %q of step %d was %s, and its generator now makes %s of the same seed",
			label, c.index+1, planned.Printed, history.FormatValue(v))
	}
	return v, planned.Seed
}

// checkArguments rejects a saved history if a command has replaced one of its arguments
// with another, as by a new label, because the saved value would be unused.
func (c *Step) checkArguments() {
	if !c.sim.input.Saved {
		return
	}
	drawn := c.getEntry().Args
	for _, saved := range c.planned.Args {
		if slices.ContainsFunc(drawn, hasLabel(saved.Label)) {
			continue
		}
		if slices.ContainsFunc(drawn, func(a history.Arg) bool {
			return !a.Repeated && !slices.ContainsFunc(c.planned.Args, hasLabel(a.Label))
		}) {
			c.sim.abortIncompatible("step %d, %s, has the argument %q, and the command now draws others instead", c.index+1, c.planned.Title(), saved.Label)
		}
		c.sim.noteDivergence("step %d, %s, no longer draws %q", c.index+1, c.planned.Title(), saved.Label)
	}
}
