//go:build unix && !aix && !solaris

package main

import (
	"errors"
	"os"
	"syscall"
)

// tryLock locks file until it is closed. It returns false only if another process holds the lock.
func tryLock(file *os.File) bool {
	return !errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
