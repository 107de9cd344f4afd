//go:build ignore

package runtime

// This file handles the goroutines that a simulation shares with the rest of the process.
//
// An external goroutine that a task wakes, such as a worker of a package-level pool, is attached: it
// is a task until the simulation closes. A task that package-level state can still wake is global: it
// is not a leak, and when the simulation closes it is released, to continue as an ordinary goroutine.

import (
	"internal/runtime/atomic"
	"unsafe"
)

type settleExternalState struct {
	mu      mutex
	wakeups settleQueue // It is guarded by mu.
	pending atomic.Bool // It is set while wakeups is not empty.

	waits uintptr // It is the sum of every task's externalWaitSite.

	reason         uint8
	dependencySite uintptr
	wokenSite      uintptr // It is the site of a wait that an external goroutine ended.
	attachedSite   uintptr // It is the go statement of an attached goroutine.
	sharedSite     uintptr // It is a scheduling point on a package-level variable.
}

// settleOwnership holds what decides whether a task is global.
type settleOwnership struct {
	path                uintptr        // It is a hash of the calls that led to the go statement, or 0.
	once                unsafe.Pointer // It is the Once whose function the task is running.
	creatorOnce         unsafe.Pointer // It is the Once whose function created the task.
	inGlobalOnce        bool           // The field once is package-level.
	createdInGlobalOnce bool           // The field creatorOnce is package-level.
	isGlobal            bool           // It is valid until the task runs again.
	wakePending         bool           // It is guarded by settleExternalState.mu.
}

func (o *settleExternalState) recordDependency(reason uint8, site uintptr) {
	if o.reason == settleNoDependency {
		o.reason, o.dependencySite = reason, site
	}
}

func (sim *settleSimulation) GetDependency() (reason uint8, site uintptr) {
	return sim.external.reason, sim.external.dependencySite
}

func (sim *settleSimulation) GetSharedSites() (woken, isAttached, shared uintptr) {
	return sim.external.wokenSite, sim.external.attachedSite, sim.external.sharedSite
}

func (sim *settleSimulation) GetExternalWaitKey() uintptr { return sim.external.waits }

func (task *settleTask) beginChannelWait() {
	for sg := task.g.waiting; sg != nil; sg = sg.waitlink {
		if c := sg.c.get(); c.settle.serial <= task.sim.olderChannelCount && (c.timer == nil || !c.timer.isFake) {
			task.externalWaitSite = task.site | 1
			task.awaitsRealTimer = task.awaitsRealTimer || c.timer != nil
		}
	}
	task.sim.external.waits += task.externalWaitSite
}

func (task *settleTask) endExternalWait() {
	task.sim.external.waits -= task.externalWaitSite
	task.externalWaitSite, task.awaitsRealTimer = 0, false
}

// wakeFromExternal reports false if task was released in the meantime.
func (task *settleTask) wakeFromExternal(gp *g) bool {
	o := &task.sim.external
	lock(&o.mu)
	simulated := gp.settle == task
	if simulated {
		task.wakePending = true
		o.wakeups.push(settleWaitLink, task)
		o.pending.Store(true)
	}
	unlock(&o.mu)
	return simulated
}

func (sim *settleSimulation) collectExternalWakeups() {
	o := &sim.external
	lock(&o.mu)
	o.pending.Store(false)
	for task := o.wakeups.popWaiter(); task != nil; task = o.wakeups.popWaiter() {
		task.wakePending, o.wokenSite = false, task.site
		task.wake()
	}
	unlock(&o.mu)
}

// SleepRealTime sleeps for ns nanoseconds of real time, and reports whether a wakeup is queued
// afterwards.
func (sim *settleSimulation) SleepRealTime(ns int64) bool {
	bubble := settleLeaveBubble()
	timeSleep(ns)
	getg().timer = nil // The sleep has left a real timer there.
	settleEnterBubble(bubble)
	sim.collectExternalWakeups()
	return sim.wakeups.head != nil
}

