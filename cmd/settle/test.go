package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/settlesim/settle/internal/control/launch"
	"github.com/settlesim/settle/internal/gotest"
)

func test(args []string) error {
	if os.Getenv(launch.Variable) == launch.Plain {
		return gotest.RunAttached("go", append([]string{"test"}, args...))
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "settle-test-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if args, err = gotest.Args(self, args, scratch, os.Stderr); err != nil {
		return err
	}
	return gotest.RunAttached("go", args)
}

func goflags(args []string) error {
	if len(args) > 0 {
		return errors.New("goflags takes no arguments")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	flag, err := gotest.ToolexecFlag(self)
	if err != nil {
		return err
	}
	_, err = fmt.Println(strings.TrimSpace(os.Getenv("GOFLAGS") + " '" + flag + "'"))
	return err
}
