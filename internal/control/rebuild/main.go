// Rebuild builds a running stock test binary again, with the runtime patch. Package launch
// runs it as
//
//	rebuild rebuild PARENT_ID BINARY [ARGUMENT ...]
//
// It puts the new binary in [launch.OutputDirectory], or prints to standard error why it
// cannot. It exits with status 0 in both cases, since go run adds text to any other status.
// It is also the -toolexec program of the builds that it starts.
//
// It imports no module but Settle, so it needs no entry in the user's go.mod or go.sum.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/settlesim/settle/internal/control/launch"
)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) >= 3 && args[0] == "rebuild":
		err = runRebuild(args[1], args[2], args[3:])
	case len(args) >= 2 && args[0] == "toolexec":
		err = runTool(args[1], args[2:])
	default:
		err = errors.New("usage: rebuild rebuild PARENT_ID BINARY [ARGUMENT ...], or rebuild toolexec TOOL [ARGUMENT ...]")
	}
	if err != nil {
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !exit.Exited() { // A tool prints its own errors.
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(1)
	}
}

func runRebuild(parent, stockPath string, testArgs []string) error {
	parentID, err := strconv.Atoi(parent)
	if err != nil {
		return fmt.Errorf("PARENT_ID: %w", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // This returns when the stock binary dies.
		stop()
	}()
	timeout := getRebuildTimeout(testArgs)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not finish in %v, and go test kills a test binary "+
		"one minute after its -timeout. Run the command again: the packages compiled so far are cached", timeout))
	defer cancel()

	r := &rebuilder{
		parentID:        parentID,
		parent:          launch.FindGoCommand(parentID),
		outputDirectory: filepath.Join(filepath.Dir(stockPath), launch.OutputDirectory),
	}
	switch err := r.rebuild(ctx, stockPath); {
	case err == nil:
	case ctx.Err() != nil:
		// A fallback would make the level of control depend on the speed of the machine.
		message := fmt.Sprintf("settle: the build for full control was stopped: %v\n", context.Cause(ctx))
		return os.WriteFile(filepath.Join(r.outputDirectory, launch.AbortFile), []byte(message), 0o666)
	default:
		fmt.Fprintln(os.Stderr, err)
		if r.hidesOutput() {
			_ = writeToGoCommand(r.parent, fmt.Sprintf("settle: %s has only plain control because %v\n", r.stock.importPath, err))
		}
	}
	return nil
}

const (
	// killDelay is slightly less than the time by which go test lets a binary outlive its -timeout.
	killDelay = 55 * time.Second
	// maxRebuildTime applies where go test sets no limit.
	maxRebuildTime = time.Hour
)

// getRebuildTimeout returns the time that a rebuild has before go test kills the binary that got testArgs.
func getRebuildTimeout(testArgs []string) time.Duration {
	timeout := maxRebuildTime
	for _, arg := range testArgs {
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "-test.bench", "-test.fuzz":
			if value != "" {
				return maxRebuildTime
			}
		case "-test.timeout":
			if testTimeout, _ := time.ParseDuration(value); testTimeout > 0 {
				timeout = min(testTimeout, maxRebuildTime) + killDelay
			}
		}
	}
	return timeout
}