// InspectExternalGoroutines reports whether an external goroutine of the program is running, and
// whether one will run again without a task's help.
func (sim *settleSimulation) InspectExternalGoroutines() (running, pending bool) {
	// Many libraries keep a ticker running. It can matter only to a run that shares state with it.
	sharesState := sim.external.waits != 0 || sim.external.sharedSite != 0
	forEachG(func(gp *g) {
		status := readgstatus(gp) &^ _Gscan
		if gp.bubble == sim.bubble {
			pending = pending || gp.settle != nil && gp.settle.awaitsRealTimer
			return
		}
		if status == _Gdead || status == _Gdeadextra {
			return
		}
		if isSystemGoroutine(gp, false) { // It may be about to run a finalizer.
			pending = pending || status == _Grunnable || status == _Grunning
			return
		}
		if status != _Gwaiting && status != _Gsyscall {
			running = true
			return
		}
		switch gp.waitreason {
		case waitReasonSelect:
			pending = pending || sharesState
		case waitReasonChanReceive, waitReasonChanSend:
			// Without the channel's lock this is only a hint, which is sufficient.
			if sg := gp.waiting; sg != nil {
				c := sg.c.get()
				pending = pending || sharesState && c != nil && c.timer != nil
			}
		case waitReasonSemacquire, waitReasonSyncCondWait, waitReasonSyncWaitGroupWait, waitReasonCoroutine:
		default:
			pending = true
		}
		pending = pending || status == _Gsyscall
	})
	return running, running || pending
}

// settleLeaveBubble turns off the hooks for the caller until settleEnterBubble. No other task runs
// meanwhile.
func settleLeaveBubble() (bubble *synctestBubble) {
	gp := getg()
	if bubble = gp.bubble; settleGetSimulation(bubble) != nil {
		gp.bubble = nil
	}
	return bubble
}

func settleEnterBubble(bubble *synctestBubble) { getg().bubble = bubble }

// settleAttach makes gp a task and returns true, if a task is waking it at a scheduling point and the
// program started it.
func settleAttach(gp *g) bool {
	waker := getg().m.curg
	if waker == nil || waker.settle == nil || waker.bubble == nil || !waker.settle.lastOpWasPoint {
		return false
	}
	switch gp.waitreason {
	case waitReasonChanReceive, waitReasonChanSend, waitReasonSelect, waitReasonSyncCondWait:
	default:
		return false
	}
	if gp.bubble != nil || gp.lockedm != 0 || !settleIsStartedByProgram(gp) {
		return false
	}
	parent := waker.settle
	sim := parent.sim
	task := sim.addTask(gp, 0, parent.drawChildSeed(), gp.gopc)
	task.isAttached, task.reason = true, gp.waitreason
	if task.reason == waitReasonSyncCondWait {
		task.reason = waitReasonZero // The Cond has already dequeued it.
	}
	sim.external.attachedSite = gp.gopc
	if gp.settleOutlivedRun {
		sim.external.recordDependency(settleMetEarlierGoroutine, gp.gopc)
	}
	sim.reportCreation(task)
	return true
}

func settleIsStartedByProgram(gp *g) bool {
	return settleIsInstrumented(gp.gopc) || funcname(findfunc(gp.gopc)) == "sync.(*WaitGroup).Go"
}

func (sim *settleSimulation) IsAttached(id int32) bool { return sim.tasks[id].isAttached }

func (sim *settleSimulation) IsGlobal(id int32) bool {
	task := sim.tasks[id]
	if task.mayBeGlobal() {
		sim.findGlobalTasks()
	}
	return task.isGlobal || task.isAttached
}

// settleLocalWaitCache remembers the waits whose tasks proved not to be global, since a heap walk
// costs far more than a run. Only the active simulation accesses it.
var settleLocalWaitCache [1 << 12]uintptr

