package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/settlesim/settle/internal/control/launch"
	"github.com/settlesim/settle/internal/patch"
)

// A rebuilder rebuilds one stock binary. Its errors complete the sentence
// "Plain control is in use because", and then say how to get full control.
type rebuilder struct {
	parentID        int
	parent          launch.GoCommand
	outputDirectory string

	stock       stockBinary
	environment goEnvironment
	cache       cache
}

// goEnvironment is the part of go env that a rebuild needs.
type goEnvironment struct{ GOARCH, GOCACHE, GOFLAGS, GOOS, GOROOT, GOVERSION string }

// rebuild creates the patched binary in r.outputDirectory, under the name of the stock binary.
func (r *rebuilder) rebuild(ctx context.Context, stockPath string) error {
	if err := r.readInputs(ctx, stockPath); err != nil {
		return fmt.Errorf("preparing to rebuild the test failed: %w. %s", err, launch.ExplicitAdvice)
	}
	output := filepath.Join(r.outputDirectory, r.stock.name)
	entry := r.cache.getBinaryEntry(r.stock)
	if entry.load(output) == nil {
		return nil
	}
	toolchain := patch.Toolchain{Root: r.environment.GOROOT, Version: r.environment.GOVERSION, Arch: r.environment.GOARCH}
	if err := toolchain.Check(); err != nil {
		return fmt.Errorf("the runtime patch does not support this toolchain: %w.", err) //nolint:staticcheck // The error is whole sentences.
	}
	command, err := r.selectCommand(ctx)
	if err != nil {
		return err
	}
	unverified := output + ".unverified"
	if err := r.buildPatched(ctx, command, unverified); err != nil {
		return err
	}
	// The proof comes after the build, so that it also detects a file that was edited meanwhile.
	if err := r.proveSameProgram(ctx, command); err != nil {
		return err
	}
	if err := os.Rename(unverified, output); err != nil {
		return fmt.Errorf("saving the rebuilt test failed: %w. %s", err, launch.ExplicitAdvice)
	}
	_ = entry.store(output) // Without the entry, the next run links again.
	return nil
}

func (r *rebuilder) readInputs(ctx context.Context, stockPath string) (err error) {
	if r.stock, err = readStockBinary(stockPath); err != nil {
		return err
	}
	output, err := exec.CommandContext(ctx, "go", "env", "-json", "GOARCH", "GOCACHE", "GOFLAGS", "GOOS", "GOROOT", "GOVERSION").Output()
	if err == nil {
		err = json.Unmarshal(output, &r.environment)
	}
	if err != nil {
		return fmt.Errorf("go env: %w", err)
	}
	r.cache, err = openCache(r.environment.GOCACHE)
	return err
}

// buildPatched links the test with the patch, to the path output. The first build of a
// configuration compiles the standard library, so other packages wait for it.
func (r *rebuilder) buildPatched(ctx context.Context, command goTestCommand, output string) error {
	marker := r.cache.getConfigurationMarker(r.stock)
	unlock := marker.lockUnlessSet(ctx)
	defer unlock()
	isFirst := !marker.isSet()
	runtimeFile := filepath.Join(r.outputDirectory, "compiling-runtime")
	stopNotice := r.announceWhenCreated(runtimeFile, "settle: compiling the standard library with the runtime patch, for full control. "+
		"This takes about a minute, once for each set of build flags.\n")
	defer stopNotice()
	if err := r.runGoTest(ctx, command, toolJob{Patch: true, Output: output, RuntimeFile: runtimeFile}); err != nil {
		return fmt.Errorf("building the test with the runtime patch failed: %w\nFor full control, fix that error.", err) //nolint:staticcheck // The error is whole sentences.
	}
	if isFirst {
		if platform := r.environment.GOOS + "/" + r.environment.GOARCH; platform != testedPlatform {
			if err := r.runSelfCheck(ctx, command); err != nil {
				return fmt.Errorf("the runtime patch failed its self-check on %s: %w\nFor full control, run the test on %s.", platform, err, testedPlatform) //nolint:staticcheck // The error is whole sentences.
			}
		}
		marker.set()
	}
	return nil
}

// proveSameProgram returns an error unless command, without the patch, would link the stock
// binary from the same inputs. It takes the packages from the build cache, and links nothing.
func (r *rebuilder) proveSameProgram(ctx context.Context, command goTestCommand) error {
	output := filepath.Join(r.outputDirectory, "buildid.txt")
	err := r.runGoTest(ctx, command, toolJob{Output: output})
	buildID, _ := os.ReadFile(output)
	_ = os.Remove(output)
	if err == nil && !r.stock.hasLinkActionID(string(buildID)) {
		err = errors.New("a file was edited during the build, or a build flag could not be recovered")
	}
	if err != nil {
		return fmt.Errorf("`go test %s` does not reproduce the running binary: %w. %s",
			strings.Join(slices.Concat(command.Flags, command.Packages), " "), err, launch.ExplicitAdvice)
	}
	return nil
}

// testedPlatform is the platform on which Settle's tests run the patch. Every other needs the self-check.
const testedPlatform = "linux/amd64"

const selfCheckTimeout = time.Minute

// runSelfCheck builds the command selfcheck with the patch, and runs it.
func (r *rebuilder) runSelfCheck(ctx context.Context, command goTestCommand) error {
	program := filepath.Join(r.outputDirectory, "selfcheck")
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	flags := slices.DeleteFunc(slices.Clone(command.Flags), func(flag string) bool {
		return strings.HasPrefix(flag, "-cover") || strings.HasPrefix(flag, "-fuzz=") || strings.HasPrefix(flag, "-o=")
	})
	args := slices.Concat(flags, []string{"-o", program, "github.com/settlesim/settle/internal/control/selfcheck"})
	if output, err := r.runGo(ctx, command, toolJob{Patch: true}, "build", args); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	ctx, cancel := context.WithTimeout(ctx, selfCheckTimeout)
	defer cancel()
	if output, err := exec.CommandContext(ctx, program).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, truncateOutput(string(output)))
	}
	return nil
}
