package strategy

import (
	"time"

	"github.com/settlesim/settle/internal/record"
)

// A Scheduler makes the switches, pauses, stalls and faults of one run.
type Scheduler interface {
	record.Chooser
	// Start prepares for a run. If it is called again, the same choices are repeated.
	Start() Schedule
}

// A Source makes all the choices of one run, including its steps and their arguments.
type Source interface {
	Scheduler
	// ChooseAction returns the index in enabled of the next step, or -1 to end the history.
	// It may change the weights in enabled.
	ChooseAction(enabled []EnabledAction) int
	// ChooseIndex returns a number below count, where 0 is the simplest.
	ChooseIndex(count int) int
	// ChooseSeed returns the seed of the argument with that label. An enumeration calls newFilter
	// for a function that reports whether a seed gives a value that no earlier seed gave.
	ChooseSeed(label string, newFilter func() func(seed uint64) bool) uint64
}

// A StateVisitor is a [Source] that ends a history at a state that it has already explored.
type StateVisitor interface {
	// VisitState says that the run has reached the state with that key. It precedes ChooseAction.
	VisitState(key string)
}

// A Schedule is what the engine needs in order to take its decisions from a [Scheduler].
type Schedule struct {
	// Seed decides the program's own randomness.
	Seed uint64
	// Strategy selects tasks. Nil selects the default.
	Strategy record.Strategy
	// NeedsSites means that Strategy reads [record.Candidate.Site].
	NeedsSites bool
	// NoStalls means that the scheduler never stalls a task, which saves a question at every scheduling point.
	NoStalls bool
}

// An EnabledAction is an action whose precondition holds.
type EnabledAction struct {
	Index  int    // Index is the action's position among all that the run has declared.
	Key    uint64 // Key identifies the action in every run.
	Weight float64
}

// A ScenarioProfile is what one or more runs have shown of a scenario.
type ScenarioProfile struct {
	// Known means that the profile includes at least one run. [ScenarioProfile.Merge] sets it.
	Known bool
	// HasSteps means that the scenario has steps, generated or manual.
	HasSteps bool
	// Scripted means that all its steps are manual.
	Scripted bool
	// MinTickerPeriod is the shortest period of its tickers, or 0 if it has none.
	MinTickerPeriod time.Duration
	// PointCount and DecisionCount are the greatest of any run. The executor sets them.
	PointCount, DecisionCount int
}

// Merge adds the profile of another run to p.
func (p *ScenarioProfile) Merge(run ScenarioProfile) {
	p.Known = true
	p.HasSteps = p.HasSteps || run.HasSteps
	p.Scripted = p.Scripted || run.Scripted
	p.PointCount = max(p.PointCount, run.PointCount)
	p.DecisionCount = max(p.DecisionCount, run.DecisionCount)
	if run.MinTickerPeriod > 0 && (p.MinTickerPeriod == 0 || run.MinTickerPeriod < p.MinTickerPeriod) {
		p.MinTickerPeriod = run.MinTickerPeriod
	}
}

// allows reports whether the scenario may be given the deviation that q asks about.
func (p ScenarioProfile) allows(q record.Question) bool {
	switch q.Kind {
	case record.Stall:
		return p.Known && !p.HasSteps
	case record.Inject:
		return p.Known && (!q.OnByDefault || !p.Scripted)
	}
	return true
}
