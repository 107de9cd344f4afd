//go:build unix

package launch

import (
	"errors"
	"strconv"
	"syscall"
)

const (
	separator     = "/"
	listSeparator = ':'
	goExecutable  = "go"
)

func isAbsolute(path string) bool { return path != "" && path[0] == '/' }

func fileExists(path string) bool { return syscall.Stat(path, new(syscall.Stat_t)) == nil }

// readFile returns as much of a file as can be read.
func readFile(path string) string {
	file, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = syscall.Close(file) }()
	var contents []byte
	for buffer := make([]byte, 4096); ; {
		length, _ := syscall.Read(file, buffer)
		if length <= 0 {
			return string(contents)
		}
		contents = append(contents, buffer[:length]...)
	}
}

// runCommand runs words in directory, with standard error redirected to stderrPath.
// Its standard input is a pipe that reaches end of file if this process dies.
func runCommand(words []string, directory, stderrPath string) error {
	stderr, err := syscall.Open(stderrPath, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_CLOEXEC, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Close(stderr) }()
	pipe := make([]int, 2)
	if err := syscall.Pipe(pipe); err != nil {
		return err
	}
	for _, end := range pipe {
		syscall.CloseOnExec(end)
		defer func() { _ = syscall.Close(end) }()
	}
	processID, err := syscall.ForkExec(words[0], words, &syscall.ProcAttr{
		Dir: directory, Env: syscall.Environ(), Files: []uintptr{uintptr(pipe[0]), uintptr(syscall.Stdout), uintptr(stderr)},
	})
	if err != nil {
		return err
	}
	var status syscall.WaitStatus
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		_, err = syscall.Wait4(processID, &status, 0, nil)
	}
	switch {
	case err != nil:
		return err
	case status.Signaled():
		return errors.New("signal: " + status.Signal().String())
	case status.ExitStatus() != 0:
		return errors.New("exit status " + strconv.Itoa(status.ExitStatus()))
	}
	return nil
}

// execute replaces the process. It returns only on failure.
func execute(words []string) error { return syscall.Exec(words[0], words, syscall.Environ()) }

// readLink returns the target of a symbolic link, or "" on error.
func readLink(path string) string {
	buffer := make([]byte, 4096)
	length, err := syscall.Readlink(path, buffer)
	if err != nil {
		return ""
	}
	return string(buffer[:length])
}
