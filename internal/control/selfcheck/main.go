// Selfcheck exits with status 0 if full control works in this binary. The command rebuild
// runs it once on a platform where Settle's own tests do not run the runtime patch.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/settlesim/settle/internal/rt"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func main() {
	if err := checkPatch(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func checkPatch() error {
	if !rt.Patched() {
		return errors.New("the binary was built without the runtime patch")
	}
	search := func(scenario func(*sim.Sim)) sim.Result { return sim.Search(nil, scenario, sim.Seed(1), sim.Runs(200)) }
	if search(newCounterScenario(false)).Failure == nil {
		return errors.New("a search did not find a lost update")
	}
	first, second := search(newCounterScenario(true)), search(newCounterScenario(true))
	if first.Failure != nil {
		return fmt.Errorf("a correct program failed:\n%s", first.Text)
	}
	if first.Digest != second.Digest {
		return fmt.Errorf("two searches with one seed have the digests %s and %s", first.Digest, second.Digest)
	}
	// Tearing this run down kills a blocked goroutine.
	if result := search(func(*sim.Sim) { go func() { select {} }() }); result.Failure == nil || result.Failure.Kind != sched.Leak {
		return fmt.Errorf("expected a leak, got:\n%s", result.Text)
	}
	runtime.GC() // The collector checks the stacks and timers that the runs left.
	return nil
}

// newCounterScenario returns a scenario in which goroutines increment a counter.
// Unless isAtomic, they unlock between the read and the write.
func newCounterScenario(isAtomic bool) func(*sim.Sim) {
	const goroutineCount = 3
	return func(s *sim.Sim) {
		var mutex sync.Mutex
		var group sync.WaitGroup
		counter := 0
		for range goroutineCount {
			group.Go(func() {
				time.Sleep(time.Second)
				mutex.Lock()
				defer mutex.Unlock()
				value := counter
				if !isAtomic {
					mutex.Unlock()
					mutex.Lock()
				}
				counter = value + 1
			})
		}
		if group.Wait(); counter != goroutineCount {
			s.Errorf("counter=%d, expected %d", counter, goroutineCount)
		}
	}
}
