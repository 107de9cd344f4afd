package booking_test

import (
	"testing"

	"github.com/settlesim/settle/examples/booking/bookingtest"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

// The processes, commands and checks are in bookingtest/scenario.go.
func TestBooking(t *testing.T) { sim.Check(t, bookingtest.InMemory(bookingtest.Correct)) }

func TestSoak(t *testing.T) {
	t.Log(simtest.Passes(t, simtest.Soak(1000, 100_000), bookingtest.InMemory(bookingtest.Correct)).Text)
}
