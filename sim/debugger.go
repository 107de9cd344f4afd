package sim

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"time"
)

// debuggerWatchdogTimeout is the least watchdog timeout under -sim.break. The watchdog does not
// count the time for which a debugger holds the process, but each single step lets
// it run for a moment.
const debuggerWatchdogTimeout = 2 * time.Minute

// stopDebugger is known to settle debug, which then selects the frame at that location.
//
//go:noinline
func stopDebugger(file string, line int) {
	runtime.Breakpoint()
	runtime.KeepAlive(file)
	runtime.KeepAlive(line)
}

// checkDebuggerAttached returns an error if the system says that no debugger is attached,
// because a breakpoint would then end the process.
func checkDebuggerAttached() error {
	if status, _ := os.ReadFile("/proc/self/status"); bytes.Contains(status, []byte("TracerPid:\t0\n")) {
		return errors.New("no debugger is attached; use settle debug, or give this flag to a test that Delve or your editor runs")
	}
	return nil
}
