package executor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/control"
	"github.com/settlesim/settle/internal/digest"
	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/strategy"
)

// A Host gives a [Local] what it needs from the test in which it runs.
type Host struct {
	// NewEngine returns an engine for that level of control, or for the highest one if level is empty.
	NewEngine func(level record.Level) *engine.Engine
	// TestFailed reports whether the *testing.T around the search has failed.
	TestFailed func() bool
}

// A Local makes runs in this process.
type Local struct {
	program    Program
	host       Host
	options    Options
	portfolio  strategy.Portfolio
	engines    map[record.Level]*engine.Engine
	faults     faultCounter
	testFailed bool
}

// NewLocal returns an executor of the program. The caller must Close it.
func NewLocal(program Program, options Options, host Host) *Local {
	l := &Local{program: program, host: host, testFailed: host.TestFailed()}
	l.engines = map[record.Level]*engine.Engine{"": host.NewEngine("")}
	l.setOptions(options)
	return l
}

func (l *Local) setOptions(options Options) {
	l.options = options
	l.portfolio = strategy.Portfolio{Seed: options.Seed, MaxSteps: options.MaxSteps, Strategy: options.Strategy}
}

// Capabilities says what the default backend can do.
func (l *Local) Capabilities() record.Capabilities { return l.engines[""].Capabilities() }

// Close stops the goroutines of the engines.
func (l *Local) Close() {
	for _, e := range l.engines {
		e.Close()
	}
}

// Run implements [Executor].
func (l *Local) Run(spec RunSpec) Result {
	result := l.runWithExclusions(spec)
	for !spec.AcceptProvisional && needsGreaterBudget(&result) {
		spec.Budget = result.Budget.Escalate()
		if spec.History == nil {
			// Under another budget the source may be asked other questions, and miss the failure.
			// No failure has the zero identity, so the replay has its events.
			replay := l.runWithExclusions(RunSpec{History: new(result.History), Budget: spec.Budget, Expected: &record.Failure{}})
			if replay.Failure != nil {
				replay.Counts = result.Counts
				result = replay
				continue
			}
		}
		result = l.runWithExclusions(spec)
	}
	return result
}

// needsGreaterBudget reports whether the run has a failure that its budget may have caused. A data
// race never needs one, and the detector would not report it a second time.
func needsGreaterBudget(r *Result) bool {
	return r.Failure != nil && r.Provisional && r.Budget != record.ExactBudget && r.Failure.Kind != record.Race
}

// maxExclusionCount bounds how often one run is repeated with a further check exclusion.
const maxExclusionCount = 200

func (l *Local) runWithExclusions(spec RunSpec) Result {
	var exclusions []record.CheckExclusion
	for {
		result := l.runAttempt(spec, exclusions)
		if result.Discarded && result.Exclusion == nil && spec.Saved {
			// A backend may discard the first run that leaves goroutines behind, and examine those of the next.
			result = l.runAttempt(spec, exclusions)
		}
		if !result.Discarded || result.Exclusion == nil || len(exclusions) == maxExclusionCount || slices.Contains(exclusions, *result.Exclusion) {
			return l.detectTestFailure(result)
		}
		exclusions = append(exclusions, *result.Exclusion)
	}
}

// RunOnce makes a run that cannot be repeated, because its steps come from a library that does
// its own replaying. The caller handles Result.Exclusion.
func (l *Local) RunOnce(source strategy.Source, exclusions []record.CheckExclusion) Result {
	return l.runAttempt(RunSpec{Source: source}, exclusions)
}

// detectTestFailure fails a run during which the *testing.T around the search has failed.
func (l *Local) detectTestFailure(result Result) Result {
	failedBefore := l.testFailed
	if l.testFailed = l.host.TestFailed(); l.testFailed && !failedBefore && result.Failure == nil {
		result.Discarded = false
		result.Failure = &record.Failure{Kind: record.Misuse, Name: "testing.T", Message: "the run failed the *testing.T itself, " +
			"so it cannot be shrunk; call Errorf or Fatalf on the *sim.Sim or the *sim.Step instead"}
	}
	return result
}

