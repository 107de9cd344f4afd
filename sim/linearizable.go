package sim

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// A Spec is a sequential model: it says what each operation returns when
// operations happen one at a time.
type Spec[State, Input, Output any] struct {
	// Init is the state before any operation.
	Init State
	// Apply returns the state after an operation, and its output. It must not
	// change the state that it is given.
	Apply func(State, Input) (State, Output)
	// Partition, if set, names the entity that an input touches. Each entity has
	// a state of its own, which makes the check much quicker.
	Partition func(Input) string
	// Equal compares outputs. Nil means as [Diff] does.
	Equal func(model, system Output) bool
}

// Operations records calls that may overlap, for [Linearizable].
type Operations[Input, Output any] struct {
	sim   *Sim
	calls []operation[Input, Output]
	clock int64 // The clock counts the starts and ends of calls.
}

type operation[Input, Output any] struct {
	input  Input
	output Output
	known  bool
	step   int
	// The end of a call that a crash has interrupted equals its start.
	start, end int64
}

// getDeadline returns the latest time at which the call can take effect.
func (o *operation[Input, Output]) getDeadline() int64 {
	if o.known {
		return o.end
	}
	return math.MaxInt64
}

// Linearizable declares that the calls made through the returned Operations can be
// put in one order that fits the spec, in which each takes effect between its
// start and its end. It is checked at the end of each run, by porcupine. Give the
// commands that make the calls the option [Overlap].
//
// The check can take exponential time, so it is limited to 500,000 steps of work for
// each partition. A run that reaches the limit is undecided: it is counted, and does not fail.
func Linearizable[State, Input, Output any](s *Sim, name string, spec Spec[State, Input, Output]) *Operations[Input, Output] {
	if spec.Apply == nil {
		s.Misusef("the spec of %q has no Apply", name)
	}
	ops := &Operations[Input, Output]{sim: s}
	c := s.newCheck("linearizable", name, func() error { return nil })
	s.checks.afterRun = append(s.checks.afterRun, func() *record.Failure {
		for _, calls := range partitionOperations(ops.calls, spec.Partition) {
			checker := newLinearizer(spec, calls)
			switch verdict := checker.check(); {
			case checker.panicked != nil:
				return checker.panicked
			case verdict == porcupine.Illegal:
				return new(c.newFailure(fmt.Errorf("no order of these operations fits the model:%s", formatOperations(calls))))
			case verdict == porcupine.Unknown:
				s.transcript.Undecided = name
			}
		}
		return nil
	})
	return ops
}

// Do makes one call. The function returns the output, and whether that is known.
// A call whose outcome is unknown, or that a crash interrupts, may take effect at
// any later time, or never. The input and the output are copied, unless they hold a
// pointer.
func (o *Operations[Input, Output]) Do(c *Step, input Input, call func() (output Output, known bool)) (Output, bool) {
	lock := o.sim.lock()
	o.clock++
	i := len(o.calls)
	o.calls = append(o.calls, operation[Input, Output]{input: cloneArgument(input), step: c.index + 1, start: o.clock, end: o.clock})
	lock.End()

	output, known := call()

	defer o.sim.lock().End()
	o.clock++
	if o.calls[i].end = o.clock; known {
		o.calls[i].output, o.calls[i].known = cloneArgument(output), true
	}
	return output, known
}

func partitionOperations[Input, Output any](calls []operation[Input, Output], key func(Input) string) [][]operation[Input, Output] {
	if key == nil {
		return [][]operation[Input, Output]{calls}
	}
	var parts [][]operation[Input, Output]
	index := map[string]int{}
	for _, call := range calls {
		i, ok := index[key(call.input)]
		if !ok {
			i, parts = len(parts), append(parts, nil)
			index[key(call.input)] = i
		}
		parts[i] = append(parts[i], call)
	}
	return parts
}

// formatOperations shows the calls in the order in which they began.
func formatOperations[Input, Output any](calls []operation[Input, Output]) string {
	const maxListed = 30
	var b strings.Builder
	for i, call := range calls[:min(len(calls), maxListed)] {
		output := "unknown"
		if call.known {
			output = history.FormatValue(call.output)
		}
		fmt.Fprintf(&b, "\n  step %d: %s -> %s", call.step, history.FormatValue(call.input), output)
		var overlappingSteps []string
		for _, earlier := range calls[:i] {
			if earlier.getDeadline() > call.start {
				overlappingSteps = append(overlappingSteps, strconv.Itoa(earlier.step))
			}
		}
		if overlappingSteps != nil {
			fmt.Fprintf(&b, "  (overlaps %s)", strings.Join(overlappingSteps, ", "))
		}
	}
	if len(calls) > maxListed {
		fmt.Fprintf(&b, "\n  and %d more", len(calls)-maxListed)
	}
	return b.String()
}
