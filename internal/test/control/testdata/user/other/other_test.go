package other

import (
	"sync"
	"testing"

	"github.com/settlesim/settle/sim"
)

func TestProbe(t *testing.T) {
	// The levels of control differ in how often they call a scenario.
	negateOnce := sync.OnceValue(func() int { return negate(1) })
	sim.Check(t, func(*sim.Sim) { negateOnce() }, sim.Runs(1))
}
