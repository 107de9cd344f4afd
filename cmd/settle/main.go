// Settle inspects saved histories, explores tests that use testing/synctest, and builds
// test binaries that have full control. Tests that import package sim need only go test.
//
// Install it in a module with
//
//	go get -tool github.com/settlesim/settle/cmd/settle
//
// and run "go tool settle help" for its commands.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

type command struct {
	name, args, summary string
	run                 func(args []string) error
}

func commands() []command {
	return []command{
		{"test", "[go test arguments]", "go test that also explores synctest.Test; with -c, build a binary that has full control", test},
		{"show", "HISTORY", "replay a saved history, and print its whole trace with the events' numbers", show},
		{"timeline", "[-o FILE] HISTORY", "replay a saved history, and draw it as an HTML file", drawTimeline},
		{"debug", "HISTORY EVENT", "replay a saved history in Delve, and stop at the event with this number", debug},
		{"trace", "HISTORY", "replay a saved history, and print a recording for diff, show or timeline", trace},
		{"diff", "HISTORY|TRACE HISTORY|TRACE", "show the first event in which two runs differ", diff},
		{"regress", "[-name TestName] HISTORY", "print a saved history as a Go test", regress},
		{"goflags", "", "print the GOFLAGS that give prebuilt test binaries, as of editors and Delve, full control", goflags},
		{"toolexec", "tool [arguments]", "run a build tool with the patch; the go command calls this", toolexec},
	}
}

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) (status int) {
	if len(args) == 0 {
		usage(os.Stderr)
		return 2
	}
	for _, c := range commands() {
		if c.name == args[0] {
			return reportError(c.run(args[1:]))
		}
	}
	switch args[0] {
	case "help", "-h", "-help", "--help":
		usage(os.Stdout)
		return 0
	}
	fmt.Fprintf(os.Stderr, "settle: unknown command %q\n\n", args[0])
	usage(os.Stderr)
	return 2
}

func usage(w io.Writer) {
	_, _ = fmt.Fprintln(w, "Usage:")
	for _, c := range commands() {
		_, _ = fmt.Fprintf(w, "\n  settle %s %s\n      %s\n", c.name, c.args, c.summary)
	}
}

// reportError prints err, and returns the exit status. A child that failed has said why itself.
func reportError(err error) (status int) {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() && err == error(exit) { //nolint:errorlint // A wrapped one has more to say.
		return exit.ExitCode()
	}
	fmt.Fprintln(os.Stderr, "settle:", err)
	return 1
}
