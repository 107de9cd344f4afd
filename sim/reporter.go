package sim

import (
	"fmt"
	"io"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// reporter gives Sim and Step the methods that they share with testing.T.
type reporter struct{ sim *Sim }

// Errorf fails the run, and lets the calling task continue.
func (r reporter) Errorf(format string, args ...any) {
	r.sim.run.Fail(record.Failure{Kind: record.Assertion, Message: fmt.Sprintf(format, args...), Frames: site.Capture().Frames()})
}

// Fatalf fails the run and ends the calling task. Any task may call it.
func (r reporter) Fatalf(format string, args ...any) {
	r.sim.run.Abort(record.Failure{Kind: record.Assertion, Message: fmt.Sprintf(format, args...)})
}

// FailNow is Fatalf with no message of its own.
func (r reporter) FailNow() { r.sim.run.Abort(record.Failure{Kind: record.Assertion}) }

// Failed reports whether the run has failed.
func (r reporter) Failed() bool { return r.sim.run.HasFailed() }

// Helper marks the calling function as a helper, so that a failure in it is reported at its caller's line.
func (r reporter) Helper() { r.sim.run.MarkHelper() }

// Logf adds a line to the trace of the run, which is shown only if it fails.
func (r reporter) Logf(format string, args ...any) {
	if run := r.sim.run; run.IsTracing() {
		run.Log(fmt.Sprintf(format, args...))
	} else if run.Capabilities().ControlsRuntime {
		// A String method may have scheduling points, which traced and untraced runs must both pass.
		_, _ = fmt.Fprintf(io.Discard, format, args...)
	}
}

// Cleanup has f called when the run ends, even by a failure, after the contexts are
// cancelled. The last function added is called first.
func (r reporter) Cleanup(f func()) {
	r.sim.declareAwaitsStop()
	r.sim.run.Cleanup(f)
}

// Misusef ends the run and the calling task, for a mistake in the test and not in the
// system, such as an option out of range. The failure is not shrunk or saved.
func (s *Sim) Misusef(format string, args ...any) {
	s.run.Abort(record.Failure{Kind: record.Misuse, Message: fmt.Sprintf(format, args...)})
}

// ReportMisuse is [Sim.Misusef] that lets the calling task continue. It is for a fake that a
// library calls with a mutex held.
func (s *Sim) ReportMisuse(err error) {
	s.run.Fail(record.Failure{Kind: record.Misuse, Message: err.Error()})
}

// Tracing reports whether the run is made for a report. A fake need not prepare text in any other run.
func (s *Sim) Tracing() bool { return s.run.IsTracing() }
