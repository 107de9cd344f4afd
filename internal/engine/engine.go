package engine

import (
	"cmp"
	"time"

	"github.com/settlesim/settle/internal/record"
)

// Config describes one run. The zero value runs the default schedule.
type Config struct {
	// Seed decides the program's own randomness, if the backend controls the runtime.
	Seed uint64
	// Plan holds deviations that are taken wherever they match, before Strategy and Chooser are asked.
	Plan []record.Deviation
	// Strategy selects tasks, and Chooser selects faults, pauses and stalls. Nil selects the default.
	Strategy record.Strategy
	Chooser  record.Chooser
	// Observer, if set, is shown every scheduling point.
	Observer record.PointObserver
	// NeedsSites has the run fill in [record.Candidate.Site], which costs time.
	NeedsSites bool
	// MaxStall bounds the sum of the stalls that Chooser may select.
	MaxStall time.Duration
	// Exclusions are those that earlier attempts at the same run returned.
	Exclusions []record.CheckExclusion

	Recording Recording
	Budget    record.Budget
	Limits    record.Limits

	// CheckAfterRun, if set, is called outside the bubble when a run has neither failed
	// nor been discarded. What it returns becomes the failure of the run.
	CheckAfterRun func() *record.Failure
}

// A Recording says which events an outcome holds.
type Recording uint8

// The recordings, from the cheapest.
const (
	NoEvents        Recording = iota
	EventsOnFailure           // The outcome has events if the run failed.
	AllEvents                 // The outcome has events.
	TracedEvents              // The events have call sites and details, and include Go's own operations.
)

// The defaults of [record.Limits].
const (
	DefaultPointLimit      = 5_000_000
	DefaultTickLimit       = 200_000
	DefaultWatchdogTimeout = 5 * time.Second
)

// defaultCPUTimeout replaces DefaultWatchdogTimeout for computation, where a backend can measure
// CPU time. It allows for code such as a loop that hashes passwords.
const defaultCPUTimeout = 30 * time.Second * raceSlowdown

// resolveLimits returns c.Limits with the defaults filled in, and reduced to c.Budget.
func (c *Config) resolveLimits() record.Limits {
	return record.Limits{
		Points:          scaleLimit(cmp.Or(c.Limits.Points, DefaultPointLimit), c.Budget, record.ShrinkBudget),
		Ticks:           scaleLimit(cmp.Or(c.Limits.Ticks, DefaultTickLimit), c.Budget, record.ShrinkBudget),
		WatchdogTimeout: scaleLimit(cmp.Or(c.Limits.WatchdogTimeout, DefaultWatchdogTimeout), c.Budget, record.MinimalBudget),
	}
}

// scaleLimit returns limit/50+1 if budget is threshold or smaller, and limit otherwise.
func scaleLimit[N int | time.Duration](limit N, budget, threshold record.Budget) N {
	if budget >= threshold {
		return limit/50 + 1
	}
	return limit
}

// An Engine makes runs on one backend, one after another. No run's outcome depends on
// the runs before it, unless the program keeps state of its own.
type Engine struct {
	factory      BackendFactory
	capabilities record.Capabilities
	// testDone is closed when the test ends, and so never during a run.
	testDone <-chan struct{}
	buffers  buffers
}

// New returns an engine that makes its runs on the factory's backends. The channel
// testDone is that of the test's own context, or nil. The caller must Close the engine.
func New(factory BackendFactory, testDone <-chan struct{}) *Engine {
	return &Engine{factory: factory, capabilities: factory.Capabilities(), testDone: testDone}
}

// Capabilities says what the engine's backend can do.
func (e *Engine) Capabilities() record.Capabilities { return e.capabilities }

// Close stops the engine's goroutines.
func (e *Engine) Close() { e.factory.Close() }

// Run runs main as the first task of a fresh bubble. When main returns, it cancels the
// context of every process, calls the cleanups and waits for the other tasks to end.
func (e *Engine) Run(config Config, main func(*Run)) record.Outcome {
	r := newRun(e, config, main)
	raceCount := countRaces()
	e.factory.Execute((*Port)(r))
	if countRaces() > raceCount {
		r.reportRace()
	}
	if config.CheckAfterRun != nil && !r.isDecided() {
		r.outcome.Failure = config.CheckAfterRun()
	}
	return r.collectOutcome()
}
