package sim

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/search"
	"github.com/settlesim/settle/sched"
)

// A Result is what a [Search] found.
type Result struct {
	Seed    uint64
	Runs    int
	Digest  string   // Digest covers the choices and events of every run, in order.
	Failure *Failure // Failure is nil if the search passed.
	// Complete means that an [Exhaustive] search ran every history in its bounds.
	Complete bool
	// Counts says how often each command, step, fault and condition occurred. A built-in step
	// that has the name of a command is counted as, for example, "built-in drain".
	Counts map[string]int
	// Text is what Check would print: the report of the failure, or the summary.
	Text string
}

// A Failure is a failing run, shrunk.
type Failure struct {
	Kind sched.Kind
	// Name is that of the check, or lists the call sites. With Kind, it is the identity of the failure.
	Name    string
	Message string
	Run     int // Run is the number of the run that failed, from 1.
	// Steps are the names of the steps, as in "run worker relay". Story has their
	// arguments too, as in "create(id=b1)".
	Steps, Story     []string
	Faults, Switches int
	// These give the size of the history before shrinking.
	FoundSteps, FoundFaults, FoundSwitches int
	// Elapsed is the real time that it took to find the failure.
	Elapsed time.Duration

	ShrinkRuns int
	// History holds the contents of the history's file; see [Replay].
	History []byte
}

// Search is [Check] for a caller that wants the result: it does not fail the test,
// reads no flags, and neither reads nor writes files. Use it to show that a check
// catches a seeded bug. Outside a test, as in an example, t may be nil.
func Search(t *testing.T, scenario func(*Sim), options ...Option) Result {
	set := newSettings(options)
	set.applyDefaults()
	if set.search.FreshProcess {
		set.addErrorf("sim.FreshProcess works only with sim.Check")
	}
	if t == nil {
		if err := set.getError(); err != nil {
			panic("settle: " + err.Error())
		}
		t = new(testing.T)
	}
	t.Helper()
	validateSettings(t, scenario, set)

	local := newLocalExecutor(t, scenario, set)
	defer local.Close()
	var notices strings.Builder
	s := newSearch(executor.CheckID{Test: t.Name()}, local, set)
	s.Notify = func(message string) { notices.WriteString(message + "\n") }
	found := runSearch(context.Background(), s, set)

	result := Result{
		Seed: set.Seed, Runs: found.RunCount, Digest: found.FormatDigest(), Failure: newFailure(&found), Counts: map[string]int{},
		Complete: found.Enumeration != nil && found.Enumeration.Complete, Text: notices.String() + formatResult(&found, set),
	}
	for counter, value := range found.Counts {
		key := counter.String()
		command := history.NewCommandStep(key)
		if _, isShadowed := found.Counts[executor.Counter{Class: executor.Commands, Name: command.Name, Target: command.Target}]; isShadowed && counter.Class == executor.Steps {
			key = "built-in " + key
		}
		result.Counts[key] += value
	}
	return result
}

func newFailure(result *search.Result) *Failure {
	found := result.Failure
	if found == nil {
		return nil
	}
	cause, size := found.Report.Failure, found.OriginalSize
	f := &Failure{
		Kind: cause.Kind, Name: cause.Name, Message: report.CleanMessage(cause.Message),
		Run: found.RunNumber, ShrinkRuns: found.ShrinkRunCount, Elapsed: result.TimeToFailure,
		FoundSteps: size.Steps, FoundFaults: size.Faults, FoundSwitches: size.Switches,
	}
	if h := found.History; h != nil {
		f.Faults, f.Switches, f.History = h.Counts().Faults, h.Counts().Switches, history.Encode(*h)
		for _, step := range h.Steps {
			f.Steps, f.Story = append(f.Steps, step.Title()), append(f.Story, step.String())
		}
	}
	return f
}
