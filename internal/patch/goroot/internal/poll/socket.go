//go:build ignore

package poll

import "syscall"

// SettleSimulateSocket makes fd stand for a simulated socket, whose options go to
// setOption. Every other method of fd fails as after Close, and makes no system call.
func (fd *FD) SettleSimulateSocket(setOption func(level, name, value int) error) {
	fd.pd.settleSetOption = setOption
	fd.fdmu.increfAndClose()
	fd.Sysfd-- // The zero value becomes -1, which is invalid as a descriptor and as a handle.
}

// settleGetLingerSeconds returns the timeout of linger, or -1 if it is off.
func settleGetLingerSeconds(linger *syscall.Linger) int {
	if linger.Onoff == 0 {
		return -1
	}
	return int(linger.Linger)
}
