package hard

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/settlesim/settle/sim"
)

// A program has a bug that only a rare schedule shows, unless it is fixed.
type program struct {
	name string
	run  func(s *sim.Sim, fixed bool)
}

func programs() []program {
	return []program{
		{"loses 40 races", losesRaces},
		{"one reader, 20 writers", readerAmongWriters},
		{"3 switches, 2000 unrelated", switchesAmongNoise},
		{"8 in one window", crowdedWindow},
		{"strict alternation", alternation},
		{"late in a long task", lateWindow},
		{"stall past a timeout", stalledRenewal},
		{"ABA", aba},
	}
}

// guard returns a lock that does nothing unless the program is fixed.
func guard(fixed bool) func() (unlock func()) {
	var mu sync.Mutex
	return func() func() {
		if !fixed {
			return func() {}
		}
		mu.Lock()
		return mu.Unlock
	}
}

// One task must do nothing at all while another takes 40 turns.
func losesRaces(s *sim.Sim, fixed bool) {
	var taken atomic.Int32
	reserved := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		defer close(reserved)
		if taken.Load() == 40 {
			s.Errorf("nothing was left for the slow task")
		}
	})
	wg.Go(func() {
		if fixed {
			<-reserved
		}
		for range 40 {
			taken.Add(1)
		}
	})
	wg.Wait()
}

// The reader must run after some writer's first write, and before any writer's second.
func readerAmongWriters(s *sim.Sim, fixed bool) {
	var a, b atomic.Int32
	lock := guard(fixed)
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			defer lock()()
			a.Store(1)
			b.Store(-1)
		})
	}
	wg.Go(func() {
		defer lock()()
		if x, y := a.Load(), b.Load(); x == 1 && y == 0 {
			s.Errorf("the reader saw half a write")
		}
	})
	wg.Wait()
}

// Two tasks must take turns three times, with 2,000 operations on private state
// around the ones that matter.
func switchesAmongNoise(s *sim.Sim, fixed bool) {
	var stage atomic.Int32
	lock := guard(fixed)
	step := func(from int32) {
		own := new(sync.Mutex)
		for range 250 {
			own.Lock()
			own.Unlock() //nolint:staticcheck // the operations are the point
		}
		stage.CompareAndSwap(from, from+1)
	}
	var wg sync.WaitGroup
	wg.Go(func() { defer lock()(); step(0); step(2) })
	wg.Go(func() { defer lock()(); step(1); step(3) })
	if wg.Wait(); stage.Load() == 4 {
		s.Errorf("the two tasks interleaved")
	}
}

// Eight tasks must all be between a check and its act at once.
func crowdedWindow(s *sim.Sim, fixed bool) {
	var open, opened, work atomic.Int32
	lock := guard(fixed)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			for range 3 * i {
				work.Add(1)
			}
			defer lock()()
			if open.Load() == 0 {
				open.Store(1)
				opened.Add(1)
			}
		})
	}
	if wg.Wait(); opened.Load() == 8 {
		s.Errorf("every task opened a connection of its own")
	}
}

// Two tasks must alternate for eight operations, which no few switches can do.
func alternation(s *sim.Sim, fixed bool) {
	var last, changes atomic.Int32
	lock := guard(fixed)
	var wg sync.WaitGroup
	for id := range int32(2) {
		wg.Go(func() {
			defer lock()()
			changed := 0
			for range 4 {
				if last.Swap(id+1) != id+1 {
					changed++
				}
			}
			if changed == 4 {
				defer changes.Add(1)
			}
		})
	}
	if wg.Wait(); changes.Load() == 2 {
		s.Errorf("the tasks alternated")
	}
}

// A task must run in one gap out of a hundred, all at the same call site.
func lateWindow(s *sim.Sim, fixed bool) {
	var position atomic.Int32
	lock := guard(fixed)
	var wg sync.WaitGroup
	wg.Go(func() {
		defer lock()()
		for range 100 {
			position.Add(1)
		}
	})
	wg.Go(func() {
		defer lock()()
		if position.Load() == 87 {
			s.Errorf("it looked at just the wrong moment")
		}
	})
	wg.Wait()
}

// A runnable task must be held up, at one point of many, until a timer has fired.
func stalledRenewal(s *sim.Sim, fixed bool) {
	var expired atomic.Bool
	var work atomic.Int32
	lock := guard(fixed)
	defer time.AfterFunc(700*time.Millisecond, func() { defer lock()(); expired.Store(true) }).Stop()
	for range 20 {
		work.Add(1)
	}
	defer lock()()
	if !expired.Load() && expired.Load() {
		s.Errorf("the lease ran out between the check and the write")
	}
}

// One task must wait between its load and its swap while two others act in order.
func aba(s *sim.Sim, fixed bool) {
	var head, version, work atomic.Int32
	lock := guard(fixed)
	var wg sync.WaitGroup
	wg.Go(func() {
		defer lock()()
		if version.Load() == 0 && head.Load() == 0 && head.CompareAndSwap(0, 7) && version.Load() == 2 {
			s.Errorf("the head changed and changed back")
		}
	})
	for _, from := range []int32{1, 0} {
		wg.Go(func() {
			for range 10 {
				work.Add(1)
			}
			defer lock()()
			if head.CompareAndSwap(from, 1-from) {
				version.Add(1)
			}
		})
	}
	wg.Wait()
}
