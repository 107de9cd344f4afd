package sim_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A write is retried until it is acknowledged, and so is doubled unless it is idempotent.
func TestLateWorkInATestWithoutStepsMeetsFaults(t *testing.T) {
	for name, start := range map[string]func(s *sim.Sim, work func()){
		"on a timer":               func(_ *sim.Sim, work func()) { time.AfterFunc(time.Second, work) },
		"on an ordinary goroutine": func(_ *sim.Sim, work func()) { go func() { time.Sleep(15 * time.Second); work() }() },
		"beside a progress check": func(s *sim.Sim, work func()) {
			var done atomic.Bool
			s.Go("writer", func() { time.Sleep(time.Second); work(); done.Store(true) })
			s.Eventually("done", time.Minute, func() error { return sim.Diff(true, done.Load()) })
		},
	} {
		scenario := func(write func(cells) bool) func(*sim.Sim) {
			return func(s *sim.Sim) {
				db := newCells(s)
				db.lossy = true
				start(s, func() {
					for !write(db) {
						continue
					}
				})
				s.AtRest("once", func() error { return sim.Diff(1, db.get("n")) })
			}
		}
		t.Run(name, func(t *testing.T) {
			r := simtest.Finds(t, sched.Invariant, scenario(func(db cells) bool { return db.add("n", 1, true) }))
			require.Equal(t, 1, r.Failure.Faults, r.Text)
			simtest.Passes(t, 300, scenario(func(db cells) bool { return db.set("n", 1) }))
		})
	}
}

// Each attempt takes a second, and there is no bound on how many fail.
func TestASpanWithoutStepsStartsAtTheLastFault(t *testing.T) {
	scenario := func(within time.Duration) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db := newCells(s)
			db.lossy = true
			s.Go("writer", func() {
				for time.Sleep(time.Second); !db.set("n", 1); {
					time.Sleep(time.Second)
				}
			})
			s.Eventually("written", within, func() error { return sim.Diff(1, db.get("n")) })
		}
	}
	require.Contains(t, simtest.Finds(t, sched.Invariant, scenario(time.Second-1)).Text, "not within")
	simtest.Passes(t, 300, scenario(time.Second))
}

func TestAnOverdueCheckGivesWorkersMorePasses(t *testing.T) {
	scenario := func(left int) func(*sim.Sim) {
		return func(s *sim.Sim) {
			todo := 500
			s.Worker("one item a pass", func(context.Context) error { todo = max(left, todo-1); return nil })
			s.Eventually("empty", time.Hour, func() error { return sim.Diff(0, todo) })
		}
	}
	simtest.Finds(t, sched.Invariant, scenario(1), sim.Steps(2))
	simtest.Passes(t, 3, scenario(0))
}

// Under shortened limits the check at rest gives up first, which is another failure.
func TestALongSpanBesideACheckAtRestStillShrinks(t *testing.T) {
	r := simtest.Finds(t, sched.Invariant, func(s *sim.Sim) {
		added := 0
		few := func() error { return sim.Diff(true, added < 3) }
		s.Command("add", func(*sim.Step) { added++ })
		s.Command("idle", func(*sim.Step) {}, sim.Weight(5))
		s.Eventually("few", 10*time.Minute, few)
		s.AtRest("few", few)
	})
	require.Equal(t, []string{"add", "add", "add"}, r.Failure.Steps)
	require.Greater(t, r.Failure.FoundSteps, 3)
}

// The work takes a second once an injected delay of up to a minute is over.
func TestASpanStartsAfterAnInjectedDelay(t *testing.T) {
	for name, start := range map[string]func(s *sim.Sim, work func()){
		"with steps":    func(s *sim.Sim, work func()) { s.Command("work", func(*sim.Step) { work() }) },
		"without steps": func(s *sim.Sim, work func()) { s.Go("work", work) },
	} {
		scenario := func(within time.Duration) func(*sim.Sim) {
			return func(s *sim.Sim) {
				busy := false
				start(s, func() {
					busy = true
					call := s.Root().Sched().Call(sched.Op{On: "net", Name: "send"})
					lag := call.Delay(sched.Delay{Name: "slow", Odds: 0.5, Most: time.Minute})
					call.End()
					time.Sleep(lag + time.Second)
					s.Yield()
					busy = false
				})
				s.Eventually("done", within, func() error { return sim.Diff(false, busy) })
			}
		}
		t.Run(name, func(t *testing.T) {
			simtest.Finds(t, sched.Invariant, scenario(time.Second-1))
			simtest.Passes(t, 100, scenario(time.Second), sim.Stall(0))
		})
	}
}

func TestWorkersDoNotUseUpTheDrainDuringADelay(t *testing.T) {
	simtest.Passes(t, 1, func(s *sim.Sim) {
		s.Worker("idle", func(context.Context) error { return nil })
		s.Inject("net", "slow")
		call := s.Root().Sched().Call(sched.Op{On: "net", Name: "send"})
		due := time.Now().Add(call.Delay(sched.Delay{Name: "slow", Most: time.Minute}))
		call.End()
		s.Eventually("it has arrived", 100*time.Millisecond, func() error { return sim.Diff(false, time.Now().Before(due)) })
		s.Drain()
	})
}

// A client tries once a second to get through an outage, which only the drain ends.
func TestAnOutageLastsUntilTheDrainAndNoSpanRunsInIt(t *testing.T) {
	scenario := func(tries int) func(*sim.Sim) {
		return func(s *sim.Sim) {
			cut, sent := true, false
			s.Outage(func() { cut = false })
			s.Cleanup(func() {}) // so the play does not wait for the client to end
			s.Go("client", func() {
				for try := 0; try < tries && !sent; try++ {
					time.Sleep(time.Second)
					s.Yield()
					sent = !cut
				}
			})
			s.Eventually("sent", 2*time.Second, func() error { return sim.Diff(true, sent) })
		}
	}
	simtest.Finds(t, sched.Invariant, scenario(5))
	simtest.Passes(t, 50, scenario(100))
}
