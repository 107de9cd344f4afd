//go:build !unix

package launch

import (
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
)

const (
	separator     = string(os.PathSeparator)
	listSeparator = os.PathListSeparator
	goExecutable  = "go.exe"
)

func isAbsolute(path string) bool { return filepath.IsAbs(path) }

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// readFile returns as much of a file as can be read.
func readFile(path string) string {
	contents, _ := os.ReadFile(path)
	return string(contents)
}

// runCommand runs words in directory, with standard error redirected to stderrPath.
// Its standard input is a pipe that reaches end of file if this process dies.
func runCommand(words []string, directory, stderrPath string) error {
	stderr, err := os.Create(stderrPath)
	if err != nil {
		return err
	}
	defer func() { _ = stderr.Close() }()
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = directory, os.Stdout, stderr
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	return cmd.Run()
}

// execute runs words as a child, since this system cannot replace a process, and exits
// with the child's status. It returns only if the child does not start.
func execute(words []string) error {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // The console interrupts the child too.
	_ = cmd.Wait()
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}

// readLink returns the target of a symbolic link, or "" on error.
func readLink(path string) string {
	target, _ := os.Readlink(path)
	return target
}
