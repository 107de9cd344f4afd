package sim

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Diff returns nil if the system's value equals the model's, and otherwise an
// error that shows the difference. Equality is go-cmp's, with the given options
// and the types' Equal methods; unexported fields are compared too.
func Diff[V any](model, system V, options ...cmp.Option) error {
	if diff := formatDiff(model, system, options); diff != "" {
		return fmt.Errorf("the system differs from the model (-model +system):\n%s", diff)
	}
	return nil
}

func formatDiff[V any](a, b V, options []cmp.Option) string {
	if len(options) == 0 && reflect.DeepEqual(a, b) {
		return "" // This is far faster than cmp, and checks run after every step.
	}
	// cmp indents with non-breaking spaces in some processes, on purpose. A replay must read the same.
	return strings.ReplaceAll(cmp.Diff(a, b, cmp.Options(options), includeUnexported()), "\u00a0", " ")
}

// newEqualFunc returns the equality of Diff.
func newEqualFunc[V any]() func(a, b V) bool {
	needsCmp := mayHaveEqual(reflect.TypeFor[V]())
	return func(a, b V) bool { return reflect.DeepEqual(a, b) || needsCmp && cmp.Equal(a, b, includeUnexported()) }
}

// mayHaveEqual reports whether go-cmp could find two values of the type equal where
// reflect.DeepEqual does not.
func mayHaveEqual(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if mayHaveEqual(field.Type) {
				return true
			}
		}
	case reflect.Array, reflect.Slice, reflect.Map, reflect.Pointer, reflect.Interface:
		return true
	}
	_, has := t.MethodByName("Equal")
	return has
}

func includeUnexported() cmp.Option { return cmp.Exporter(func(reflect.Type) bool { return true }) }

// Rejected fails the step unless call returns the expected error and leaves the state
// as it was. The function state returns a copy of that state, and is called as a
// check is. If time passed or other work went on in the meantime, which may have
// changed the state too, only the error is checked.
func Rejected[V any](c *Step, expected error, state func() V, call func() error, options ...cmp.Option) {
	s := c.sim
	takeSnapshot := func() (v V) {
		s.run.RunAtomically("the state function of Rejected", func() { v = state() })
		return v
	}
	before := takeSnapshot()
	// If every other task is at rest, then until the next settling only the call can wake one.
	isOnlyRunnable, start, settleCount := s.run.IsOnlyRunnable(), time.Now(), s.main.Status().SettleCount
	if err := call(); !errors.Is(err, expected) {
		c.Fatalf("the call returned the error %v, expected %v", err, expected)
	}
	ranInIsolation := isOnlyRunnable && s.main.Status().SettleCount == settleCount && time.Now().Equal(start)
	if diff := formatDiff(before, takeSnapshot(), options); diff != "" && ranInIsolation {
		c.Fatalf("it was rejected with %q, but changed the state (-before +after):\n%s", expected, diff)
	}
}

// Converge declares that replicas hold equal states at rest, in whatever order
// the events reached each. The function returns their states, by name.
func Converge[V any](s *Sim, name string, replicas func() map[string]V, options ...cmp.Option) {
	s.AtRest(name, func() error {
		states := replicas()
		names := slices.Sorted(maps.Keys(states))
		if len(names) < 2 {
			return fmt.Errorf("the function returned %d replicas, and Converge needs at least 2", len(names))
		}
		for _, other := range names[1:] {
			if diff := formatDiff(states[names[0]], states[other], options); diff != "" {
				return fmt.Errorf("the replicas differ (-%s +%s):\n%s", names[0], other, diff)
			}
		}
		return nil
	})
}
