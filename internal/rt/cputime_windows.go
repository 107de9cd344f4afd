package rt

import "syscall"

// getCPUTime returns the CPU time of this process in nanoseconds.
func getCPUTime() int64 {
	// Both calls fail only for an invalid handle.
	process, _ := syscall.GetCurrentProcess()
	var creation, exit, kernel, user syscall.Filetime
	_ = syscall.GetProcessTimes(process, &creation, &exit, &kernel, &user)
	const nanosecondsPerUnit = 100
	return ((int64(kernel.HighDateTime)+int64(user.HighDateTime))<<32 + int64(kernel.LowDateTime) + int64(user.LowDateTime)) * nanosecondsPerUnit
}
