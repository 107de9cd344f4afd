package sim

import (
	"slices"

	"github.com/settlesim/settle/internal/history"
)

// A Pool holds the entities that commands have made, so that later commands
// collide on them. A history refers to an entry by the step that added it, so
// its value may differ from run to run, as a generated id does.
type Pool[T comparable] struct {
	sim              *Sim
	entries          []poolEntry[T]
	addedCountByStep map[int]int
}

type poolEntry[T comparable] struct {
	value T
	ref   history.Ref
}

// NewPool returns a pool that starts with the given entries.
func NewPool[T comparable](s *Sim, entries ...T) *Pool[T] {
	p := &Pool[T]{sim: s, addedCountByStep: map[int]int{}}
	for _, v := range entries {
		p.addEntry(history.Setup, v)
	}
	return p
}

// Add adds what the step has made.
func (p *Pool[T]) Add(c *Step, v T) {
	defer p.sim.lock().End()
	p.addEntry(c.id, v)
}

func (p *Pool[T]) addEntry(step int, v T) {
	p.entries = append(p.entries, poolEntry[T]{value: v, ref: history.Ref{Step: step, N: p.addedCountByStep[step]}})
	p.addedCountByStep[step]++
}

// Remove takes v out of the pool, if it is there.
func (p *Pool[T]) Remove(v T) {
	defer p.sim.lock().End()
	p.entries = slices.DeleteFunc(p.entries, func(e poolEntry[T]) bool { return e.value == v })
}

// Len returns the number of entries.
func (p *Pool[T]) Len() int {
	defer p.sim.lock().End()
	return len(p.entries)
}

// Any reports whether the pool has an entry. Use it as sim.When(pool.Any).
func (p *Pool[T]) Any() bool { return p.Len() > 0 }

// Values returns the entries, the oldest first.
func (p *Pool[T]) Values() []T {
	defer p.sim.lock().End()
	values := make([]T, len(p.entries))
	for i, e := range p.entries {
		values[i] = e.value
	}
	return values
}

// Draw returns an entry as an argument of the step, as [Draw] does. If the pool
// is empty, the step is skipped.
func (p *Pool[T]) Draw(c *Step, label string) T {
	return recordArgument(c, label, func(label string) (T, history.Arg) {
		e, arg := chooseReference(c, label, p.entries, func(e poolEntry[T]) history.Ref { return e.ref })
		return e.value, arg
	})
}
