package main

import (
	"errors"

	"github.com/settlesim/settle/internal/control/launch"
	"github.com/settlesim/settle/internal/gotest"
)

func toolexec(args []string) error {
	if len(args) == 0 {
		return errors.New("toolexec needs a tool to run; it is meant for the go command's -toolexec flag")
	}
	return gotest.ToolCall{Tool: args[0], Args: args[1:]}.RunPatched(launch.ExplicitBuild)
}
