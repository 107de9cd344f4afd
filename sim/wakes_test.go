package sim_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A gap opens at one wake and closes at the next, with no step between them.
func TestEveryWakeIsWatched(t *testing.T) {
	for name, start := range map[string]func(s *sim.Sim, work func()){
		"in an advance": func(s *sim.Sim, work func()) { s.Go("mover", work); s.Advance(time.Minute) },
		"in a drain that waits for a command": func(s *sim.Sim, work func()) {
			s.Command("move", func(*sim.Step) { work() })
		},
	} {
		scenario := func(opens bool, watch func(s *sim.Sim, gap *bool)) func(*sim.Sim) {
			return func(s *sim.Sim) {
				gap := false
				watch(s, &gap)
				start(s, func() {
					for _, open := range []bool{opens, false} {
						time.Sleep(time.Second)
						s.Yield()
						gap = open
					}
				})
			}
		}
		never := func(s *sim.Sim, gap *bool) { s.Invariant("no gap", func() error { return sim.Diff(false, *gap) }) }
		sometimes := func(s *sim.Sim, gap *bool) { s.Sometimes("a gap", func() bool { return *gap }) }
		t.Run(name, func(t *testing.T) {
			simtest.Finds(t, sched.Invariant, scenario(true, never))
			simtest.Passes(t, 30, scenario(false, never))
			simtest.Passes(t, 30, scenario(true, sometimes))
			simtest.Finds(t, "vacuous", scenario(false, sometimes), sim.Runs(30))
		})
	}
}

// This test and those below need full control: at the plain level, fake time cannot
// pass during a wait for a mutex.
func TestACheckWaitsForASleepersLock(t *testing.T) {
	simtest.FullOnly(t)
	for name, declare := range map[string]func(s *sim.Sim, flushed func() error){
		"eventually": func(s *sim.Sim, flushed func() error) { s.Eventually("flushed", time.Minute, flushed) },
		"at rest":    func(s *sim.Sim, flushed func() error) { s.AtRest("flushed", flushed) },
		"precondition": func(s *sim.Sim, flushed func() error) {
			s.Command("idle", func(*sim.Step) {}, sim.When(func() bool { return flushed() == nil }))
			s.AtRest("flushed", flushed)
		},
	} {
		scenario := func(left int) func(*sim.Sim) {
			return func(s *sim.Sim) {
				var mu sync.Mutex
				pending := 5
				s.Loop("flusher", func(ctx context.Context) error {
					for ticks := time.Tick(10 * time.Second); ; {
						select {
						case <-ctx.Done():
							return nil
						case <-ticks:
							mu.Lock()
							time.Sleep(time.Second)
							pending = left
							mu.Unlock()
						}
					}
				})
				declare(s, func() error { mu.Lock(); defer mu.Unlock(); return sim.Diff(0, pending) })
			}
		}
		t.Run(name, func(t *testing.T) {
			simtest.Finds(t, sched.Invariant, scenario(1))
			require.NotContains(t, simtest.Passes(t, 100, scenario(0)).Text, "discarded")
		})
	}
}

func TestALockThatIsNeverFreeHidesNothing(t *testing.T) {
	simtest.FullOnly(t)
	for kind, declare := range map[sched.Kind]func(s *sim.Sim, done func() error){
		sched.Invariant: func(s *sim.Sim, done func() error) { s.Eventually("done", time.Minute, done) },
		sched.Limit:     func(s *sim.Sim, done func() error) { s.AtRest("done", done) },
	} {
		scenario := func(backoff time.Duration) func(*sim.Sim) {
			return func(s *sim.Sim) {
				var mu sync.Mutex
				db, ctx := newCells(s), s.Context()
				db.lossy = true
				s.Go("writer", func() {
					mu.Lock()
					defer mu.Unlock()
					for !db.set("n", 1) && ctx.Err() == nil {
						time.Sleep(backoff)
					}
				})
				declare(s, func() error { mu.Lock(); defer mu.Unlock(); return sim.Diff(1, db.get("n")) })
			}
		}
		require.Contains(t, simtest.Finds(t, kind, scenario(200*time.Hour)).Text, "a lock")
		simtest.Passes(t, 100, scenario(30*time.Second))
	}
}

// At every moment one of the two holds its own lock, at the same place.
func TestAnotherReplicasLockIsNoObstacle(t *testing.T) {
	simtest.FullOnly(t)
	simtest.Passes(t, 30, func(s *sim.Sim) {
		var locks [2]sync.Mutex
		for i := range locks {
			s.Loop("replica", func(ctx context.Context) error {
				for time.Sleep(time.Duration(i) * time.Second); ctx.Err() == nil; time.Sleep(time.Second) {
					locks[i].Lock()
					time.Sleep(time.Second)
					locks[i].Unlock()
				}
				return nil
			})
		}
		s.AtRest("the first is readable", func() error { locks[0].Lock(); defer locks[0].Unlock(); return nil })
	})
}
