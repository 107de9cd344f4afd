//go:build unix

package rt

import "syscall"

// getCPUTime returns the CPU time of this process in nanoseconds.
func getCPUTime() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for an invalid argument.
	return usage.Utime.Nano() + usage.Stime.Nano()
}
