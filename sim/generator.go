package sim

import (
	"fmt"
	"reflect"
	"slices"

	"pgregory.net/rapid"
)

// A rapid generator cannot list its values, so this file samples it.

// newDeduplicationFilter returns a function that records the value of a seed, and reports
// whether no earlier seed gave it.
func newDeduplicationFilter[V any](g *rapid.Generator[V]) func(seed uint64) bool {
	var (
		seenTexts  = map[string]bool{}
		seenValues []V
	)
	// The wrapper makes a pointer print as its address, which tells apart equal entities.
	formatExact := func(v V) string { return fmt.Sprintf("%#v", struct{ V V }{v}) }
	return func(seed uint64) bool {
		v, repeated := g.Example(int(seed)), g.Example(int(seed))
		if text := formatExact(v); text == formatExact(repeated) {
			defer func() { seenTexts[text] = true }()
			return !seenTexts[text]
		}
		// The generator allocates, so addresses mean nothing.
		if slices.ContainsFunc(seenValues, func(seen V) bool { return reflect.DeepEqual(seen, v) }) {
			return false
		}
		seenValues = append(seenValues, v)
		return true
	}
}

// A generator that gives at most maxEnumeratedValues in enumerationSampleCount samples is assumed
// to have no others.
const (
	maxEnumeratedValues    = 32
	enumerationSampleCount = 2000
)

// isOutsideRange reports whether g has few values, and v is not one of them.
func isOutsideRange[V any](g *rapid.Generator[V], v V) bool {
	var distinct []V
	for seed := 0; seed < enumerationSampleCount && len(distinct) <= maxEnumeratedValues; seed++ {
		sample := g.Example(seed)
		if reflect.DeepEqual(sample, v) {
			return false
		}
		if !slices.ContainsFunc(distinct, func(seen V) bool { return reflect.DeepEqual(seen, sample) }) {
			distinct = append(distinct, sample)
		}
	}
	return len(distinct) <= maxEnumeratedValues
}