func (sim *settleSimulation) findGlobalTasks() {
	var heap *settleWalk
	var inspected []*settleTask
	for _, task := range sim.tasks {
		if !task.mayBeGlobal() {
			continue
		}
		if heap == nil {
			heap = sim.walkPackageVariables()
		}
		if task.isGlobal = task.dependsOnShared(heap.isReached); task.isGlobal {
			sim.external.recordDependency(settleLeftGoroutine, task.origin)
		}
		inspected = append(inspected, task)
	}
	for _, task := range inspected {
		if getLocalWaitSlot, key := task.getLocalWaitSlot(); !task.isGlobal {
			*getLocalWaitSlot = key
		}
	}
}

// mayBeGlobal reports whether only a heap walk can tell if task is global.
func (task *settleTask) mayBeGlobal() bool {
	getLocalWaitSlot, key := task.getLocalWaitSlot()
	return !task.isGlobal && task.state != settleEnded && task.path != 0 && *getLocalWaitSlot != key &&
		task.dependsOnShared(func(unsafe.Pointer) bool { return true })
}

func (task *settleTask) getLocalWaitSlot() (slot *uintptr, key uintptr) {
	key = task.path*31 + task.site
	return &settleLocalWaitCache[settleMix(uint64(key))%uint64(len(settleLocalWaitCache))], key
}

// dependsOnShared reports whether shared is true of the Once that started task, or of an object on
// which task waits for work.
func (task *settleTask) dependsOnShared(shared func(unsafe.Pointer) bool) bool {
	if task.createdInGlobalOnce || task.creatorOnce != nil && shared(task.creatorOnce) {
		return true
	}
	if task.state != settleBlocked {
		return false
	}
	switch task.reason {
	case waitReasonSyncCondWait:
		return shared(task.object)
	case waitReasonChanReceive, waitReasonSelect:
		for sg := task.g.waiting; sg != nil; sg = sg.waitlink {
			if shared(unsafe.Pointer(sg.c.get())) {
				return true
			}
		}
	}
	return false
}

// releaseFromRun releases a global or attached task, unless it cannot continue.
func (task *settleTask) releaseFromRun() {
	if task.state == settleEnded || task.state == settleHalted || task.atomicDepth > 0 {
		return
	}
	gp, awake := task.g, task.state == settleRunnable || task.awaitedLock != nil
	if task.isAttached && (awake || task.externalWaitSite == 0 && task.reason != waitReasonSyncCondWait) {
		task.sim.external.recordDependency(settleInterruptedGoroutine, task.origin)
	}
	if raceenabled {
		// Its accesses so far happen before the end of the run.
		racereleasemergeg(gp, task.sim.bubble.raceaddr())
	}
	gp.settleOutlivedRun = gp.settleOutlivedRun || !task.isAttached
	// Its timers are collected first, since it may run as soon as it is released.
	var timers []*timer
	if task.reason == waitReasonSleep {
		timers = append(timers, gp.timer)
	} else if task.reason == waitReasonChanReceive || task.reason == waitReasonSelect {
		for sg := gp.waiting; sg != nil; sg = sg.waitlink {
			if t := sg.c.get().timer; t != nil && t.settle.sim == task.sim {
				timers = append(timers, t)
			}
		}
	}
	awake = task.release() || awake
	for _, t := range timers {
		settleMoveTimer(t, nil)
	}
	if awake {
		goready(gp, 0)
	}
}

// release makes task an ordinary goroutine, which keeps the real locks that it holds.
// It reports whether an external goroutine has woken it.
func (task *settleTask) release() (woken bool) {
	gp, o := task.g, &task.sim.external
	task.state = settleEnded
	task.endExternalWait()
	task.cancelLockRequest()
	task.holds, task.frozenHolds = nil, nil
	lock(&o.mu)
	gp.settle, gp.bubble, gp.timer, woken = nil, nil, nil, task.wakePending
	unlock(&o.mu)
	return woken
}
