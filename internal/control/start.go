package control

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/control/launch"
	"github.com/settlesim/settle/internal/rt"
)

// Start decides the level of control of a test binary. Call it from init. It does not
// return if it replaces the process, or if SIM_CONTROL cannot be satisfied.
func Start() {
	reason := launch.ReplaceProcess(os.Args)
	if err := checkRequest(os.Getenv(launch.Variable), rt.Patched()); err != nil {
		fmt.Fprintln(os.Stderr, "settle:", err)
		os.Exit(1)
	}
	if reason != "" {
		_ = os.Setenv(launch.FallbackVariable, getFallbackPrefix()+reason) // On failure, workers report a less specific reason.
		fmt.Fprintln(os.Stderr, "settle:", Explain())
		// go test caches no result without a test log. The cause may be temporary, and a cached pass would hide it.
		os.Args = slices.DeleteFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "-test.testlogfile=") })
	}
}

// checkRequest returns an error if the value of SIM_CONTROL is invalid, or contradicts isPatched.
func checkRequest(value string, isPatched bool) error {
	switch {
	case value != "" && value != launch.Auto && value != launch.Plain && value != launch.Full:
		return fmt.Errorf("%s=%q: expected auto, plain or full", launch.Variable, value)
	case value == launch.Full && !isPatched:
		return fmt.Errorf("%s=full does not allow a fallback to plain control, and %s", launch.Variable, getFallbackReason())
	case value == launch.Plain && isPatched:
		return fmt.Errorf("%s=plain, but this test binary was built with the runtime patch. "+
			"Unset the variable, or build the test without `settle test -c` and without the GOFLAGS of `settle goflags`", launch.Variable)
	}
	return nil
}

// RecordCacheInput makes SIM_CONTROL part of the key of go test's result cache. Call it
// from a test: go test does not record the variables that are read during initialization.
func RecordCacheInput() { _ = os.Getenv(launch.Variable) }

// getFallbackReason returns a clause that says why this stock binary was not replaced,
// followed by a sentence that says how to get full control.
func getFallbackReason() string {
	if reason := launch.GetFallbackReason(); reason != "" {
		return reason
	}
	if reason, ok := strings.CutPrefix(os.Getenv(launch.FallbackVariable), getFallbackPrefix()); ok {
		return reason
	}
	if launch.GetRequestedLevel() == launch.Plain {
		return launch.Variable + "=plain is set. Unset it to get full control."
	}
	return "this binary was not started by `go test`, and a prebuilt binary is never rebuilt. " +
		"For full control, run `go test`, or build the binary with `" + strings.Join(findSettleCommand(), " ") + " test -c`."
}

// getFallbackPrefix returns the start of a value of launch.FallbackVariable that this binary set.
// Any other program that inherits the variable ignores it.
func getFallbackPrefix() string {
	executable, _ := os.Executable()
	return executable + "\n"
}
