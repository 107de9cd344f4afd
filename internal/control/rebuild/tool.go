package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/control/launch"
	"github.com/settlesim/settle/internal/gotest"
)

// jobVariable names the file that holds the toolJob of a build.
const jobVariable = "SETTLE_REBUILD_JOB"

// A toolJob says what this program does as the -toolexec of one build.
type toolJob struct {
	Patch   bool     // whether to compile with the runtime patch
	Wrapper []string // the user's own -toolexec

	RuntimeFile string // if set, is created when package runtime is compiled

	// If Test is set, only that binary is built, and go test runs nothing.
	Test        string   // its import path, which ends in ".test"
	Packages    []string // the import paths of its packages
	Output      string   // receives the binary, or without Patch the build ID of its link
	SuccessFile string   // is created when Output is complete
}

// skippedStatus is the exit status of a tool call whose result the go command must not use.
const skippedStatus = 86

// runTool runs a tool for the go command. It does not return if the go command must not use the result.
//
// go test -c would not do in place of this: it links with other flags, and builds every package that it is given.
func runTool(tool string, args []string) error {
	var job toolJob
	encodedJob, err := os.ReadFile(os.Getenv(jobVariable))
	if err == nil {
		err = json.Unmarshal(encodedJob, &job)
	}
	if err != nil {
		return fmt.Errorf("reading the file that %s names: %w", jobVariable, err)
	}
	call := gotest.ToolCall{Wrapper: job.Wrapper, Tool: tool, Args: args}
	description := os.Getenv("TOOLEXEC_IMPORTPATH")
	switch {
	case job.Test == "" || slices.Equal(args, []string{"-V=full"}):
	case !job.needsPackage(description):
		os.Exit(skippedStatus)
	case call.IsLink():
		if err := job.link(call); err != nil {
			return err
		}
		os.Exit(skippedStatus)
	case description == "runtime" && job.RuntimeFile != "":
		_ = os.WriteFile(job.RuntimeFile, nil, 0o666) // It only triggers a notice.
	}
	if job.Patch {
		return call.RunPatched(launch.AutomaticBuild)
	}
	return call.Run()
}

// needsPackage reports whether job.Test needs the package that the go command describes as
// "path" or "path [binary]". The description is empty for a tool call that serves no single package.
func (job toolJob) needsPackage(description string) bool {
	importPath, binary, _ := strings.Cut(strings.TrimSuffix(description, "]"), " [")
	if strings.HasSuffix(binary, ".test") && binary != job.Test {
		return false
	}
	return importPath == "" || slices.Contains(job.Packages, importPath)
}

// link writes job.Output and job.SuccessFile in place of the linker's output.
func (job toolJob) link(call gotest.ToolCall) error {
	outputIndex := slices.Index(call.Args, "-o") + 1
	buildIDIndex := slices.IndexFunc(call.Args, func(arg string) bool { return strings.HasPrefix(arg, "-buildid=") })
	var err error
	switch {
	case outputIndex == 0 || buildIDIndex < 0:
		err = fmt.Errorf("expected -o and -buildid among the linker's arguments %q", call.Args)
	case job.Patch:
		call.Args[outputIndex] = job.Output
		err = call.RunPatched(launch.AutomaticBuild)
	default:
		err = os.WriteFile(job.Output, []byte(strings.TrimPrefix(call.Args[buildIDIndex], "-buildid=")), 0o666)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(job.SuccessFile, nil, 0o666)
}
