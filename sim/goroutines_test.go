package sim_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// These tests are about goroutines that the program starts by itself.

func TestALateGoroutineMeetsFaultsWithNoCheckDeclared(t *testing.T) {
	scenario := func(retries bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db := newCells(s)
			db.lossy = true
			go func() {
				time.Sleep(time.Millisecond)
				for !db.set("n", 1) && retries {
					continue
				}
				require.Equal(s, 1, db.get("n"))
			}()
		}
	}
	simtest.Finds(t, sched.Assertion, scenario(false))
	simtest.Passes(t, 100, scenario(true))
}

// An errgroup would take a goroutine that ran its deferred functions for one that succeeded.
func TestACrashIsNoSuccessToWhoeverWaits(t *testing.T) {
	scenario := func(waits bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			db, acknowledged := newCells(s), 0
			var handle cells
			s.Process("api", func(p *sim.Process) { handle = db.For(p) }, sim.MayCrash())
			s.Command("add", func(*sim.Step) {
				var g errgroup.Group
				handle := handle
				g.Go(func() error { handle.add("n", 1, true); return nil })
				if !waits || g.Wait() == nil {
					acknowledged++
				}
			}, sim.In("api"))
			s.AtRest("nothing acknowledged is lost", func() error { return sim.Diff(true, db.get("n") >= acknowledged) })
			s.Cleanup(func() { require.GreaterOrEqual(s, db.get("n"), acknowledged) })
		}
	}
	simtest.Finds(t, sched.Invariant, scenario(false))
	simtest.Passes(t, 300, scenario(true))
}

func TestACrashedGoroutineLetsGoOfAMutex(t *testing.T) {
	simtest.FullOnly(t)
	r := simtest.Passes(t, 200, func(s *sim.Sim) {
		var mu sync.Mutex
		db := newCells(s)
		var handle cells
		s.Process("api", func(p *sim.Process) { handle = db.For(p) }, sim.MayCrash())
		s.Command("add", func(*sim.Step) {
			var g errgroup.Group
			handle := handle
			g.Go(func() error { mu.Lock(); defer mu.Unlock(); handle.add("n", 1, true); return nil })
			_ = g.Wait()
		}, sim.In("api"))
	})
	require.NotContains(t, r.Text, "discarded")
}
