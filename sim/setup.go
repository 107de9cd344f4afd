package sim

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/settlesim/settle/internal/control"
	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/engine/full"
	"github.com/settlesim/settle/internal/engine/plain"
	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/goroutine"
	"github.com/settlesim/settle/internal/logs"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/search"
	"github.com/settlesim/settle/internal/triage"
)

// validateSettings ends a test whose search cannot begin.
func validateSettings(t testing.TB, scenario func(*Sim), set *settings) {
	t.Helper()
	if goroutine.Bubble() != 0 {
		panic("settle: a search makes its own synctest bubbles; do not start one inside synctest.Test or inside a scenario")
	}
	if scenario == nil {
		t.Fatal("settle: the scenario function is nil")
	}
	if err := set.getError(); err != nil {
		t.Fatalf("settle: %v", err)
	}
}

// newLocalExecutor returns an executor whose bubbles belong to t. The caller must Close it.
func newLocalExecutor(t *testing.T, scenario func(*Sim), set *settings) *executor.Local {
	if !set.keepLoggers {
		logs.Redirect()
	}
	var testDone <-chan struct{}
	if ctx := t.Context(); ctx != nil {
		// A context makes this channel on first use, and one that was made in a bubble is fatal in the next.
		testDone = ctx.Done()
	}
	newEngine := func(level record.Level) *engine.Engine {
		if level != record.Plain && full.Available() {
			return engine.New(full.NewFactory(t), testDone)
		}
		return engine.New(plain.NewFactory(t), testDone)
	}
	if set.needsFullControl && !full.Available() {
		scenario = func(s *Sim) {
			s.run.Abort(record.Failure{Kind: record.Unsupported, Name: "NeedsFullControl", Message: "the test has the option sim.NeedsFullControl"})
		}
	}
	return executor.NewLocal(program(scenario, set), set.Options, executor.Host{NewEngine: newEngine, TestFailed: t.Failed})
}

// newSearch returns a search that makes its runs on local, starts no processes and saves nothing.
func newSearch(check executor.CheckID, local *executor.Local, set *settings) *search.Search {
	s := &search.Search{Settings: set.search, Check: check, Capabilities: local.Capabilities(), Local: local}
	s.Seed, s.Bounds = set.Seed, set.bounds
	s.ReplayOptions = triage.ReplayOptions{BreakEvent: set.breakEvent, TracePath: set.tracePath}
	return s
}

// runSearch replays the history that the settings name, or else searches.
func runSearch(ctx context.Context, s *search.Search, set *settings) search.Result {
	switch {
	case set.replayPath != "":
		return s.ReplayFile(ctx, set.replayPath)
	case set.replayData != nil:
		return s.ReplayData(ctx, set.replayData)
	}
	return s.Run(ctx)
}

// formatResult returns the report of the failure, or else the summary.
func formatResult(result *search.Result, set *settings) string {
	switch {
	case result.Failure != nil:
		return result.Failure.Report.String()
	case set.isReplay():
		return fmt.Sprintf("the history passes (%s control)\n", result.Level)
	}
	if explanation := control.Explain(); explanation != "" {
		return result.FormatSummary() + explanation + "\n"
	}
	return result.FormatSummary()
}

// printNotice prints at once, so that the user sees the message even if the test passes
// without -v, or if a panic on some goroutine ends the process.
func printNotice(t testing.TB, format string, args ...any) {
	output := io.Writer(os.Stdout)
	if testing.Verbose() {
		output = t.Output()
	}
	_, _ = fmt.Fprintf(output, "settle: %s: %s\n", t.Name(), fmt.Sprintf(format, args...))
}
