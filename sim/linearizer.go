package sim

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"reflect"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// maxLinearizationWork limits the steps and state comparisons of the searches for one partition.
const maxLinearizationWork = 500_000

// unlimitedDelay exceeds every reading of the clock.
const unlimitedDelay = 1 << 60

// A linearizer searches for an order of calls that fits a spec. It counts its work, so
// its result does not depend on the speed of the machine.
type linearizer[State, Input, Output any] struct {
	spec  Spec[State, Input, Output]
	calls []*operation[Input, Output]

	work int
	// panicked is the first panic of the spec. Porcupine calls the spec on a goroutine of its
	// own, where a panic would be fatal.
	panicked *record.Failure
}

func newLinearizer[State, Input, Output any](spec Spec[State, Input, Output], calls []operation[Input, Output]) *linearizer[State, Input, Output] {
	if spec.Equal == nil {
		spec.Equal = newEqualFunc[Output]()
	}
	l := &linearizer[State, Input, Output]{spec: spec, calls: make([]*operation[Input, Output], len(calls))}
	for i := range calls {
		l.calls[i] = &calls[i]
	}
	return l
}

// check tries the likely orders first. Only the last search covers all, so only it can return Illegal.
func (l *linearizer[State, Input, Output]) check() porcupine.CheckResult {
	if l.tryCurrentOrder() {
		return porcupine.Ok
	}
	slices.SortStableFunc(l.calls, func(a, b *operation[Input, Output]) int { return cmp.Compare(a.getDeadline(), b.getDeadline()) })
	if l.tryCurrentOrder() {
		return porcupine.Ok
	}
	// Most calls with an unknown outcome take effect soon or never, which leaves few open at a time.
	maxDelays := []int64{0, 8, 32, unlimitedDelay}
	if !slices.ContainsFunc(l.calls, func(call *operation[Input, Output]) bool { return !call.known }) {
		maxDelays = maxDelays[:1]
	}
	for _, maxDelay := range maxDelays {
		if l.search(maxDelay) {
			return porcupine.Ok
		}
		if l.work > maxLinearizationWork {
			return porcupine.Unknown
		}
	}
	return porcupine.Illegal
}

// spendWork counts one unit of work, and reports whether that is within the limit.
func (l *linearizer[State, Input, Output]) spendWork() bool {
	l.work++
	return l.work <= maxLinearizationWork
}

// applyCall returns the state after call, and whether the call's output fits.
func (l *linearizer[State, Input, Output]) applyCall(state State, call *operation[Input, Output]) (next State, fits bool) {
	if l.panicked != nil {
		return next, false
	}
	defer func() {
		if value := recover(); value != nil {
			l.panicked = &record.Failure{Kind: record.Panic, Name: "spec", Message: fmt.Sprint(value), Frames: site.Capture().Frames()}
		}
	}()
	next, output := l.spec.Apply(state, call.input)
	return next, !call.known || l.spec.Equal(output, call.output)
}

func (l *linearizer[State, Input, Output]) tryCurrentOrder() bool {
	state, fits := l.spec.Init, true
	for i := 0; i < len(l.calls) && fits; i++ {
		state, fits = l.applyCall(state, l.calls[i])
	}
	return fits
}

// search lets a call with an unknown outcome take effect up to maxDelay ticks of the clock after
// its end. To reduce the orders, a sentinel operation marks that expiry: before it, such a call
// fits only where it changes the state, and after it the call has no effect.
func (l *linearizer[State, Input, Output]) search(maxDelay int64) bool {
	type searchState struct {
		state        State
		latestExpiry int64
	}
	// A searchInput is a call, or else the sentinel of one.
	type searchInput struct {
		call   *operation[Input, Output]
		expiry int64
	}
	// Times are doubled, so that a sentinel lies between two ticks.
	var operations []porcupine.Operation
	for _, call := range l.calls {
		if call.known {
			operations = append(operations, porcupine.Operation{Input: searchInput{call, math.MaxInt64}, Call: 2 * call.start, Return: 2 * call.end})
			continue
		}
		expiry := 2*(call.end+maxDelay) + 1
		operations = append(operations,
			porcupine.Operation{Input: searchInput{call, expiry}, Call: 2 * call.start, Return: expiry},
			porcupine.Operation{Input: searchInput{nil, expiry}, Call: expiry, Return: expiry})
	}
	model := porcupine.Model{
		Init: func() any { return searchState{state: l.spec.Init} },
		Step: func(before, input, _ any) (bool, any) {
			current, in := before.(searchState), input.(searchInput)
			switch {
			case !l.spendWork(): // Beyond the limit nothing fits, which ends the search.
				return false, current
			case in.call == nil:
				return true, searchState{current.state, max(current.latestExpiry, in.expiry)}
			case in.expiry <= current.latestExpiry:
				return true, current
			}
			next, fits := l.applyCall(current.state, in.call)
			return fits && (in.call.known || !reflect.DeepEqual(next, current.state)), searchState{next, current.latestExpiry}
		},
		Equal: func(a, b any) bool { return !l.spendWork() || reflect.DeepEqual(a, b) },
	}
	// Without a hash, porcupine compares a state with all others that the same calls have led to.
	if t := reflect.TypeFor[State](); t.Comparable() && !mayHaveEqual(t) {
		seed := maphash.MakeSeed()
		model.Hash = func(state any) uint64 { return maphash.Comparable(seed, state) }
	}
	return porcupine.CheckOperations(model, operations)
}
