package triage

import (
	"fmt"
	"strings"
	"time"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
)

// A failure is replayed this often, or for this long, before it counts as repeatable. A single
// replay would accept half of the failures that depend on one random bit.
const (
	confirmationCount   = 12
	confirmationTimeout = 500 * time.Millisecond
)

// replayRepeatedly replays spec several times. If every replay fails as expected, it returns a
// traced one and true. Otherwise it returns the first replay that did not.
func (t *Triage) replayRepeatedly(spec executor.RunSpec, expected *record.Failure) (executor.Result, bool) {
	start := time.Now()
	spec.Trace = true
	traced := t.run(spec)
	if !traced.Failure.SameAs(expected) {
		return traced, false
	}
	spec.Trace, spec.Expected, spec.Budget = false, expected, traced.Budget
	for count := 1; count < confirmationCount && time.Since(start) < confirmationTimeout; count++ {
		if replay := t.run(spec); !replay.Failure.SameAs(expected) {
			return replay, false
		}
	}
	return traced, true
}

// confirm returns a traced replay of the finding under that budget. If the failure is not
// repeatable, it returns an explanation instead. It may switch t to fresh processes.
func (t *Triage) confirm(f *Failure, found *Finding, budget record.Budget) (traced executor.Result, problem string) {
	spec := executor.RunSpec{History: &found.History, Budget: budget, AcceptProvisional: true}
	traced, repeats := t.replayRepeatedly(spec, found.Failure)
	if !repeats {
		problem = t.describeMismatch(found, &traced)
	} else if number := t.findNewlyFailingRun(found); number > 0 {
		problem = fmt.Sprintf("Run %d passed, and now fails in the same way, so runs depend on each other.\n"+
			"Make all that a run uses, the model included, inside the scenario function. For package-level state, use sim.FreshProcess.", number)
	}
	// Without control of the runtime, a replay in a fresh process could succeed by accident.
	if problem != "" && t.Fallback != nil && t.Capabilities.ControlsRuntime {
		t.Executor, t.Fallback = t.Fallback, nil
		if traced, repeats = t.replayRepeatedly(spec, found.Failure); repeats {
			f.AddNote("It repeats only in a fresh process: the code keeps package-level state from one run to the next." + formatProbableCause(found))
			return traced, ""
		}
	}
	return traced, problem
}

// findNewlyFailingRun repeats the runs that had passed. It returns the number of one that now has
// the failure of the finding, or 0.
func (t *Triage) findNewlyFailingRun(found *Finding) int {
	if found.Failure.Timeout {
		return 0
	}
	for _, spec := range found.PassedRuns {
		if t.Executor.Run(spec).Failure.SameAs(found.Failure) {
			return spec.Number
		}
	}
	return 0
}

func (t *Triage) describeMismatch(found *Finding, replay *executor.Result) string {
	outcome := "passed"
	if replay.Failure != nil {
		firstLine, _, _ := strings.Cut(report.CleanMessage(replay.Failure.Message), "\n")
		outcome = fmt.Sprintf("failed in another way, %s (%s)", report.FormatHeadline(replay.Failure), firstLine)
	} else if replay.IsInconclusive() {
		outcome = "was discarded"
	}
	return fmt.Sprintf("A replay with the same choices %s. %s\n%s",
		outcome, report.DescribeFirstDifference(found.Trace, replay.Trace), DescribeNondeterminism(t.Capabilities))
}

// markNondeterministic returns the finding with a failure of the kind nondeterminism.
func markNondeterministic(f *Failure, found *Finding, problem string) executor.Result {
	run, original := found.Result, found.Failure
	run.Failure = &record.Failure{
		Kind: record.Nondeterminism, Name: original.Name, Waits: original.Waits,
		Message: "This failure did not repeat:\n\n" + report.FormatHeadline(original) + "\n" + report.CleanMessage(original.Message),
	}
	if original.Kind == record.Panic {
		run.Failure.Frames = original.Frames
	}
	f.Report.Notes = []string{problem + formatProbableCause(found)}
	return run
}

func formatProbableCause(found *Finding) string {
	if found.ProbableCause == "" {
		return ""
	}
	return "\nProbable cause: " + found.ProbableCause + "."
}

// DescribeNondeterminism lists the usual reasons why runs with the same choices differ.
func DescribeNondeterminism(capabilities record.Capabilities) string {
	if capabilities.ControlsRuntime {
		return "Look for state that outlives a run, such as a package-level variable, and for real time or I/O."
	}
	return "Plain control does not cover map order, select, math/rand or goroutines that Settle did not start; full control does.\n" +
		"Look also for state that outlives a run, such as a variable outside the scenario function."
}
