//go:build unix

package simpostgres

import (
	"os"
	"os/exec"
	"syscall"
)

const canStartServer = true

// nobody is the user and the group of that name on Linux and the BSDs.
const nobody = 65534

// detach keeps signals to the test's process group from the keeper, which has to
// outlive the test to clean up. PostgreSQL refuses to run as root.
func detach(keeper *exec.Cmd, dir string) error {
	keeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() != 0 {
		return nil
	}
	keeper.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return os.Chown(dir, nobody, nobody)
}
