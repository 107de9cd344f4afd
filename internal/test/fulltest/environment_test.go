package fulltest

import (
	"maps"
	"math"
	"runtime"
	"sync"
	"testing"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A mapUnderTest is a map from int to bool, of either kind.
type mapUnderTest struct {
	add, remove func(key int)
	forEach     func(visit func(key int))
}

func newBuiltinMap() mapUnderTest {
	m := map[int]bool{}
	return mapUnderTest{
		add:    func(key int) { m[key] = true },
		remove: func(key int) { delete(m, key) },
		forEach: func(visit func(int)) {
			for key := range m {
				visit(key)
			}
		},
	}
}

func newSyncMap() mapUnderTest {
	m := new(sync.Map)
	return mapUnderTest{
		add:     func(key int) { m.Store(key, true) },
		remove:  func(key int) { m.Delete(key) },
		forEach: func(visit func(int)) { m.Range(func(key, _ any) bool { visit(key.(int)); return true }) },
	}
}

func TestRangeMayVisitAddedEntries(t *testing.T) {
	for name, newMap := range map[string]func() mapUnderTest{"map": newBuiltinMap, "sync.Map": newSyncMap} {
		for _, size := range []int{3, 20, 2000} {
			for _, removesKey := range []bool{false, true} {
				const addedKey = -1
				var outcomes sync.Map
				scenario := func(s *sim.Sim) {
					m, visitCounts := newMap(), map[int]int{}
					for key := range size {
						m.add(key)
					}
					m.forEach(func(key int) {
						if visitCounts[key]++; len(visitCounts) == 1 {
							if m.add(addedKey); removesKey {
								m.remove(key)
							}
						}
					})
					for key := range size {
						if visitCounts[key] != 1 {
							s.Fatalf("visitCounts[%d]=%d, expected 1", key, visitCounts[key])
						}
					}
					outcomes.Store(visitCounts[addedKey], true)
				}
				simtest.Passes(t, 40, scenario)
				if counts := maps.Collect(outcomes.Range); !maps.Equal(counts, map[any]any{0: true, 1: true}) {
					t.Errorf("%s, size=%d, removesKey=%v: the added key had the visit counts %v, expected 0 and 1", name, size, removesKey, counts)
				}
			}
		}
	}
}

func TestRangeThatKeepsAddingEntriesEnds(t *testing.T) {
	for _, newMap := range []func() mapUnderTest{newBuiltinMap, newSyncMap} {
		simtest.Passes(t, 20, func(*sim.Sim) {
			m, nextKey := newMap(), 0
			addKeys := func(int) {
				for range 10 {
					m.add(nextKey)
					nextKey++
				}
			}
			addKeys(0)
			m.forEach(addKeys)
		})
	}
}

func TestRangeVisitsEachNaNKeyOnce(t *testing.T) {
	simtest.Passes(t, 20, func(s *sim.Sim) {
		m, visitCount := map[float64]bool{}, 0
		for range 20 {
			m[math.NaN()] = true
		}
		for range m {
			visitCount++
		}
		if visitCount != 20 {
			s.Fatalf("visitCount=%d, expected 20", visitCount)
		}
	})
}

func TestVisitOfAddedEntryReplays(t *testing.T) {
	scenario := func(s *sim.Sim) {
		m := map[*int]int{}
		for value := range 20 {
			m[new(value)] = value
		}
		for _, value := range m {
			if value == 207 {
				s.Fatalf("an entry that was added by an added entry was visited")
			}
			m[new(value)] = value + 100
		}
	}
	result := simtest.Finds(t, sched.Assertion, scenario)
	simtest.Finds(t, sched.Assertion, scenario, sim.Replay(result.Failure.History))
}

func TestCPUCountDoesNotChangeDigest(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	digests := map[string]bool{}
	for _, realCount := range []int{1, 3} {
		runtime.GOMAXPROCS(realCount)
		digests[simtest.Passes(t, 20, func(s *sim.Sim) {
			for range runtime.GOMAXPROCS(0) {
				go runAtomicOperation()
			}
			if cpuCount, previous := runtime.NumCPU(), runtime.GOMAXPROCS(7); cpuCount != 4 || previous != 4 || runtime.GOMAXPROCS(0) != 7 {
				s.Fatalf("NumCPU=%d, and GOMAXPROCS went from %d to %d; expected 4, 4 and 7", cpuCount, previous, runtime.GOMAXPROCS(0))
			}
		}).Digest] = true
		if count := runtime.GOMAXPROCS(0); count != realCount {
			t.Errorf("GOMAXPROCS=%d after the search, expected %d", count, realCount)
		}
	}
	if len(digests) != 1 {
		t.Errorf("digests=%v, expected one", digests)
	}
}
