package bookingtest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/settlesim/settle/sim"
)

// A State is all that the model knows of one booking. The zero State is missing.
type State struct {
	status, key string
	heldUntil   time.Time // in UTC, and only while it is pending
}

// A Rule returns the state after a request, and whether the request is accepted.
type Rule func(State) (after State, accepted bool)

// Create is the rule for a booking made now.
func Create() Rule {
	heldUntil := time.Now().Add(2 * time.Minute).UTC()
	return func(b State) (State, bool) { return State{"pending", "", heldUntil}, b.status == "" }
}

// Confirm is the rule for a confirmation with this idempotency key.
func Confirm(key string) Rule {
	return func(b State) (State, bool) {
		return State{status: "confirmed", key: key}, b.status == "pending" || b.status == "confirmed" && b.key == key
	}
}

// Cancel is the rule for a cancellation.
func Cancel(b State) (State, bool) {
	return State{status: "cancelled", key: b.key}, b.status == "pending" || b.status == "confirmed"
}

func expire(b State) (State, bool) {
	return State{status: "cancelled"}, b.status == "pending" && !time.Now().Before(b.heldUntil)
}

// next leaves the state as it is if the request is rejected.
func (rule Rule) next(b State) State {
	if after, accepted := rule(b); accepted {
		return after
	}
	return b
}

// A Model holds the states that each booking may be in. There are several after a
// request whose outcome nobody saw, or once a hold has lapsed.
type Model struct {
	bookings map[string]*sim.Possible[State]
	err      error
}

// NewModel returns a model in which every booking is missing.
func NewModel() *Model { return &Model{bookings: map[string]*sim.Possible[State]{}} }

func (m *Model) of(id string) *sim.Possible[State] {
	b := m.bookings[id]
	if b == nil {
		b = new(sim.Possible[State])
		m.bookings[id] = b
	}
	b.MaybeNow(Rule(expire).next) // the expirer works in the background
	return b
}

// Replied records that a request was accepted, if rejection is nil, or rejected.
func (m *Model) Replied(id string, rule Rule, rejection error) {
	err := m.of(id).Apply(func(b State) (State, bool) {
		_, accepted := rule(b)
		return rule.next(b), accepted == (rejection == nil)
	})
	if err != nil && m.err == nil {
		m.err = fmt.Errorf("%s: a request was %w, but %w", id, cmp.Or(rejection, errors.New("accepted")), err)
	}
}

// Unknown records a request that may or may not have taken effect. The service runs in
// the caller's task, so it cannot take effect later.
func (m *Model) Unknown(id string, rule Rule) { m.of(id).MaybeNow(rule.next) }

// Observe records what the system shows, which settles what was unknown.
func (m *Model) Observe(id, status, key string, heldUntil time.Time) {
	seen := State{status: status, key: key}
	if status == "pending" {
		seen.heldUntil = heldUntil.UTC()
	}
	if err := m.of(id).Observe(seen); err != nil && m.err == nil {
		m.err = fmt.Errorf("%s: %w", id, err)
	}
}

// Err returns the first reply or observation that the rules do not allow.
func (m *Model) Err() error { return m.err }

// Lapsed reports whether the booking may still be pending, though its hold is over.
func (m *Model) Lapsed(id string) bool {
	return slices.ContainsFunc(m.of(id).States(), func(b State) bool { _, due := expire(b); return due })
}

// WasConfirmed reports whether the booking has ever been confirmed.
func (m *Model) WasConfirmed(id string) bool { return m.of(id).States()[0].key != "" }

func (b State) String() string {
	switch {
	case b.status == "":
		return "missing"
	case b.status == "pending":
		return "pending until " + b.heldUntil.Format(time.TimeOnly)
	case b.key == "":
		return b.status
	}
	return b.status + " with key " + b.key
}
