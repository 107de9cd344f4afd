package fulltest

import (
	"context"
	crand "crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"hash/maphash"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"math"
	oldrand "math/rand"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"uuid"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

// A workload passes to observe every value that nondeterminism could change.
type workload func(s *sim.Sim, observe func(...any))

func runEach(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

func useChannels(_ *sim.Sim, observe func(...any)) {
	a, b := make(chan int), make(chan int, 2)
	go func() {
		runEach(4, func(i int) { []chan int{a, b}[i%2] <- i })
		close(a)
	}()
	for range 3 {
		select {
		case n := <-a:
			observe(n, len(b))
		case n := <-b:
			observe(n)
		}
	}
	chosen, n, _ := reflect.Select([]reflect.SelectCase{
		{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(a)}, {Dir: reflect.SelectRecv, Chan: reflect.ValueOf(b)},
	})
	observe(chosen, n.Int())
	for n := range a {
		observe(n)
	}
}

func useLocks(_ *sim.Sim, observe func(...any)) {
	var rw sync.RWMutex
	var once sync.Once
	var word int64 // It is for the function form of atomic operations.
	var value atomic.Value
	turn, arrived := sync.NewCond(new(sync.Mutex)), 0
	pool := sync.Pool{New: func() any { return new(int) }}
	runEach(4, func(i int) {
		once.Do(func() { observe("first", i, atomic.AddInt64(&word, 10)) })
		runLocked([]sync.Locker{&rw, rw.RLocker()}[i%2], func() { observe(i, atomic.AddInt64(&word, 1), value.Swap(i)) })
		uses := pool.Get().(*int)
		*uses++
		observe(*uses)
		pool.Put(uses)
		runLocked(turn.L, func() {
			for arrived++; arrived < 4; {
				turn.Wait()
			}
			turn.Broadcast()
			observe(i)
		})
	})
}

func useTimers(s *sim.Sim, observe func(...any)) {
	ctx, cancel := context.WithTimeout(s.Context(), 3*time.Second)
	defer cancel()
	runEach(12, func(i int) { // The context has more children than a small map holds.
		child, cancel := context.WithCancel(ctx)
		defer cancel()
		time.AfterFunc(time.Second, func() { observe("after", i) })
		a, b := time.NewTicker(time.Second), time.NewTimer(time.Hour)
		b.Reset(time.Second)
		for child.Err() == nil {
			select {
			case <-a.C:
				observe(i, "a")
			case <-b.C:
				observe(i, "b")
			case <-child.Done():
			}
		}
		observe(i, time.Now().UnixNano())
	})
}

// initialized was filled before any run, under the hash seeds of its process.
var initialized = func() map[string]int {
	m := map[string]int{}
	for i := range 30 {
		m[fmt.Sprint("key", i)] = i
	}
	return m
}()

func useMaps(_ *sim.Sim, observe func(...any)) {
	type mixed struct {
		name string
		p    *int
	}
	ints, pointers, anys, shared := map[int]int{}, map[*int]int{}, map[any]int{}, new(sync.Map)
	for i := range 20 {
		ints[i], pointers[new(i)], anys[mixed{"k", new(i)}], anys[float64(i)] = i, i, i, -i
		shared.Store(new(i), i)
		if i == 4 || i == 19 {
			observe(slices.Collect(maps.Values(ints)), slices.Collect(maps.Values(maps.Clone(pointers))), slices.Collect(maps.Values(anys)))
		}
	}
	observe(slices.Collect(maps.Values(initialized)), reflect.ValueOf(ints).MapKeys()[0].Int())
	shared.Range(func(_, value any) bool { observe(value); return true })
}

func useRandomness(_ *sim.Sim, observe func(...any)) {
	runEach(3, func(int) {
		odd := make([]byte, 3)
		_, _ = oldrand.Read(odd) //nolint:staticcheck // Old code does.
		observe(rand.Uint64(), oldrand.Int63(), odd, crand.Text(), uuid.New(), uuid.NewV7(), maphash.String(maphash.MakeSeed(), "x"))
	})
}

var compiled = sync.OnceValue(func() *regexp.Regexp {
	var steps atomic.Int32
	steps.Add(rand.Int32())
	return regexp.MustCompile(`\d+`)
})

// useCaches goes through caches that only the first run in a process fills.
func useCaches(_ *sim.Sim, observe func(...any)) {
	type record struct{ Tags map[string]int }
	logger := slog.New(slog.NewJSONHandler(io.Discard, nil))
	runEach(3, func(i int) {
		data, _ := json.Marshal(record{map[string]int{"a": i, "b": 2}})
		logger.Info("made", "data", data, "at", time.Now().Local())
		observe(compiled().Find(data), rand.Uint64(), slices.Collect(maps.Values(initialized)))
	})
}

func useCrashes(s *sim.Sim, observe func(...any)) {
	var mu sync.Mutex
	s.Process("node", func(p *sim.Process) {
		ctx := p.Context()
		go runEach(3, func(i int) {
			for n := 0; n < 3 && ctx.Err() == nil; n++ {
				runLocked(&mu, func() { observe(i, rand.Uint32()); time.Sleep(time.Second) })
			}
		})
	}, sim.MayCrash())
	s.Command("poke", func(*sim.Step) { runLocked(&mu, func() { observe("poke") }) })
}

// computeDigests returns a line for each workload, of what 1,000 runs chose and saw.
func computeDigests(t *testing.T, reversed bool) string {
	workloads := []workload{useChannels, useLocks, useTimers, useMaps, useRandomness, useCaches, useCrashes}
	lines := make([]string, len(workloads))
	order := slices.All(workloads)
	if reversed {
		order = slices.Backward(workloads)
	}
	for i, w := range order {
		var mu sync.Mutex
		seen, outcomes := fnv.New64a(), map[uint64]bool{}
		r := simtest.Passes(t, 1000, func(s *sim.Sim) {
			run := fnv.New64a()
			s.Cleanup(func() { runLocked(&mu, func() { outcomes[run.Sum64()] = true }) })
			w(s, func(values ...any) {
				runLocked(&mu, func() { _, _ = fmt.Fprintln(io.MultiWriter(seen, run), values...) })
			})
		}, sim.Steps(6))
		if len(outcomes) < 20 {
			t.Errorf("workload %d had only %d outcomes", i, len(outcomes))
		}
		lines[i] = fmt.Sprintf("digest %d: %s %x", i, r.Digest, seen.Sum64())
	}
	return strings.Join(lines, "\n")
}

// TestSameDigestEverywhere also compares builds, if they name one file in FULLTEST_DIGESTS.
func TestSameDigestEverywhere(t *testing.T) {
	child := func() { fmt.Println(computeDigests(t, os.Getenv("REVERSED") != "")) }
	expected := ""
	for _, env := range [][]string{{"GOMAXPROCS=1"}, {"GOMAXPROCS=2", "REVERSED=1"}, {"GOMAXPROCS=8"}, {"GOGC=1"}} {
		actual := strings.Join(regexp.MustCompile(`(?m)^digest .*`).FindAllString(requirePassInChild(t, child, env...), -1), "\n")
		if expected == "" {
			expected = actual
		}
		if actual != expected || actual == "" {
			t.Errorf("with %v:\n%s\nwant:\n%s", env, actual, expected)
		}
		if raceEnabled || testing.Short() || testing.CoverMode() != "" {
			break // These builds only need to be compared with another.
		}
	}
	if path := os.Getenv("FULLTEST_DIGESTS"); path != "" {
		other, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			other, err = []byte(expected), os.WriteFile(path, []byte(expected), 0o666)
		}
		if err != nil || string(other) != expected {
			t.Errorf("this build:\n%s\nanother (%v):\n%s", expected, err, other)
		}
	}
}

func TestRangeFollowsSpecification(t *testing.T) {
	simtest.Passes(t, 300, func(s *sim.Sim) {
		n := 1 + rand.IntN(40)
		m, visits := map[float64]int{math.NaN(): n}, make([]int, n+1)
		for i := range n {
			m[float64(i)] = i
		}
		gone := map[int]bool{}
		for key, i := range m {
			if i < 0 {
				continue
			}
			if visits[i]++; gone[i] || i < n && key != float64(i) {
				s.Fatalf("visited %v: %d", key, i)
			}
			if victim := rand.IntN(n); visits[victim] == 0 && rand.IntN(3) == 0 {
				delete(m, float64(victim))
				gone[victim] = true
			}
			m[float64(-1-i)] = -1 // The map grows during the range.
		}
		for i, count := range visits {
			if !gone[i] && count != 1 {
				s.Fatalf("visited %d of %d %d times", i, n, count)
			}
		}
	})
}

func TestRandomnessIsUnseededOutsideSimulation(t *testing.T) {
	child := func() {
		fmt.Println("order", slices.Collect(maps.Values(initialized)))
		fmt.Println("math", rand.Uint64())
		fmt.Println("crypto", crand.Text())
	}
	first, second := requirePassInChild(t, child), requirePassInChild(t, child)
	for _, name := range []string{"order", "math", "crypto"} {
		if line := regexp.MustCompile(name + " .*").FindString(first); strings.Contains(second, line) {
			t.Errorf("two processes printed %q", line)
		}
	}
}
