package levels

import (
	"os"
	"sync/atomic"
	"testing"

	"github.com/settlesim/settle/sim"
)

// lostUpdate has a bug that only full control can see, unless it yields.
func lostUpdate(yields bool) func(*sim.Sim) {
	return func(s *sim.Sim) {
		var n atomic.Int32
		for range 2 {
			s.Go("counter", func() {
				read := n.Load()
				if yields {
					s.Yield()
				}
				n.Store(read + 1)
			})
		}
		if s.Settle(); n.Load() != 2 && os.Getenv("IGNORE_LOST_UPDATE") == "" {
			s.Fatalf("lost an update")
		}
	}
}

func TestHidden(t *testing.T) { sim.Check(t, lostUpdate(false)) }

func TestYields(t *testing.T) { sim.Check(t, lostUpdate(true)) }
