package gotest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/settlesim/settle/internal/control/launch"
	"github.com/settlesim/settle/internal/patch"
)

// A ToolCall is one call of a build tool that the go command routes through -toolexec.
type ToolCall struct {
	Wrapper []string // another -toolexec command that runs the tool, if any
	Tool    string
	Args    []string
}

// IsLink reports whether the call links a binary.
func (c ToolCall) IsLink() bool {
	return strings.TrimSuffix(filepath.Base(c.Tool), ".exe") == "link" && !slices.Equal(c.Args, []string{"-V=full"})
}

func (c ToolCall) getWords() []string { return slices.Concat(c.Wrapper, []string{c.Tool}, c.Args) }

// Run runs the tool as the go command asked.
func (c ToolCall) Run() error {
	words := c.getWords()
	return RunAttached(words[0], words[1:])
}

// RunPatched runs the tool with the runtime patch. It marks a linked binary with kind.
func (c ToolCall) RunPatched(kind launch.BuildKind) (err error) {
	toolchain := patch.Toolchain{
		Root: cmp.Or(os.Getenv("GOROOT"), filepath.Join(c.Tool, "..", "..", "..", "..")),
		Arch: cmp.Or(os.Getenv("GOARCH"), runtime.GOARCH),
	}
	switch {
	case patch.AsksVersion(c.Tool, c.Args):
		return c.printPatchedVersion(toolchain)
	case c.IsLink():
		c.Args = slices.Concat([]string{kind.GetLinkerFlag()}, c.Args)
	default:
		if c.Args, err = toolchain.Rewrite(c.Tool, c.Args); err != nil {
			return err
		}
	}
	return c.Run()
}

// printPatchedVersion prints the compiler's version with the patch's ID, if the patch fits toolchain.
func (c ToolCall) printPatchedVersion(toolchain patch.Toolchain) error {
	words := c.getWords()
	answer, err := exec.Command(words[0], words[1:]...).Output()
	if err != nil {
		return fmt.Errorf("asking %s for its version: %w", c.Tool, err)
	}
	toolchain.Version = strings.TrimSpace(strings.TrimPrefix(string(answer), "compile version "))
	if err := toolchain.Check(); err != nil {
		return err
	}
	_, err = fmt.Println(patch.MarkVersion(string(answer)))
	return err
}

// RunAttached runs a program with the standard streams of this process, and forwards termination signals to it.
func RunAttached(name string, args []string) error {
	cmd := exec.Command(name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	defer close(signals)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		for s := range signals {
			_ = cmd.Process.Signal(s) // The program may have exited already.
		}
	}()
	return cmd.Wait()
}