// runAttempt calls the program once.
func (l *Local) runAttempt(spec RunSpec, exclusions []record.CheckExclusion) Result {
	if l.engines[spec.Backend] == nil {
		l.engines[spec.Backend] = l.host.NewEngine(spec.Backend)
	}
	e := l.engines[spec.Backend]
	config := engine.Config{
		MaxStall: l.options.MaxStall, Limits: l.options.Limits, Budget: spec.Budget, Exclusions: exclusions, Recording: selectRecording(&spec),
	}
	result := Result{Budget: spec.Budget}
	if spec.History != nil {
		l.replay(e, &config, &spec, &result)
	} else {
		l.generate(e, &config, &spec, &result)
	}

	result.Profile.PointCount, result.Profile.DecisionCount = result.PointCount, result.DecisionCount
	result.History = history.History{Level: e.Capabilities().Level, Steps: result.Steps, Deviations: result.Deviations}
	if e.Capabilities().ControlsRuntime {
		result.History.Seed = config.Seed
	}
	if f := result.Failure; f != nil && f.Kind == record.Unsupported {
		f.Message = strings.TrimSpace(f.Message + "\n" + control.Explain())
	}
	if len(result.Survivors) > 0 {
		result.examineSurvivors(spec.LeakSite)
	}
	if len(result.Events) > 0 && needsTrace(&spec, result.Failure) {
		result.Trace = report.NewEvents(result.Outcome)
	}
	result.Events = nil
	return result
}

func needsTrace(spec *RunSpec, failure *record.Failure) bool {
	return spec.Trace || spec.History == nil || spec.Expected != nil && !failure.SameAs(spec.Expected)
}

func selectRecording(spec *RunSpec) engine.Recording {
	switch {
	case spec.Trace:
		return engine.TracedEvents
	case spec.Expected != nil, spec.LeakSite != "": // To the engine, a run with survivors passes.
		return engine.AllEvents
	case spec.History == nil:
		return engine.EventsOnFailure
	}
	return engine.NoEvents
}

func (l *Local) generate(e *engine.Engine, config *engine.Config, spec *RunSpec, result *Result) {
	source := spec.Source
	if source == nil {
		source = l.portfolio.NewSource(spec.Number, spec.Profile)
		config.Observer = l.portfolio.NewObserver(spec.Number)
	}
	applySchedule(config, source.Start())
	l.faults = faultCounter{chooser: source, faults: l.faults.faults[:0]}
	config.Chooser = &l.faults
	result.Outcome, result.Transcript = l.program(e, *config, Input{Source: source, Profile: spec.Profile})
	if result.Failure == nil {
		result.Counts = l.faults.appendCounts(result.Counts, result.Profile.Scripted)
	}
}

func (l *Local) replay(e *engine.Engine, config *engine.Config, spec *RunSpec, result *Result) {
	config.Seed, config.Plan = spec.History.Seed, spec.History.Deviations
	m := spec.Mutation
	single := &strategy.SingleDeviation{Profile: spec.Profile, Decision: m.Decision, Option: m.Option, Stalls: m.StallsOnly}
	var scheduler strategy.Scheduler
	switch {
	case m.RandomSchedule > 0:
		portfolio := strategy.Portfolio{Seed: uint64(digest.Sum(spec.MutationSeed).Int(m.RandomSchedule))}
		scheduler = portfolio.NewSource(strategy.WarmUpRunCount+m.RandomSchedule, spec.Profile)
		applySchedule(config, scheduler.Start())
	case m.Decision > 0:
		scheduler, config.Strategy = single, single.Start().Strategy
	}
	if m.Faults {
		config.Chooser = scheduler
	}
	result.Outcome, result.Transcript = l.program(e, *config, Input{History: spec.History, Saved: spec.Saved, Strict: spec.Strict})
	result.OptionCount = single.OptionCount
	for _, d := range result.Unmatched {
		result.Divergences = append(result.Divergences, fmt.Sprintf("the %s of %s at %q no longer matches", d.Kind, d.Task, d.Op))
	}
}

func applySchedule(config *engine.Config, schedule strategy.Schedule) {
	config.Seed, config.Strategy, config.NeedsSites = schedule.Seed, schedule.Strategy, schedule.NeedsSites || config.Observer != nil
	if schedule.NoStalls {
		config.MaxStall = 0
	}
}
