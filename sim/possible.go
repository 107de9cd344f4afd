package sim

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
)

// Possible is the set of states that one entity of a model may be in, when some outcomes are
// unknown. A command whose reply was lost adds states, and a reply or an observation removes
// those that do not fit it. The zero value holds just the zero state. It must not be copied
// once it is in use.
//
// It never rejects what a correct system can show. Where two operations of [Possible.Maybe]
// explain the same state, it allows either of them to take effect later, though no more
// operations in all than were recorded. If they lead to more than 1,024 states, it accepts
// any reply, and the next observation.
type Possible[S comparable] struct {
	candidates []candidate[S]
	indexes    map[S]int // This indexes candidates, and is nil while they are few.
	// pending holds the operations of Maybe, in the order of their calls.
	pending []func(S) S
	// overflowed means that candidates is incomplete.
	overflowed bool
}

// A candidate is a state, together with the pending operations that it has used up.
type candidate[S comparable] struct {
	state S
	// applied has a bit for each operation that every explanation of state includes. It is never modified.
	applied *big.Int
	// appliedCount is the number of operations in the shortest explanation.
	appliedCount int
	// isLate means that state needs an operation to take effect after the call of Maybe for it.
	isLate bool
}

// applyPending returns the candidate after the pending operation at index, which leads to state.
func (c candidate[S]) applyPending(index int, state S) candidate[S] {
	return candidate[S]{state: state, applied: new(big.Int).SetBit(c.applied, index, 1), appliedCount: c.appliedCount + 1}
}

const (
	maxLateStates = 1024
	// maxUnindexedStates is the number of candidates up to which a linear search is faster than a map.
	maxUnindexedStates = 8
)

// States returns the states that the entity may be in. It omits those that need an operation of
// [Possible.Maybe] to take effect late, until a reply or an observation shows that one did.
func (p *Possible[S]) States() (states []S) {
	p.initialize()
	for _, c := range p.candidates {
		if !c.isLate {
			states = append(states, c.state)
		}
	}
	return states
}

// Set says that the entity is in this state. Operations of [Possible.Maybe] may still take effect.
func (p *Possible[S]) Set(state S) {
	p.initialize()
	if p.overflowed {
		p.candidates[0].applied, p.candidates[0].appliedCount, p.overflowed = new(big.Int), 0, false
	}
	p.mapCandidates(func(S) (S, bool) { return state, true })
}

// Maybe records an operation whose outcome is unknown, such as a request that timed out. It
// may have taken effect, may take effect once at any later time, or may never. The function
// next returns the state after it. It is kept, and called again for later states.
func (p *Possible[S]) Maybe(next func(S) S) {
	p.initialize()
	for _, c := range slices.Clone(p.candidates) {
		if !c.isLate {
			p.addCandidate(c.applyPending(len(p.pending), next(c.state)))
		}
	}
	p.pending = append(p.pending, next)
}

// MaybeNow is [Possible.Maybe] for an operation that has either taken effect already or never
// will, such as a transaction of a process that has crashed. It detects more bugs.
func (p *Possible[S]) MaybeNow(next func(S) S) {
	p.addLateEffects()
	for _, c := range slices.Clone(p.candidates) {
		c.state = next(c.state)
		p.addCandidate(c)
	}
}

// Apply records an operation whose reply was seen. For each state, next returns the state after
// the operation, and whether the reply fits. It is an error if the reply fits none.
func (p *Possible[S]) Apply(next func(S) (after S, fits bool)) error {
	p.addLateEffects()
	if !p.mapCandidates(next) && !p.overflowed {
		return fmt.Errorf("the model is in state %v", p)
	}
	return nil
}

// Observe records that the system shows this state. It is an error if the model does not allow it.
func (p *Possible[S]) Observe(state S) error {
	p.addLateEffects()
	if p.overflowed {
		p.Set(state)
		return nil
	}
	if !p.mapCandidates(func(s S) (S, bool) { return s, s == state }) {
		return fmt.Errorf("the system is in state %+v, and the model in %v", state, p)
	}
	return nil
}

// String returns "a" or "a or b".
func (p *Possible[S]) String() string {
	var texts []string
	for _, state := range p.States() {
		texts = append(texts, fmt.Sprintf("%+v", state))
	}
	return strings.Join(texts, " or ")
}

func (p *Possible[S]) initialize() {
	if p.candidates == nil {
		p.candidates = []candidate[S]{{applied: new(big.Int)}}
	}
}

// mapCandidates replaces each state with its successor, and drops those that do not fit. If
// none fits, it changes nothing and returns false.
func (p *Possible[S]) mapCandidates(next func(S) (after S, fits bool)) bool {
	// It writes no candidate before it has read that one, so the slice can be reused.
	result := Possible[S]{candidates: p.candidates[:0]}
	for _, c := range p.candidates {
		var fits bool
		if c.state, fits = next(c.state); fits {
			result.addCandidate(c)
		}
	}
	if len(result.candidates) == 0 {
		return false
	}
	if !slices.ContainsFunc(result.candidates, func(c candidate[S]) bool { return !c.isLate }) {
		for i := range result.candidates {
			result.candidates[i].isLate = false
		}
	}
	p.candidates, p.indexes = result.candidates, result.indexes
	return true
}

// addCandidate adds c, or merges it into the candidate with the same state. It returns the
// index of that candidate, and whether anything changed.
func (p *Possible[S]) addCandidate(c candidate[S]) (index int, changed bool) {
	if p.indexes == nil && len(p.candidates) > maxUnindexedStates {
		p.indexes = map[S]int{}
		for i, other := range p.candidates {
			p.indexes[other.state] = i
		}
	}
	index, found := p.indexes[c.state]
	if p.indexes == nil {
		index = slices.IndexFunc(p.candidates, func(other candidate[S]) bool { return other.state == c.state })
		found = index >= 0
	}
	if !found {
		if p.indexes != nil {
			p.indexes[c.state] = len(p.candidates)
		}
		p.candidates = append(p.candidates, c)
		return len(p.candidates) - 1, true
	}
	previous := p.candidates[index]
	merged := candidate[S]{c.state, new(big.Int).And(previous.applied, c.applied), min(previous.appliedCount, c.appliedCount), previous.isLate && c.isLate}
	p.candidates[index] = merged
	return index, merged.appliedCount != previous.appliedCount || merged.applied.Cmp(previous.applied) != 0
}

// addLateEffects adds the states to which pending operations can lead, in any order. It ends
// because a merge only clears bits and lowers counts, and the states are limited.
func (p *Possible[S]) addLateEffects() {
	p.initialize()
	if len(p.pending) == 0 || p.overflowed {
		return
	}
	worklist := make([]int, len(p.candidates))
	for i := range worklist {
		worklist[i] = i
	}
	for ; len(worklist) > 0; worklist = worklist[1:] {
		c := p.candidates[worklist[0]]
		for i, next := range p.pending {
			if c.appliedCount == len(p.pending) || c.applied.Bit(i) == 1 {
				continue
			}
			state := next(c.state)
			if state == c.state {
				continue
			}
			successor := c.applyPending(i, state)
			successor.isLate = true
			index, changed := p.addCandidate(successor)
			if p.overflowed = len(p.candidates) > maxLateStates; p.overflowed {
				return
			}
			if changed && !slices.Contains(worklist[1:], index) {
				worklist = append(worklist, index)
			}
		}
	}
}
