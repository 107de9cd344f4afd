//go:build ignore

package runtime

import "internal/stringslite"

// The watchdog halts a task that has run for too long without reaching a scheduling
// point, or whose stack has overflowed.

// settleLimits is rt.Limits in predeclared types. Durations are in nanoseconds, and 0 means no limit.
type settleLimits = struct {
	WaitTimeout, CPUTimeout int64
	MaxStackBytes           uintptr
	GetCPUTime              func() int64 // It returns the CPU time of the process.
}

const settlePollInterval = 20e6 // nanoseconds

// A settleUsage is the real time that the running task has used since its last scheduling point.
type settleUsage struct {
	machineID, progress, realWaitCount uint64
	processCPUTime                     int64 // It is the value at the previous poll, or 0.

	cpuTime, totalWaitTime, currentWaitTime int64
}

// settleRunWatchdog polls the active simulation, and returns when it finds none.
func settleRunWatchdog() {
	var usage settleUsage
	for {
		timeSleep(settlePollInterval)
		sim := settleProcess.active.Load()
		if sim == nil {
			settleProcess.hasWatchdog.Store(0)
			if settleProcess.active.Load() == nil || !settleProcess.hasWatchdog.CompareAndSwap(0, 1) {
				return
			}
			continue
		}
		task := sim.current
		if sim.id != usage.machineID || sim.progress != usage.progress || task == nil {
			usage = settleUsage{machineID: sim.id, progress: sim.progress}
			continue
		}
		usage.addInterval(task)
		if settleExceeds(usage.cpuTime, sim.limits.CPUTimeout) {
			sim.timedOutProgress.Store(usage.progress)
		}
		if settleExceeds(usage.currentWaitTime, sim.limits.WaitTimeout) || settleExceeds(usage.totalWaitTime, sim.limits.CPUTimeout) {
			sim.abandonIfStuck(usage.progress)
		}
	}
}

func settleExceeds(duration, timeout int64) bool { return timeout > 0 && duration >= timeout }

// addInterval charges one poll interval to task. Waits are counted in intervals and not
// in elapsed time, so a process that a debugger holds for an hour loses one interval.
// Computation is counted in CPU time, which the load of the computer does not inflate.
func (u *settleUsage) addInterval(task *settleTask) {
	previous := u.processCPUTime
	u.processCPUTime = task.sim.limits.GetCPUTime()
	if count := task.sim.realWaitCount; count != u.realWaitCount {
		u.realWaitCount, u.currentWaitTime = count, 0
	}
	gp := task.g
	if gp == nil {
		return
	}
	// The runtime's own work on a task, such as copying or scanning its stack, is not charged.
	if status := readgstatus(gp) &^ _Gscan; settleIsInRealWait(gp) {
		u.currentWaitTime += settlePollInterval
		u.totalWaitTime += settlePollInterval
	} else if previous != 0 && (status == _Grunning || status == _Grunnable) {
		// Whatever exceeds one thread's share was used by other goroutines. With
		// GOMAXPROCS=1, a poll can be a whole time slice late.
		u.cpuTime += min(u.processCPUTime-previous, settlePollInterval+forcePreemptNS)
	}
}

//go:nosplit
func settleCountSystemCall() {
	if task := getg().settle; task != nil {
		task.sim.realWaitCount++
	}
}

// settleCheckStackSize halts gp if it is a task whose stack may not grow to size. If
// that is not safe where gp stands, it reports true: the stack grows, and gp is halted later.
func settleCheckStackSize(gp *g, size uintptr) (mustGrow bool) {
	task := gp.settle
	if sim := settleGetSimulation(gp.bubble); task == nil && sim != nil && sim.current != nil && sim.current.g == gp {
		task = sim.current // It is inside the controller's Point.
	}
	if task == nil || size <= min(maxstacksize, maxstackceiling) && (task.sim.limits.MaxStackBytes == 0 || size <= task.sim.limits.MaxStackBytes) {
		return false
	}
	if gp.settle != nil && gp.bubble != nil && canPreemptM(gp.m) {
		gp.syncSafePoint = true
		settleHalt(gp, settleStopOverflowed)
	}
	task.overflowed, gp.preempt = true, true
	return size <= maxstackceiling
}

// settlePreempt halts gp if it has exceeded a limit and can be killed where it stands.
// Otherwise the next preemption tries again.
//
//go:yeswritebarrierrec // There is a P, since gp was running.
func settlePreempt(gp *g) {
	task := gp.settle
	if task == nil || gp.bubble == nil || !task.overflowed && task.sim.timedOutProgress.Load() != task.sim.progress {
		return
	}
	// A signal never stops a goroutine inside the runtime, but a stack check can.
	if !gp.asyncSafePoint && !settleIsOutsideRuntime(gp.sched.pc) {
		return
	}
	if task.overflowed {
		settleHalt(gp, settleStopOverflowed)
	}
	settleHalt(gp, settleStopCPUTimeout)
}

// settleIsOutsideRuntime reports whether pc is in code that a signal could have
// stopped too. A loop that calls only the standard library, such as one on time.Now,
// may always be stopped by a stack check there before a signal arrives.
func settleIsOutsideRuntime(pc uintptr) bool {
	name := funcname(findfunc(pc))
	for _, prefix := range [...]string{"runtime.", "internal/", "reflect.", "sync.", "type:"} {
		if stringslite.HasPrefix(name, prefix) {
			return false
		}
	}
	return name != ""
}

// abandonIfStuck releases the current task if it is in a real wait, from which it cannot be killed.
func (sim *settleSimulation) abandonIfStuck(progress uint64) {
	stw := stopTheWorldGC(stwGoroutineProfile)
	task := sim.current
	stuck := sim.progress == progress && task != nil && task.state == settleRunning && task.g.settle == task && settleIsInRealWait(task.g)
	if stuck {
		pcs := make([]uintptr, settleStackDepth)
		systemstack(func() { pcs = pcs[:gcallers(task.g, 0, pcs)] })
		task.lastStack, task.reason = pcs, task.g.waitreason
		if readgstatus(task.g) == _Gsyscall {
			task.reason = waitReasonIOWait
		}
		if raceenabled {
			racereleasemergeg(task.g, sim.bubble.raceaddr())
		}
		task.release()
		sim.stop = settleStopWaitTimeout
		sim.external.recordDependency(settleInterruptedGoroutine, task.origin)
	}
	startTheWorldGC(stw)
	if stuck {
		goready(sim.control.g, 0)
	}
}

func settleIsInRealWait(gp *g) bool {
	switch readgstatus(gp) {
	case _Gsyscall:
		return true
	case _Gwaiting:
		r := gp.waitreason
		return r == waitReasonIOWait || r == waitReasonSemacquire || r.isMutexWait()
	}
	return false
}
