package sim

import (
	"context"
	"flag"
	"os"
	"syscall"
	"testing"
	"time"
)

// getSearchDeadline returns the time at which a timed search should end, so that the tests after it
// still fit into go test's -timeout, or zero if there is none. Timed searches may use the first four
// fifths of the timeout freely. After that, each gets a sixteenth of what remains.
func getSearchDeadline(t *testing.T) time.Time {
	deadline, ok := t.Deadline()
	if !ok {
		return time.Time{}
	}
	timeout, _ := time.ParseDuration(flag.Lookup("test.timeout").Value.String())
	remaining := time.Until(deadline)
	return time.Now().Add(max(remaining-timeout/5, remaining/16))
}

// withTestDeadline returns a context that ends early enough before go test's -timeout to leave time for a report.
func withTestDeadline(ctx context.Context, t *testing.T) (context.Context, context.CancelFunc) {
	const maxMargin = 10 * time.Second
	if deadline, ok := t.Deadline(); ok {
		return context.WithDeadline(ctx, deadline.Add(-min(time.Until(deadline)/5, maxMargin)))
	}
	return context.WithCancel(ctx)
}

// exitAfterInterrupt gives the interrupt its usual effect, now that everything is saved. If other
// searches are still saving, the last of them ends the process. It does not return.
func exitAfterInterrupt(stopSignals func()) {
	stopSignals()
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(syscall.SIGTERM) == nil {
		time.Sleep(time.Minute)
	}
	os.Exit(1)
}
