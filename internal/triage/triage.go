package triage

import (
	"context"
	"fmt"
	"time"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/strategy"
)

// A Triage examines the failures and the saved histories of one search.
type Triage struct {
	Check        executor.CheckID
	Capabilities record.Capabilities
	Executor     executor.Executor
	// Fallback, unless it is nil, makes each run in a fresh process. It replaces Executor for
	// a failure that does not repeat there.
	Fallback executor.Executor
	// Isolated means that Executor is a worker process for a function that was written to run once.
	// A failure that does not repeat there says nothing about the code under test.
	Isolated bool
	// Spawner is nil if worker processes cannot be started.
	Spawner *executor.Spawner
	// Store is nil if no history is to be saved.
	Store *Store
	// Profile is what earlier runs have shown of the scenario.
	Profile strategy.ScenarioProfile
	// Seed and Shard are those of the search.
	Seed  uint64
	Shard strategy.Shard
	// ShrinkTime bounds the real time of shrinking. Zero means 30 seconds.
	ShrinkTime time.Duration

	// leakSite is set once the survivors at that site are known to leak.
	leakSite string
}

// A Finding is a failed run of a search.
type Finding struct {
	executor.Result
	RunNumber int
	// PassedRuns describes earlier runs that passed. If one of them now has the same failure,
	// its cause is state that outlives a run.
	PassedRuns []executor.RunSpec
}

// A Failure is a failure as it is presented to the user.
type Failure struct {
	Report    report.Report
	RunNumber int
	// History is nil if no replayable run caused the failure, and Path is empty unless it is in a file.
	History *history.History
	Path    string
	// OriginalSize is the size of the history before shrinking.
	OriginalSize   history.Counts
	ShrinkRunCount int
}

// NewFailure returns a failure that belongs to a search, and not to one of its runs.
func NewFailure(kind record.FailureKind, format string, args ...any) *Failure {
	return &Failure{Report: report.Report{Failure: &record.Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}}}
}

// AddNote appends a paragraph to the report.
func (f *Failure) AddNote(text string) { f.Report.Notes = append(f.Report.Notes, text) }

func (f *Failure) setRun(run *executor.Result) {
	f.Report.Failure, f.Report.Steps, f.Report.Events = run.Failure, run.History.Steps, run.Trace
}

// run makes one run, and adds what it shows of the scenario to the profile.
func (t *Triage) run(spec executor.RunSpec) executor.Result {
	spec.Profile, spec.LeakSite = t.Profile, t.leakSite
	result := t.Executor.Run(spec)
	t.Profile.Merge(result.Profile)
	return result
}

// Process confirms, shrinks, verifies, ablates and saves a failure, as far as its kind allows. If t is
// Isolated, it returns nil for a failure that does not repeat.
func (t Triage) Process(ctx context.Context, found Finding) *Failure {
	t.Profile.Merge(found.Profile)
	f := &Failure{RunNumber: found.RunNumber, OriginalSize: found.History.Counts()}
	f.Report.Origin = fmt.Sprintf("found in run %d (seed %d, %s control)", found.RunNumber, t.Seed, t.Capabilities.Level)
	final := found.Result
	switch failure := found.Failure; {
	case failure.Kind == record.Misuse || failure.Kind == record.Unsupported:
		// Neither is a bug in the code under test, so its history is not worth keeping.
		if failure.Kind == record.Misuse {
			final = t.traceOnce(final, final.Budget)
		}
		f.setRun(&final)
		f.Report.ReplayCommand = t.FormatSeedCommand(found.RunNumber)
		return f
	case failure.Kind == record.Race: // The detector reports each race only once.
	case failure.Unrepeatable:
		final = t.traceOnce(final, record.MinimalBudget)
	default:
		if !t.Isolated {
			_ = t.save(f, &final) // The process may not survive the shrinking. The next save reports any error.
		}
		if final = t.minimize(ctx, f, &found); t.Isolated && final.Failure.Kind == record.Nondeterminism {
			return nil
		}
		f.Report.Ablated = final.Failure.Kind != record.Nondeterminism && t.ablate(ctx, &final)
		if size := final.History.Counts(); size != f.OriginalSize {
			f.Report.Origin += fmt.Sprintf("; shrunk from %s to %s", report.FormatSize(f.OriginalSize), report.FormatSize(size))
		} else if size != (history.Counts{}) {
			f.Report.Origin += ", with " + report.FormatSize(size)
		}
	}
	f.setRun(&final)
	if err := t.save(f, &final); err != nil {
		f.AddNote(err.Error())
	}
	return f
}

// traceOnce returns a traced replay of the run if that fails in the same way, and otherwise the run.
func (t *Triage) traceOnce(run executor.Result, budget record.Budget) executor.Result {
	traced := t.run(executor.RunSpec{History: &run.History, Trace: true, Budget: budget, AcceptProvisional: true})
	if !traced.Failure.SameAs(run.Failure) {
		return run
	}
	traced.Failure.Message = run.Failure.Message // The message of the replay may quote reduced limits.
	return traced
}

// save stores the history of the run, in place of any that was saved for f before.
func (t *Triage) save(f *Failure, run *executor.Result) (err error) {
	f.History = new(run.History)
	f.History.Test = t.Check.String()
	f.History.Failure = record.Failure{Kind: run.Failure.Kind, Name: run.Failure.Name, Message: report.CleanMessage(run.Failure.Message)}
	if t.Store == nil {
		return nil
	}
	if f.Path, err = t.Store.save(*f.History, f.Path); f.Path != "" {
		f.Report.ReplayCommand = t.formatReplayCommand(f.Path)
	} else {
		f.Report.ReplayCommand = t.FormatSeedCommand(f.RunNumber)
	}
	return err
}
