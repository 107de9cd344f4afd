//go:build !unix

package simpostgres

import (
	"errors"
	"os/exec"
)

const canStartServer = false

func detach(*exec.Cmd, string) error { return errors.ErrUnsupported }
