package executor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/strategy"
)

// Statistics count what happened in a number of runs.
type Statistics struct {
	RunCount int
	// InconclusiveCount counts the runs that were discarded or undecided.
	InconclusiveCount int
	// UndecidedCheck is the first check that left a run undecided.
	UndecidedCheck      string
	TruncatedDrainCount int
	Counts              map[Counter]int
	// External lists up to MaxExternalCount network operations that were not simulated.
	External []string
}

func (s *Statistics) addExternal(operations []string) {
	for _, operation := range operations {
		if len(s.External) < MaxExternalCount && !slices.Contains(s.External, operation) {
			s.External = append(s.External, operation)
		}
	}
}

func (s *Statistics) addCount(counter Counter, value int) {
	if s.Counts == nil {
		s.Counts = map[Counter]int{}
	}
	s.Counts[counter] += value
}

// Merge adds other to s.
func (s *Statistics) Merge(other Statistics) {
	s.RunCount += other.RunCount
	s.InconclusiveCount += other.InconclusiveCount
	s.UndecidedCheck = cmp.Or(s.UndecidedCheck, other.UndecidedCheck)
	s.TruncatedDrainCount += other.TruncatedDrainCount
	s.addExternal(other.External)
	for counter, value := range other.Counts {
		s.addCount(counter, value)
	}
}

// ListCounters returns the counters of a class, sorted by name.
func (s *Statistics) ListCounters(class CounterClass) []Counter {
	counters := slices.DeleteFunc(slices.Collect(maps.Keys(s.Counts)), func(c Counter) bool { return c.Class != class })
	slices.SortFunc(counters, func(a, b Counter) int { return cmp.Compare(a.String(), b.String()) })
	return counters
}

// A BatchSpec describes the runs of a random search from First to Last that belong to Shard.
type BatchSpec struct {
	First, Last int
	Shard       strategy.Shard
	Profile     strategy.ScenarioProfile
}

// A Batch summarizes consecutive runs, of which only the last can have failed.
type Batch struct {
	Statistics
	Digests []uint64
	// Dependency is the first Outcome.Dependency among the runs.
	Dependency string
	Survivals  []Survival
	// Last is the number of the last run, and Failed is its result if it failed.
	Last    int
	Failed  *Result
	Elapsed time.Duration
}

// Add appends the run with that number to the batch.
func (b *Batch) Add(number int, spec *RunSpec, result *Result) {
	b.RunCount++
	b.Last, b.Digests, b.Dependency = number, append(b.Digests, result.Digest), cmp.Or(b.Dependency, result.Dependency)
	b.addExternal(result.External)
	if result.IsInconclusive() {
		b.InconclusiveCount++
		b.UndecidedCheck = cmp.Or(b.UndecidedCheck, result.Undecided)
		return
	}
	if result.Failure != nil {
		b.Failed = new(*result)
	} else {
		b.addSurvivals(number, spec, result.Survivors)
	}
	b.TruncatedDrainCount += result.TruncatedDrainCount
	for _, count := range result.Counts {
		b.addCount(count.Counter, count.Value)
	}
}

// RunBatch makes the runs of spec, up to the first that fails.
func RunBatch(e Executor, spec BatchSpec) Batch {
	var batch Batch
	start := time.Now()
	for number := spec.First; number <= spec.Last && batch.Failed == nil; number++ {
		if spec.Shard.Owns(number) {
			runSpec := NewSearchSpec(number, spec.Profile)
			result := e.Run(runSpec)
			batch.Add(number, &runSpec, &result)
		}
	}
	batch.Elapsed = time.Since(start)
	return batch
}
