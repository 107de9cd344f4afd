package sim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// newSlowCounter has a server that handles every third request after its client has timed out.
func newSlowCounter(lateIncrement int) func(*sim.Sim) {
	return func(s *sim.Sim) {
		s.UseTime()
		count, requestCount := 0, 0
		increment := func() (replied bool) {
			if requestCount++; requestCount%3 != 0 {
				count++
				return true
			}
			s.Go("server", func() {
				time.Sleep(time.Minute)
				s.Yield() // Under plain control, this orders the write after the checks.
				count += lateIncrement
			})
			return false
		}
		var model sim.Possible[int]
		s.Command("increment", func(c *sim.Step) {
			if replied := increment(); replied {
				require.NoError(c, model.Apply(func(n int) (int, bool) { return n + 1, true }))
			} else {
				model.Maybe(func(n int) int { return n + 1 })
			}
		})
		s.Compare("count", func() error { return model.Observe(count) })
	}
}

func TestWriteMayLandAfterNextObservation(t *testing.T) {
	simtest.Passes(t, 200, newSlowCounter(1))
	simtest.Finds(t, sched.Invariant, newSlowCounter(2))
}

func TestUndecidedLinearizabilityIsNoFailure(t *testing.T) {
	runCount := 0
	result := simtest.Passes(t, 3, func(s *sim.Sim) {
		runCount++
		calls := sums(s)
		s.Command("add", func(c *sim.Step) {
			if runCount != 2 {
				return
			}
			for range 40 {
				calls.Do(c, []int{2}, func() (int, bool) { return 0, false })
			}
			calls.Do(c, []int{0}, func() (int, bool) { return 1, true })
		})
	}, sim.Steps(1))
	require.Contains(t, result.Text, `1 run. The check "sums" reached its bound`)
}
