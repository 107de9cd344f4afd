package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/settlesim/settle/internal/control/launch"
	"github.com/settlesim/settle/internal/gotest"
)

// hidesOutput reports whether go test may withhold what the test binary prints.
func (r *rebuilder) hidesOutput() bool {
	return r.parent.ProcessID == 0 || len(gotest.ParseBuild("", r.parent.Args).Packages) > 0
}

// announceWhenCreated shows text to the user if the file at path appears before stop is called.
// If the user cannot be reached directly, text goes to the test's output.
func (r *rebuilder) announceWhenCreated(path, text string) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for ; ctx.Err() == nil; time.Sleep(pollInterval) {
			if _, err := os.Stat(path); err == nil {
				if !r.hidesOutput() || writeToGoCommand(r.parent, text) != nil {
					fmt.Print(text)
				}
				return
			}
		}
	}()
	return stop
}

// writeToGoCommand writes text to the standard error of command, or to the terminal if command is unknown.
func writeToGoCommand(command launch.GoCommand, text string) error {
	path := "/dev/tty"
	if command.ProcessID != 0 {
		path = fmt.Sprintf("/proc/%d/fd/2", command.ProcessID)
	}
	// Opening a regular file again gives it a second offset, so the go command would overwrite text.
	if info, err := os.Stat(path); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) == 0 {
		return errors.Join(err, fmt.Errorf("%s is not a terminal or a pipe", path))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
