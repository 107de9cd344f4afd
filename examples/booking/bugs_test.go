package booking_test

import (
	"testing"

	"github.com/settlesim/settle/examples/booking/bookingtest"
	"github.com/settlesim/settle/examples/internal/planted"
)

// Each bug is found by a default search on every seed, and shrunk to its minimum.
func TestBugs(t *testing.T) {
	const (
		state     = `compare: "replies and bookings match the model": `
		published = `at rest: "every committed event is published": `
		mails     = `at rest: "one mail for each confirmation": `
	)
	for _, bug := range []struct {
		name    string
		code    func() bookingtest.Code
		minimum string
	}{
		{"retry publishes twice", bookingtest.RetryPublishesTwice, mails + "create, confirm, confirm; faults 0, switches 0"},
		{"confirms cancelled", bookingtest.ConfirmsCancelled, state + "create, (cancel|advance time), confirm; faults 0, switches 0"},
		{"rejection changes state", bookingtest.RejectionChangesState, state + "create, confirm, confirm; faults 0, switches 0"},
		{"marks before publishing", bookingtest.MarksBeforePublishing, published + "create, run worker relay, crash relay; faults 0, switches 1"},
		{"cursor skips late commit", bookingtest.CursorSkipsLateCommit, published + "create, create, run worker relay; faults 0, switches 1"},
		{"mails twice", bookingtest.MailsTwice, mails + "create, confirm, run worker relay; faults 1, switches 0"},
		{"stale expiry", bookingtest.StaleExpiry, state + "create, advance time, confirm; faults 0, switches 1"},
	} {
		t.Run(bug.name, func(t *testing.T) {
			planted.Check(t, bookingtest.InMemory(bug.code), bookingtest.InMemory(bookingtest.Correct), bug.minimum)
		})
	}
}
