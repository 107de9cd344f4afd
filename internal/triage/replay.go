package triage

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/settlesim/settle/internal/control"
	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/shrink"
)

// ReplayOptions serve the debugging of one run. If either is set, no other schedule is tried.
type ReplayOptions struct {
	BreakEvent int    // BreakEvent is the number of the event at which a debugger is to stop.
	TracePath  string // TracePath names the file in which to record the run.
}

// A Replay is the result of replaying a saved history.
type Replay struct {
	Failure *Failure // Failure is nil if the history passes.
	Digest  uint64
	Notices []string
	// External lists the network operations that were not simulated.
	External []string
	// StateDependent means that the first two replays differed, so some state outlives a run.
	StateDependent bool
}

// A replayer holds the state of one call of [Triage.Replay].
type replayer struct {
	*Triage
	Replay
	saved   history.History
	options ReplayOptions
	latest  executor.Result // This is the run that will be reported.
	// conditions says how that run was made, if it is not a direct replay.
	conditions string
	// divergences lists the reasons why a direct replay that passes proves little.
	divergences []string
}

// Replay replays a saved history, which was read from path unless that is empty. If the history
// no longer fits the code, it also tries its steps under random schedules. Those do not depend
// on the seed of the search, so the result is the same every time.
func (t Triage) Replay(ctx context.Context, h history.History, path string, options ReplayOptions) Replay {
	r := &replayer{Triage: &t, saved: h, options: options}
	r.replayDirectly()
	if r.latest.Failure == nil && (h.Failure.Kind == record.Leak || h.Failure.Kind == "") {
		r.examineSurvivors(ctx)
	}
	if r.latest.Failure == nil && h.Level != t.Capabilities.Level && t.Capabilities.ControlsRuntime {
		r.replayOnOriginalBackend()
	}
	if r.latest.Failure == nil && len(r.latest.Unmatched) > 0 && h.Level == t.Capabilities.Level && t.Capabilities.ControlsRuntime && t.Fallback != nil {
		r.replayInFreshProcess()
	}
	if r.latest.Failure == nil && len(r.divergences) > 0 && options == (ReplayOptions{}) {
		r.tryRandomSchedules(ctx)
	}
	r.conclude(path)
	r.External = r.latest.External
	return r.Replay
}

// hasSavedIdentity reports whether failure is the one for which the history was saved. A history
// that names none, as one written by hand, matches any failure of the code under test.
func (r *replayer) hasSavedIdentity(failure *record.Failure) bool {
	if r.saved.Failure.Kind == "" {
		return failure != nil && failure.Kind != record.Unsupported
	}
	return failure.SameAs(&r.saved.Failure)
}

func (r *replayer) replayDirectly() {
	spec := executor.RunSpec{History: &r.saved, Saved: true, Trace: true}
	r.latest = r.run(spec)
	if r.latest.Failure == nil && r.Capabilities.ControlsRuntime {
		r.replayWithWarmCaches(spec)
	}
	if failure := r.latest.Failure; failure != nil && r.options == (ReplayOptions{}) && (len(r.latest.Divergences) > 0 || !r.hasSavedIdentity(failure)) {
		// The failure may belong to a history that the test can no longer generate.
		spec.Strict = true
		if strict := r.run(spec); strict.ArgumentRejected {
			r.latest = strict
		}
	}
	r.divergences = append(r.latest.Divergences, r.divergences...)
	if r.saved.Level != r.Capabilities.Level {
		r.divergences = append(r.divergences, fmt.Sprintf("it was saved under %s control, and this test runs under %s control", r.saved.Level, r.Capabilities.Level))
	}
	if r.saved.Failure.Kind == record.Nondeterminism {
		r.divergences = append(r.divergences, "its failure did not repeat when it was saved")
	}
	if r.latest.IsInconclusive() {
		r.divergences = append(r.divergences, "its run was discarded as inconclusive")
	}
}

// maxWarmUpCount bounds how often a history is replayed while its runs still differ.
const maxWarmUpCount = 5

// replayWithWarmCaches repeats a replay that passed until its digest is stable. Most histories are
// found in a process whose caches are full, and replayed in a new one. Filling a cache adds
// scheduling points, so a deviation may then match the wrong one.
func (r *replayer) replayWithWarmCaches(spec executor.RunSpec) {
	for range maxWarmUpCount {
		next := r.run(spec)
		r.StateDependent = r.StateDependent || next.Digest != r.latest.Digest
		switch {
		case next.Failure.SameAs(&r.saved.Failure):
			r.latest, r.conditions = next, ", once an earlier run had filled the program's caches"
			return
		case next.Failure != nil || next.Digest == r.latest.Digest: // The search explains any other failure.
			return
		}
		r.latest = next
	}
	r.divergences = append(r.divergences, "its runs differ from each other, so some state outlives a run")
}

