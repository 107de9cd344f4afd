package launch

import (
	"slices"
	"strconv"
	"syscall"
)

// Variable is the environment variable that selects the level of control.
const Variable = "SIM_CONTROL"

// The values of [Variable].
const (
	Auto  = "auto"
	Plain = "plain"
	Full  = "full"
)

// FallbackVariable is set by a stock binary whose rebuild failed, to its path, a newline and the reason.
const FallbackVariable = "SETTLE_FALLBACK"

// GoTestArgument is an argument that go test passes to every binary that it starts.
const GoTestArgument = "-test.paniconexit0"

// A BuildKind says whether a binary has the runtime patch, and at whose request.
type BuildKind string

// The kinds of build.
const (
	StockBuild     BuildKind = ""
	AutomaticBuild BuildKind = "automatic" // by the command rebuild
	ExplicitBuild  BuildKind = "explicit"  // by settle test, or with the flags of settle goflags
)

// buildKind is set by the linker. Unlike an environment variable, it holds in exactly
// the processes that run this binary.
var buildKind string

// GetBuildKind returns the kind of the running binary.
func GetBuildKind() BuildKind { return BuildKind(buildKind) }

// GetLinkerFlag returns the linker flag that marks a binary as being of this kind.
func (kind BuildKind) GetLinkerFlag() string {
	return "-X=" + controlPackage + "/launch.buildKind=" + string(kind)
}

const controlPackage = "github.com/settlesim/settle/internal/control"

// The command rebuild leaves its result in OutputDirectory, which is beside the stock
// binary and is removed with it by go test.
const (
	OutputDirectory = "settle-rebuild"
	// AbortFile, if it exists, holds an error that permits no fallback.
	AbortFile = "abort.txt"
	// reasonFile is the command's standard error.
	reasonFile = "reason.txt"
)

// decision is written once, during initialization.
var decision struct {
	isMade         bool
	requestedLevel string
	fallbackReason string
}

// GetRequestedLevel returns the value that [Variable] had when the process started.
func GetRequestedLevel() string { return decision.requestedLevel }

// GetFallbackReason returns why this process tried and failed to replace itself, or "" if it did not try.
func GetFallbackReason() string { return decision.fallbackReason }

// ReplaceProcess rebuilds the running binary and executes the result with args, if it is a
// stock binary that go test started. In that case it returns only on failure, with the reason.
// Only the first call makes an attempt.
func ReplaceProcess(args []string) (fallbackReason string) {
	if !decision.isMade {
		decision.isMade = true
		decision.requestedLevel, _ = syscall.Getenv(Variable)
		if needsRebuild(args) {
			decision.fallbackReason = rebuildAndExecute(args)
		}
	}
	return decision.fallbackReason
}

func needsRebuild(args []string) bool {
	if GetBuildKind() != StockBuild || !slices.Contains([]string{"", Auto, Full}, decision.requestedLevel) ||
		!slices.Contains(args, GoTestArgument) {
		return false
	}
	// A fuzz worker has the arguments of its parent, which has made the attempt.
	inherited, _ := syscall.Getenv(FallbackVariable)
	if failedBinary, _, _ := cut(inherited, '\n'); failedBinary == args[0] || failedBinary != "" && failedBinary == getExecutable() {
		return false
	}
	directory, _ := splitPath(args[0])
	return directory != "" && fileExists(directory+"importcfg.link") && fileExists(directory+"_testmain.go")
}

// ExplicitAdvice ends the reason for a fallback that a build with the patch from the start would avoid.
const ExplicitAdvice = "For full control, run `go run github.com/settlesim/settle/cmd/settle test`."

// rebuildAndExecute returns only on failure, with the reason.
func rebuildAndExecute(args []string) (fallbackReason string) {
	goPath := findGoExecutable()
	if goPath == "" {
		return "no go command is on the PATH to rebuild the test with. For full control, add the bin directory of Go to PATH."
	}
	directory, name := splitPath(args[0])
	output := directory + OutputDirectory + separator
	if err := syscall.Mkdir(output, 0o777); err != nil {
		return "creating " + output + " failed: " + err.Error() + ". " + ExplicitAdvice
	}

	// These flags cancel those in GOFLAGS that would slow the command down or keep it from running.
	parentID := syscall.Getppid()
	parent := FindGoCommand(parentID)
	words := slices.Concat(
		[]string{goPath, "run", "-a=false", "-n=false", "-x=false", "-v=false", "-work=false", "-json=false",
			"-race=false", "-asan=false", "-msan=false", "-cover=false", "-toolexec=", "-exec=", "-buildvcs=false"},
		parent.GetModuleFlags(),
		[]string{controlPackage + "/rebuild", "rebuild", strconv.Itoa(parentID)}, args)
	err := runCommand(words, parent.Directory, output+reasonFile)
	if message := readFile(output + AbortFile); message != "" {
		_, _ = syscall.Write(syscall.Stderr, []byte(message))
		syscall.Exit(1)
	}
	stderr := trimNewlines(readFile(output + reasonFile))
	switch {
	case err != nil:
		return "the command that rebuilds the test failed (" + err.Error() + "):\n" + stderr + "\n" + ExplicitAdvice
	case !fileExists(output + name):
		return stderr
	}
	// A test that starts os.Args[0], as the fuzzer does, must get the rebuilt binary too.
	err = execute(slices.Concat([]string{output + name}, args[1:]))
	return "executing the rebuilt test failed: " + err.Error() + ". " + ExplicitAdvice
}

// findGoExecutable returns the path of the go command, or "". go test puts its own directory first in PATH.
func findGoExecutable() string {
	directories, _ := syscall.Getenv("PATH")
	for _, directory := range split(directories, listSeparator) {
		if path := directory + separator + goExecutable; isAbsolute(directory) && fileExists(path) {
			return path
		}
	}
	return ""
}
