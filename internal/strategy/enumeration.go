package strategy

import (
	"maps"
	"slices"

	"github.com/settlesim/settle/internal/record"
)

// Bounds limit an enumeration.
type Bounds struct {
	Steps    int
	Switches int // Pauses count as switches.
	Faults   int // Stalls count as faults.
	Values   int // Values bounds the values of each argument.
}

// An Enumeration is a source that makes every sequence of choices within its bounds, depth first.
// Use it for one run, call Advance, and use it again.
type Enumeration struct {
	Profile ScenarioProfile
	Bounds  Bounds
	Shard   Shard
	// PrunedCount counts the histories that ended at a state that had been explored.
	PrunedCount int

	path []branch
	// prefixLength is the length of the part of path that earlier runs have fixed.
	prefixLength int
	// unitCount counts the units of work before the current one, over all shards.
	unitCount     int
	explored      map[string][]Bounds // This holds what had been used at each visit of a state.
	hasMoreValues map[string]bool
	run           enumeratedRun
}

type branch struct{ chosen, count int }

// enumeratedRun is the state of the current run, which takes effect in Advance.
type enumeratedRun struct {
	depth            int
	used             Bounds
	visited          map[string][]Bounds
	pruned, diverged bool
}

// Start implements [Source].
func (e *Enumeration) Start() Schedule {
	e.path, e.run = e.path[:e.prefixLength], enumeratedRun{}
	return Schedule{Strategy: tape(func(count int) int { return e.chooseWithin(&e.run.used.Switches, e.Bounds.Switches, count) })}
}

// HasDiverged reports whether the run was not asked what an earlier one with the same answers
// was asked. The enumeration then proves nothing.
func (e *Enumeration) HasDiverged() bool { return e.run.diverged || e.run.depth < len(e.path) }

// splitDepth is the number of choices other than the default that identify a unit of work.
// Every shard makes the runs that have fewer, because they reveal which units exist.
const splitDepth = 2

func (e *Enumeration) countNonDefaultChoices() (count int) {
	for _, b := range e.path {
		count += min(b.chosen, 1)
	}
	return count
}

// IsOwned reports whether the current sequence belongs to the shard.
func (e *Enumeration) IsOwned() bool { return e.Shard.Owns(e.unitCount + 1) }

// Advance moves to the next sequence, and reports whether there is one.
func (e *Enumeration) Advance() bool {
	if e.explored == nil {
		e.explored = map[string][]Bounds{}
	}
	for key, visits := range e.run.visited {
		e.explored[key] = append(e.explored[key], visits...)
	}
	if e.run.pruned {
		e.PrunedCount++
	}
	for len(e.path) > 0 {
		last := &e.path[len(e.path)-1]
		if last.chosen++; last.chosen == last.count {
			e.path = e.path[:len(e.path)-1]
			continue
		}
		count := e.countNonDefaultChoices()
		if count <= splitDepth {
			e.unitCount++
		}
		if count != splitDepth || e.IsOwned() {
			e.prefixLength = len(e.path)
			return true
		}
	}
	return false
}

// ChooseIndex implements [Source].
func (e *Enumeration) ChooseIndex(count int) int {
	if count < 2 {
		return 0
	}
	if e.run.depth == len(e.path) {
		e.path = append(e.path, branch{count: count})
	}
	b := e.path[e.run.depth]
	e.run.depth++
	if b.count != count {
		e.run.diverged = true
		return 0
	}
	return b.chosen
}

// chooseWithin is ChooseIndex for a choice in which any answer but 0 counts against a bound.
func (e *Enumeration) chooseWithin(used *int, bound, count int) int {
	if *used >= bound {
		return 0
	}
	chosen := e.ChooseIndex(count)
	*used += min(chosen, 1)
	return chosen
}

// Choose implements [record.Chooser].
func (e *Enumeration) Choose(q record.Question) int {
	switch {
	case !e.Profile.allows(q):
		return 0
	case q.Kind == record.Pause:
		return e.chooseWithin(&e.run.used.Switches, e.Bounds.Switches, 2)
	case q.Kind == record.Stall:
		q.OptionCount = longestStall + 1
	}
	return e.chooseWithin(&e.run.used.Faults, e.Bounds.Faults, q.OptionCount)
}

// ChooseAction implements [Source].
func (e *Enumeration) ChooseAction(enabled []EnabledAction) int {
	if e.run.pruned {
		return -1
	}
	return e.chooseWithin(&e.run.used.Steps, e.Bounds.Steps, len(enabled)+1) - 1
}

// VisitState implements [StateVisitor]. The history ends if the state was reached before with no
// more of any bound used.
func (e *Enumeration) VisitState(key string) {
	run := &e.run
	if run.depth < len(e.path) {
		return // An earlier run had the same prefix, and continued.
	}
	if e.Shard.IsPartial() && e.countNonDefaultChoices() < splitDepth {
		return // All shards must see the same units of work.
	}
	subsumes := func(used Bounds) bool {
		return used.Steps <= run.used.Steps && used.Switches <= run.used.Switches && used.Faults <= run.used.Faults
	}
	if run.pruned = slices.ContainsFunc(e.explored[key], subsumes) || slices.ContainsFunc(run.visited[key], subsumes); run.pruned {
		return
	}
	if run.visited == nil {
		run.visited = map[string][]Bounds{}
	}
	run.visited[key] = append(run.visited[key], run.used)
}

// SampleCount is the number of seeds that stand for all the values of a generator.
const SampleCount = 128

// ChooseSeed implements [Source].
func (e *Enumeration) ChooseSeed(label string, newFilter func() func(uint64) bool) uint64 {
	var seeds []uint64
	acceptNewValue := newFilter()
	for seed := uint64(0); seed < SampleCount && len(seeds) <= e.Bounds.Values; seed++ {
		if acceptNewValue(seed) {
			seeds = append(seeds, seed)
		}
	}
	if e.hasMoreValues == nil {
		e.hasMoreValues = map[string]bool{}
	}
	e.hasMoreValues[label] = e.hasMoreValues[label] || len(seeds) > e.Bounds.Values
	return seeds[e.ChooseIndex(min(len(seeds), e.Bounds.Values))]
}

// ListArguments returns the labels of the arguments drawn so far. Every sampled value was tried
// for those in complete, and only Bounds.Values of them for those in partial.
func (e *Enumeration) ListArguments() (complete, partial []string) {
	for _, label := range slices.Sorted(maps.Keys(e.hasMoreValues)) {
		if e.hasMoreValues[label] {
			partial = append(partial, label)
		} else {
			complete = append(complete, label)
		}
	}
	return complete, partial
}
