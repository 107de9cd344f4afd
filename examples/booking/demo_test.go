package booking_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/examples/booking/bookingtest"
	"github.com/settlesim/settle/sim"
)

// TestDemo shows a bug being found, shrunk and replayed. Run it with -v.
func TestDemo(t *testing.T) {
	faulty, fixed := bookingtest.InMemory(bookingtest.CursorSkipsLateCommit), bookingtest.InMemory(bookingtest.Correct)
	show := func(title, text string) { _, _ = fmt.Fprintf(t.Output(), "\n== %s\n\n%s\n", title, text) }

	found := sim.Search(t, faulty, sim.Seed(1), sim.Runs(5000))
	require.NotNil(t, found.Failure, found.Text)
	show("1. Search a service whose relay asks for the rows after the last one it published", found.Text)
	show("2. The history, which sim.Check would save under testdata/sim", string(found.Failure.History))

	replayed := sim.Search(t, faulty, sim.Replay(found.Failure.History))
	require.NotNil(t, replayed.Failure, replayed.Text)
	require.Equal(t, found.Failure.Message, replayed.Failure.Message)
	show("3. Replay it: the same failure", replayed.Text)

	passed := sim.Search(t, fixed, sim.Replay(found.Failure.History))
	require.Nil(t, passed.Failure, passed.Text)
	show("4. Replay it on the fix, a relay that asks for the unsent rows", passed.Text)
}
