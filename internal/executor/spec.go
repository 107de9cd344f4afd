package executor

import (
	"time"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/shrink"
	"github.com/settlesim/settle/internal/strategy"
)

// An Executor makes runs, one after another.
type Executor interface {
	Run(RunSpec) Result
}

// Options are the same for all the runs of a search.
type Options struct {
	Seed     uint64
	MaxSteps int
	Strategy string // Strategy is as in [strategy.Portfolio].
	MaxStall time.Duration
	Limits   record.Limits
}

// A RunSpec describes one run. Exactly one of Number, Source and History is set.
type RunSpec struct {
	// Number selects a run of the random search, from 1.
	Number int
	// Source makes the choices of the run. Only a [Local] accepts one.
	Source strategy.Source
	// History is replayed, with Saved and Strict as in [Input].
	History       *history.History
	Saved, Strict bool
	// Mutation perturbs the replay of History, and MutationSeed selects its random schedules.
	Mutation     shrink.Mutation
	MutationSeed uint64

	// Profile is what earlier runs have shown of the scenario.
	Profile strategy.ScenarioProfile
	// Backend selects the level of control. The default is the highest that the process has.
	Backend record.Level
	Budget  record.Budget
	// AcceptProvisional has a provisional failure returned as it is, instead of being repeated
	// under a greater budget.
	AcceptProvisional bool

	// LeakSite, unless it is empty, makes a leak of the survivors that [GetSurvivorSite] locates there.
	LeakSite string

	// Trace asks for events with call sites and details.
	Trace bool
	// Expected asks for the events of a replay unless it fails with that identity.
	Expected *record.Failure
}

// fullBudgetInterval is the distance between the runs of a search that get the full budget. It is
// prime, so that every shard and every strategy gets some of them.
const fullBudgetInterval = 31

// NewSearchSpec describes the run of a random search that has that number.
func NewSearchSpec(number int, profile strategy.ScenarioProfile) RunSpec {
	spec := RunSpec{Number: number, Profile: profile, Budget: record.SearchBudget}
	if number == 1 || number%fullBudgetInterval == 0 {
		spec.Budget = record.FullBudget
	}
	return spec
}

// A Result is what happened in a run. Its Outcome has no Events, because their stacks have no
// meaning in another process.
type Result struct {
	record.Outcome
	Transcript
	// History repeats the run, if that failed or was traced.
	History history.History
	// Trace holds the events of a generated run that failed, and those that a RunSpec asked for.
	Trace []report.Event
	// Budget is the one under which the run was finally made.
	Budget record.Budget
	// OptionCount is that of the decision at which a mutation deviates, or 0 if the run did not reach it.
	OptionCount int
	// GoroutineCount is the number of goroutines in the process after a run that has survivors.
	GoroutineCount int
	// Crashed means that the worker process died. Only Failure is then set.
	Crashed bool
}

// IsInconclusive reports whether the run neither passed nor failed.
func (r *Result) IsInconclusive() bool { return r.Failure == nil && (r.Discarded || r.Undecided != "") }

// NewReport returns the report of the run.
func (r *Result) NewReport() report.Report {
	return report.Report{Failure: r.Failure, Steps: r.History.Steps, Events: r.Trace}
}
