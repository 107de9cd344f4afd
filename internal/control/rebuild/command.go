package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/settlesim/settle/internal/control/launch"
	"github.com/settlesim/settle/internal/gotest"
)

// A goTestCommand is a go test command that may have built the stock binary.
type goTestCommand struct {
	gotest.Build
	directory, pwd string
}

// selectCommand returns the command that built the stock binary.
func (r *rebuilder) selectCommand(ctx context.Context) (command goTestCommand, err error) {
	if r.parent.Directory != "" {
		return r.newCommand(r.parent.Args, r.parent.Directory, r.parent.PWD), nil
	}
	for _, command = range r.guessCommands(ctx) {
		if err = r.proveSameProgram(ctx, command); err == nil {
			break
		}
	}
	return command, err
}

func (r *rebuilder) newCommand(args []string, directory, pwd string) goTestCommand {
	build := gotest.ParseBuild(r.environment.GOFLAGS, args)
	build.Packages = build.SelectPackages(r.stock.importPath)
	return goTestCommand{build, directory, pwd}
}

// guessCommands returns candidates for a system without /proc, where this process runs in the
// package's directory. ps has the parent's arguments, but not their quoting or its directory.
// The build information has exact values, but only of some flags.
func (r *rebuilder) guessCommands(ctx context.Context) (commands []goTestCommand) {
	directory, _ := os.Getwd()
	line, _ := exec.CommandContext(ctx, "ps", "-ww", "-o", "args=", "-p", strconv.Itoa(r.parentID)).Output()
	if args, ok := launch.CutTestArgs(strings.Fields(string(line))); ok {
		for _, ancestor := range listModuleAncestors(directory) {
			commands = append(commands, r.newCommand(args, ancestor, ancestor))
		}
	}
	return append(commands, r.newCommand(r.stock.getRecordedFlags(), directory, directory))
}

// listModuleAncestors returns directory and its ancestors, up to the outermost that has a go.mod or go.work.
func listModuleAncestors(directory string) []string {
	var ancestors []string
	count := 1
	for previous := ""; directory != previous; previous, directory = directory, filepath.Dir(directory) {
		ancestors = append(ancestors, directory)
		for _, name := range []string{"go.mod", "go.work"} {
			if _, err := os.Stat(filepath.Join(directory, name)); err == nil {
				count = len(ancestors)
			}
		}
	}
	return ancestors[:count]
}

// runGoTest runs command as far as the link of the stock binary's package, which writes job.Output.
func (r *rebuilder) runGoTest(ctx context.Context, command goTestCommand, job toolJob) error {
	job.Test, job.Packages = r.stock.importPath+".test", r.stock.packages
	job.SuccessFile = filepath.Join(r.outputDirectory, "linked")
	// With -count=1, a cached test result does not take the place of the link.
	output, err := r.runGo(ctx, command, job, "test", slices.Concat(command.Flags, []string{"-vet=off", "-count=1"}, command.Packages))
	switch {
	case os.Remove(job.SuccessFile) == nil:
		return nil
	case output == "":
		return errors.Join(errors.New("go test did not link "+job.Test), err)
	}
	return errors.New("\n" + output)
}

// interruptDelay is how long the go command has to exit after an interrupt.
const interruptDelay = 2 * time.Second

// runGo runs a subcommand of go in the directory of command, with this program as its -toolexec.
func (r *rebuilder) runGo(ctx context.Context, command goTestCommand, job toolJob, subcommand string, args []string) (stderr string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	toolexec, err := gotest.ToolexecFlag(self)
	if err != nil {
		return "", err
	}
	job.Wrapper = command.Toolexec
	encodedJob, err := json.Marshal(job)
	if err != nil {
		return "", err
	}
	jobPath := filepath.Join(r.outputDirectory, "job.json")
	if err := os.WriteFile(jobPath, encodedJob, 0o666); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{subcommand, toolexec}, args)...)
	cmd.Dir = command.directory
	// command includes the relevant part of GOFLAGS. A blank value overrides go env -w, and an empty one does not.
	// The outer go test removes GOTMPDIR even if this one is killed.
	cmd.Env = append(os.Environ(), "GOFLAGS= ", "PWD="+command.pwd, "GOTMPDIR="+r.outputDirectory, jobVariable+"="+jobPath)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, interruptDelay
	var output strings.Builder
	cmd.Stderr = &output
	err = cmd.Run()
	return truncateOutput(removeSkippedCalls(output.String())), err
}

// removeSkippedCalls removes what the go command prints about the tool calls that [runTool] skipped.
func removeSkippedCalls(output string) string {
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
		return strings.HasSuffix(line, "exit status "+strconv.Itoa(skippedStatus))
	})
	return strings.Join(lines, "\n")
}

// maxOutputLineCount bounds the output of a program that an error quotes.
const maxOutputLineCount = 20

func truncateOutput(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	if len(lines) > maxOutputLineCount {
		lines = append(lines[:maxOutputLineCount], "...")
	}
	return strings.Join(lines, "\n")
}
