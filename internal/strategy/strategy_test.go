package strategy

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/record"
)

type candidateList []*record.Candidate

func (l candidateList) Len() int                       { return len(l) }
func (l candidateList) At(index int) *record.Candidate { return l[index] }

// interleave runs one task for each program, whose letters are its operations. An operation
// accesses the fake, and has the call site, that its letter names. It returns the operations in
// the order in which they were made.
func interleave(s record.Strategy, programs ...string) string {
	var runnable []*record.Candidate
	setOperation := func(task *record.Candidate) {
		letter := programs[task.Serial-1][:1]
		task.Op, task.Site = record.Op{On: strings.ToLower(letter)}, uint64(letter[0])
	}
	programs = slices.Clone(programs)
	for i := range programs {
		runnable = append(runnable, &record.Candidate{Serial: i + 1})
		setOperation(runnable[i])
		s.Add(runnable[i])
	}
	var order strings.Builder
	var current *record.Candidate
	for len(runnable) > 0 {
		d := record.Decision{Current: current, Default: cmp.Or(current, runnable[0])}
		d.Alternatives = candidateList(slices.DeleteFunc(slices.Clone(runnable), func(c *record.Candidate) bool { return c == d.Default }))
		if current = d.Default; len(runnable) > 1 {
			current = s.Pick(d)
		}
		program := &programs[current.Serial-1]
		order.WriteByte((*program)[0])
		if *program = (*program)[1:]; *program != "" {
			setOperation(current)
			continue
		}
		s.Remove(current)
		runnable, current = slices.DeleteFunc(runnable, func(c *record.Candidate) bool { return c == current }), nil
	}
	return order.String()
}

// countOrders returns how often each order occurs among the first 2000 seeds.
func countOrders(newStrategy func(seed uint64) record.Strategy, programs ...string) map[string]int {
	counts := map[string]int{}
	for seed := range uint64(2000) {
		counts[interleave(newStrategy(seed), programs...)]++
	}
	return counts
}

func TestPriorityQueueKeepsTheHighestFirst(t *testing.T) {
	rng, q := rand.New(rand.NewPCG(1, 2)), newPriorityQueue(3)
	var tasks []*record.Candidate
	for range 20_000 {
		switch i := rng.IntN(len(tasks) + 1); {
		case i == len(tasks) || len(tasks) < 40 && rng.IntN(2) == 0:
			tasks = append(tasks, &record.Candidate{})
			q.Add(tasks[len(tasks)-1])
		case rng.IntN(2) == 0:
			q.setPriority(tasks[i], q.drawPriority())
		default:
			q.Remove(tasks[i])
			tasks = slices.Delete(tasks, i, i+1)
		}
		require.Len(t, q.heap, len(tasks))
		if len(tasks) > 0 {
			expected := slices.MaxFunc(tasks, func(a, b *record.Candidate) int { return cmp.Compare(a.Priority, b.Priority) })
			require.Same(t, expected, q.pickHighest(record.Decision{}))
		}
	}
}

func TestPCTPreemptsOnceForEachChangePoint(t *testing.T) {
	for depth, expected := range map[int]int{1: 2, 2: 6} {
		orders := countOrders(func(seed uint64) record.Strategy { return newPCT(seed, depth, 3) }, "aaa", "bbb")
		require.Len(t, orders, expected, "depth %d gives %v", depth, orders)
	}
}

func TestRandomWalkReachesEveryOrder(t *testing.T) {
	uniform := countOrders(func(seed uint64) record.Strategy { return newRandomWalk(seed, 0) }, "aaa", "bbb")
	require.Len(t, uniform, 20)
	sticky := countOrders(func(seed uint64) record.Strategy { return newRandomWalk(seed, 0.95) }, "aaa", "bbb")
	require.Greater(t, sticky["aaabbb"], 3*uniform["aaabbb"])
}

func TestPOSDelaysAnOperationBehindUnrelatedOnes(t *testing.T) {
	newStrategy := func(seed uint64) record.Strategy { return newPOS(seed) }
	// The probability is 1/11 if x keeps its priority, and 1/1024 if it draws again after each conflict.
	require.InDelta(t, 2000/11, countOrders(newStrategy, "x", "aaaaaaaaaa")["aaaaaaaaaax"], 50)
	require.Less(t, countOrders(newStrategy, "x", "XXXXXXXXXX")["XXXXXXXXXXx"], 10)
}

func TestCallSiteDelayAccumulatesTasksAtOneSite(t *testing.T) {
	orders := countOrders(func(seed uint64) record.Strategy { return newCallSiteDelay(seed, 1) }, "rw", "rw", "rw", "rw")
	require.Equal(t, map[string]int{"rrrrwwww": 2000}, orders)
}

func TestStarvedTaskIsSelected(t *testing.T) {
	for _, s := range []record.Strategy{newPCT(1, 1, 1), newPOS(1), newCallSiteDelay(1, 4)} {
		tasks := []*record.Candidate{{Serial: 1}, {Serial: 2}, {Serial: 3}}
		for _, task := range tasks {
			s.Add(task)
		}
		for _, task := range tasks {
			require.Same(t, task, s.Pick(record.Decision{Default: task, Starved: true}), "%T", s)
		}
	}
}

func TestSiteProfileFindsSharedSites(t *testing.T) {
	var profile siteProfile
	objects := new([3]int)
	observe := func(o *siteObserver, serial int, site uint64, operation string, object *int) {
		o.ObservePoint(&record.Candidate{Serial: serial, Site: site, Op: record.Op{Name: operation}, Object: unsafe.Pointer(object)})
	}
	first := profile.newObserver()
	observe(first, 1, 10, "lock", &objects[0])
	observe(first, 2, 11, "lock", &objects[0])
	observe(first, 1, 12, "lock", &objects[1])
	observe(first, 1, 13, "send", &objects[2])
	observe(profile.newObserver(), 2, 12, "lock", &objects[1]) // A task of another run is no conflict.
	require.Equal(t, conflictSummary{siteCount: 2, pointFraction: 0.5}, profile.summarizeConflicts())

	observe(first, 2, 14, "select", nil)
	for site, expected := range map[uint64]bool{10: false, 11: false, 12: true, 13: false, 14: false, 99: false} {
		require.Equal(t, expected, profile.isPrivate(site), "site %d", site)
	}
}

func TestConflictFilterDoesNotSwitchAtPrivateSites(t *testing.T) {
	profile := &siteProfile{sites: map[uint64]*siteUsage{'p': {}, 'q': {}}}
	orders := countOrders(func(seed uint64) record.Strategy {
		return &conflictFilter{Strategy: newRandomWalk(seed, 0), profile: profile}
	}, "apa", "bqb")
	require.Len(t, orders, 6, "%v", orders)
}
