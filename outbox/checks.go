package outbox

import (
	"fmt"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A Flow says how to see the events on their way from any store to any broker.
// Its functions are called as a check is.
type Flow[E any, ID comparable] struct {
	// Committed returns every event that was committed, each key's in order.
	Committed func() []E
	// Published returns the events in the order in which the broker took them,
	// repeats included.
	Published func() []E
	// ID identifies an event, and names it in a failure.
	ID func(E) ID
	// Key names an event's stream. Nil means that no order is promised.
	Key func(E) string
}

// Verify declares, as checks at rest, that every committed event is published,
// that nothing else is, and that each key's events are first published in order.
func Verify[E any, ID comparable](s *sim.Sim, f Flow[E, ID]) {
	if f.Committed == nil || f.Published == nil || f.ID == nil {
		s.Misusef("outbox: a Flow needs Committed, Published and ID")
	}
	s.AtRest("every committed event is published", func() error { return AllPublished(f.Committed(), f.Published(), f.ID) })
	s.AtRest("nothing uncommitted is published", func() error { return OnlyCommitted(f.Committed(), f.Published(), f.ID) })
	if f.Key != nil {
		s.AtRest("each key's events are published in order", func() error { return InOrder(f.Committed(), f.Published(), f.ID, f.Key) })
	}
}

// AllPublished returns an error if a committed event is not among the published.
// It holds at rest.
func AllPublished[E any, ID comparable](committed, published []E, id func(E) ID) error {
	return within(committed, published, id, "committed and never published")
}

// OnlyCommitted returns an error if a published event is not among the committed.
// It holds at every moment.
func OnlyCommitted[E any, ID comparable](committed, published []E, id func(E) ID) error {
	return within(published, committed, id, "published and not committed")
}

func within[E any, ID comparable](some, all []E, id func(E) ID, complaint string) error {
	known := make(map[ID]bool, len(all))
	for _, e := range all {
		known[id(e)] = true
	}
	var violations []ID
	for _, e := range some {
		if name := id(e); !known[name] {
			violations, known[name] = append(violations, name), true
		}
	}
	switch len(violations) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("event %s was %s", sched.Format(violations[0]), complaint)
	}
	return fmt.Errorf("events %s were %s", list(violations, func(name ID) ID { return name }), complaint)
}

// InOrder returns an error if an event was first published while an earlier
// committed event of its key had not been. Repeats may come in any order, and
// uncommitted events are passed over. It holds at every moment.
func InOrder[E any, ID, K comparable](committed, published []E, id func(E) ID, key func(E) K) error {
	type place struct {
		previous int // the index of the one before it in its key, or -1
		out      bool
	}
	places, index, last := make([]place, len(committed)), make(map[ID]int, len(committed)), map[K]int{}
	for i, e := range committed {
		if _, again := index[id(e)]; !again {
			places[i].previous = last[key(e)] - 1
			index[id(e)], last[key(e)] = i, i+1
		}
	}
	for _, e := range published {
		i, ok := index[id(e)]
		if !ok {
			continue
		}
		if before := places[i].previous; before >= 0 && !places[before].out {
			return fmt.Errorf("event %s was published ahead of %s, which precedes it in the key %s",
				sched.Format(id(e)), sched.Format(id(committed[before])), sched.Format(key(e)))
		}
		places[i].out = true
	}
	return nil
}

// Once returns an error unless the effects that happened are exactly those
// expected, in any order: each as often as it is listed. It holds at rest.
func Once[T comparable](want, happened []T) error {
	type tally struct{ want, happened int }
	tallies := make(map[T]tally, len(want))
	for _, effect := range want {
		tallies[effect] = tally{want: tallies[effect].want + 1}
	}
	for _, effect := range happened {
		t := tallies[effect]
		t.happened++
		tallies[effect] = t
	}
	for _, effects := range [][]T{happened, want} {
		for _, effect := range effects {
			if t := tallies[effect]; t.happened != t.want {
				return fmt.Errorf("%s happened %s, and should have happened %s", sched.Format(effect), times(t.happened), times(t.want))
			}
		}
	}
	return nil
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}
