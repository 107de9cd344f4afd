package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"

	"github.com/settlesim/settle/internal/record"
)

// toEvent is the Delve script that runs to the event, and selects the user's frame.
//
//go:embed debug.star
var toEvent []byte

func debug(args []string) error {
	r := newRequest("debug")
	if err := r.parse(args, 2); err != nil {
		return err
	}
	if n, err := strconv.Atoi(r.words[1]); err != nil || n < 1 {
		return fmt.Errorf("%q is not the number of an event; settle show lists them", r.words[1])
	}
	s, err := r.open(r.words[0])
	if err != nil {
		return err
	}
	if _, err := exec.LookPath("dlv"); err != nil {
		return errors.New("debug needs Delve on the PATH: go install github.com/go-delve/delve/cmd/dlv@latest")
	}
	return withScratch(func(scratch string) error {
		binary, script := filepath.Join(scratch, "replay.test"), filepath.Join(scratch, "event.star")
		fmt.Fprintln(os.Stderr, "settle: building without optimization, which is slow the first time")
		if err := s.buildForDebugger(scratch, binary); err != nil {
			return err
		}
		start := filepath.Join(scratch, "start")
		if err := errors.Join(os.WriteFile(script, toEvent, 0o666), os.WriteFile(start, []byte("source "+script+"\n"), 0o666)); err != nil {
			return err
		}
		delve := exec.Command("dlv", "exec", binary, "--wd", s.dir, "--init", start, "--allow-non-terminal-interactive", "--",
			"-test.run="+s.runPattern(), "-sim.replay="+s.path, "-sim.break="+r.words[1])
		delve.Stdin, delve.Stdout, delve.Stderr = os.Stdin, os.Stdout, os.Stderr
		signal.Notify(make(chan os.Signal, 1), os.Interrupt) // Ctrl-C is for Delve
		return delve.Run()
	})
}

// buildForDebugger builds the test to the path binary. A prebuilt binary is never rebuilt,
// so it takes settle test to get the level of control that go test would.
func (s saved) buildForDebugger(scratch, binary string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	flags := []string{"-c", "-o", binary, "-gcflags=all=-N -l"}
	output, err := s.runTest(self, scratch, flags, nil)
	if err != nil && s.Level == record.Plain { // The patch may not support this toolchain.
		output, err = s.runTest("go", scratch, flags, nil)
	}
	if err != nil {
		return fmt.Errorf("cannot build the test: %w\n%s", err, output)
	}
	return nil
}