func (r *replayer) examineSurvivors(ctx context.Context) {
	examined := map[string]bool{}
	for _, survivor := range r.latest.Survivors {
		if site := executor.GetSurvivorSite(survivor); !examined[site] {
			examined[site] = true
			if run, leaks := r.detectLeak(ctx, executor.RunSpec{History: &r.saved, Saved: true, Trace: true}, site); leaks {
				r.latest = run
				return
			}
		}
	}
}

// replayInFreshProcess serves a history whose failure needs state that another test has since initialized.
func (r *replayer) replayInFreshProcess() {
	if run := r.Fallback.Run(executor.RunSpec{History: &r.saved, Saved: true, Trace: true}); run.Failure.SameAs(&r.saved.Failure) {
		r.latest, r.conditions = run, ", in a fresh process"
	}
}

// replayOnOriginalBackend replays the history at the level of control at which it was saved. A
// backend that controls the runtime has more scheduling points, so the same plan gives another run.
func (r *replayer) replayOnOriginalBackend() {
	run := r.Executor.Run(executor.RunSpec{History: &r.saved, Saved: true, Strict: r.latest.ArgumentRejected, Trace: true, Backend: r.saved.Level})
	if r.hasSavedIdentity(run.Failure) {
		r.latest = run
	}
}

// randomScheduleCount is the number of schedules under which the steps of a history are tried.
const randomScheduleCount = 300

func (r *replayer) tryRandomSchedules(ctx context.Context) {
	if r.Isolated {
		r.Executor = r.Fallback
	}
	for number := 1; number <= randomScheduleCount && ctx.Err() == nil; number++ {
		h := r.saved
		if number%2 == 0 {
			h.Deviations = nil
		}
		spec := executor.RunSpec{History: &h, Saved: true, Strict: true, Mutation: shrink.Mutation{RandomSchedule: number, Faults: number%4 != 1}}
		run := r.run(spec)
		if run.Failure == nil {
			continue
		}
		h.Deviations, h.Seed = run.History.Deviations, run.History.Seed
		if r.latest = r.run(executor.RunSpec{History: &h, Saved: true, Strict: true, Trace: true}); r.latest.Failure == nil {
			r.latest = run
		}
		r.conditions = ", under a random schedule"
		return
	}
}

func (r *replayer) conclude(path string) {
	run, name := &r.latest, strings.TrimSpace("the history "+path)
	if r.Digest = run.Digest; run.Incompatibility != "" {
		r.Failure = NewFailure(record.BadHistory, "%s cannot be replayed: %s.\n"+
			"If the test has only renamed something, edit the file to match. If the case no longer applies, delete the file.", name, run.Incompatibility)
		r.Failure.Path = path
		return
	}
	runReport := run.NewReport()
	runReport.Origin = "replayed from " + name + r.conditions
	switch {
	case run.Failure != nil:
		size := run.History.Counts()
		runReport.Origin += fmt.Sprintf(" (%s control): %s", run.History.Level, report.FormatSize(size))
		if path != "" && r.Store != nil {
			runReport.ReplayCommand = r.formatReplayCommand(path)
		}
		r.Failure = &Failure{Report: runReport, RunNumber: 1, History: &run.History, Path: path, OriginalSize: size}
	case r.saved.Level != r.Capabilities.Level && !r.Capabilities.ControlsRuntime:
		r.Failure = NewFailure(record.Unsupported, "%s was recorded under %s control. It does not fail under %s control, which cannot replay it exactly.\n%s",
			name, r.saved.Level, r.Capabilities.Level, control.Explain())
		r.Failure.Path = path
	case len(r.divergences) > 0 && r.options == (ReplayOptions{}):
		r.Notices = append(r.Notices, fmt.Sprintf("%s passes, also under %d random schedules, which were tried because:%s",
			name, randomScheduleCount, r.formatDivergences()))
	}
	if count := len(run.Trace); r.options.BreakEvent > 0 && (count == 0 || run.Trace[count-1].Number < r.options.BreakEvent) {
		r.Notices = append(r.Notices, fmt.Sprintf("the run ended before event %d", r.options.BreakEvent))
	}
	if r.options.TracePath != "" {
		r.writeTrace(runReport)
	}
}

func (r *replayer) writeTrace(trace report.Report) {
	if trace.Test = r.Check.String(); len(r.divergences) > 0 {
		trace.Notes = []string{"The history no longer fits exactly:" + r.formatDivergences()}
	}
	if err := os.WriteFile(r.options.TracePath, report.Encode(trace), 0o666); err != nil {
		r.Failure = NewFailure(record.Misuse, "cannot write the trace: %v", err)
	}
}

// formatDivergences lists the last few divergences, each on a new line.
func (r *replayer) formatDivergences() string {
	const maxCount = 5
	return "\n  " + strings.Join(r.divergences[max(len(r.divergences)-maxCount, 0):], "\n  ")
}
