package executor

import (
	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/strategy"
)

// A Program makes one run of a scenario on the engine. The executor has filled in the
// configuration, its Limits and MaxStall included, except for CheckAfterRun.
type Program func(*engine.Engine, engine.Config, Input) (record.Outcome, Transcript)

// An Input tells a run which steps to take: those of History if it is set, and otherwise
// those that Source chooses.
type Input struct {
	Source strategy.Source
	// Profile is that of the runs of the warm-up. It is set only together with Source.
	Profile strategy.ScenarioProfile

	History *history.History
	// Saved means that History comes from a file, so its values are used as they are.
	// Otherwise each argument is one that its generator can produce.
	Saved bool
	// Strict has the run skip a step of a saved history if a generator with few values,
	// which may depend on the model, does not produce the step's argument.
	Strict bool
}

// A Transcript is what a run did, beyond what the engine knows. If the run took its steps from
// a source and passed, the program may reuse the memory of Steps and Counts in its next run.
type Transcript struct {
	Steps []history.Step
	// Profile describes the scenario. The program sets HasSteps, Scripted and MinTickerPeriod.
	Profile strategy.ScenarioProfile
	// Counts says how often each command, built-in step and condition occurred, in a run that
	// took its steps from a source. The executor adds the faults, and decides which runs count.
	Counts []Count
	// TruncatedDrainCount counts the drains that a budget or a limit ended early.
	TruncatedDrainCount int
	// Undecided, if it is not empty, names a check that reached its bound without a result.
	// Such a run has no failure, and is counted like a discarded one.
	Undecided string
	// External lists up to MaxExternalCount network operations that were not simulated.
	External []string

	// Incompatibility says why History cannot be replayed at all. The run is then void.
	Incompatibility string
	// Divergences lists where the run had to differ from a saved History.
	Divergences []string
	// ArgumentRejected means that a Strict run has skipped a step.
	ArgumentRejected bool
}

// MaxExternalCount bounds the length of a list of external operations.
const MaxExternalCount = 10

// A Count says how often something occurred. Zero means that it could have, and did not.
type Count struct {
	Counter
	Value int
}

// A Counter identifies a command, a built-in step, a fault or a condition.
type Counter struct {
	Class        CounterClass
	Name, Target string
}

// A CounterClass is a kind of [Counter]. Result files hold its values.
type CounterClass string

// The classes of counter.
const (
	Commands   CounterClass = "commands"
	Steps      CounterClass = "steps"
	Faults     CounterClass = "faults"
	Conditions CounterClass = "conditions"
)

// String returns the name together with its target.
func (c Counter) String() string {
	if c.Class == Faults {
		return record.Op{On: c.Target, Name: c.Name}.String()
	}
	return history.Step{Name: c.Name, Target: c.Target}.Title()
}
