//go:build ignore

package runtime

// This file creates, suspends, resumes and ends tasks.
//
// A task that is not running is always _Gwaiting, so Go's scheduler never sees it. The running task is
// an ordinary goroutine: it remains the running task through preemption, garbage collection, system
// calls and real I/O.

import (
	"internal/runtime/sys"
	"unsafe"
)

const settleNone = -1

// These are the states of a task.
const (
	settleRunnable = iota
	settleRunning
	settleBlocked
	settleHalted // It has panicked or exceeded a limit, and can only be killed.
	settleEnded  // It has exited, or has been killed or released.
)

type settleTask struct {
	sim            *settleSimulation
	g              *g
	id, processID  int32
	state          uint8
	atomicDepth    int32
	lastOpWasPoint bool
	site           uintptr // It is the call site of the latest scheduling point.
	origin         uintptr // It is the call site of the go statement.
	parkedAt       uintptr // It approximates the stack pointer, for Prefetch.
	links          [2]*settleTask

	started, killed, isAttached bool
	interrupted                 bool // It was halted outside switchOut.
	hasWakeup, isNew            bool

	// These describe the wait, from the time that the task blocks until it runs again.
	reason           waitReason
	sudog            *sudog
	object           unsafe.Pointer
	externalWaitSite uintptr // It is nonzero if an external goroutine could end the wait.
	awaitsRealTimer  bool
	lastStack        []uintptr

	isContextDeadline bool        // It is the goroutine that cancels a context at its deadline.
	peer              *settleTask // It is the other side of the latest direct channel transfer.
	awaitsPeer        bool
	overflowed        bool // Its stack exceeded the limit where it could not be halted.
	hasIdled          bool // It has returned from Idle, and so may have read what other tasks wrote.
	ignoresAccesses   bool // The race detector ignores its memory accesses.

	settleStreams
	settleFrozenState
	settleLockState
	settleOwnership
	coroutines []settleCoroutine
}

type settleCoroutine struct {
	*coro
	site uintptr // It is the caller of iter.Pull, or 0 if that is ignored code.
}

// A settleHandoff holds the arguments of settleSwitch, which mcall cannot pass.
type settleHandoff struct {
	to      *g
	unlockf func(*g, unsafe.Pointer) bool
	lock    unsafe.Pointer
}

// settleGetTask returns the calling task, or nil. It also returns nil during a GC assist, for which
// the collector clears g.bubble.
//
//go:nosplit
func settleGetTask() *settleTask {
	if gp := getg(); gp.bubble != nil {
		return gp.settle
	}
	return nil
}

// settleGetSimulation returns the simulation that bubble belongs to, or nil.
//
//go:nosplit
func settleGetSimulation(bubble *synctestBubble) *settleSimulation {
	if bubble == nil {
		return nil
	}
	return bubble.settle
}

// settleGetTaskOrController is like settleGetTask, but returns sim.control on the controller and
// inside Point.
func settleGetTaskOrController() *settleTask {
	gp := getg()
	sim := settleGetSimulation(gp.bubble)
	if sim == nil {
		return nil
	}
	if gp.settle != nil {
		return gp.settle
	}
	return &sim.control
}

// settleGo replaces the go statement inside a simulation, and reports whether it did.
func settleGo(fn *funcval, pc uintptr) bool {
	parent := settleGetTaskOrController()
	if parent == nil {
		return false
	}
	sim := parent.sim
	if parent.inGlobalOnce {
		if class, _ := settleClassify(pc, false); class == settleIgnored {
			defer settleEnterBubble(settleLeaveBubble()) // The goroutine serves the whole process, as that of os/signal does.
		}
	}
	newg := settleSpawn(fn, pc)
	if newg.bubble == nil { // It is such a goroutine, or one of the runtime's own.
		goready(newg, 0)
		return true
	}
	if gp := getg(); gp == gp.m.g0 { // The caller is the timer of a time.AfterFunc.
		t := &sim.firingTimer.settle
		task := sim.addTask(newg, t.processID, settleMix(t.seed), t.site)
		task.path = t.site
		sim.reportCreation(task)
		return true
	}
	if site := settleFindSite(settleOpGo, pc); site != 0 {
		pc = site
	}
	task := sim.addTask(newg, parent.processID, parent.drawChildSeed(), pc)
	task.path, task.creatorOnce = settleHashCallPath(), parent.once
	if parent.inGlobalOnce {
		task.createdInGlobalOnce = true
		task.processID = 0 // No crash may kill it, since the Once would not start it again.
	}
	sim.reportCreation(task)
	settlePoint(settleOpGo, nil)
	return true
}

func settleSpawn(fn *funcval, pc uintptr) (newg *g) {
	gp := getg()
	systemstack(func() { newg = newproc1(fn, gp, pc, true, waitReasonCoroutine) })
	return newg
}

// settleSetInitialStack replaces the stack of newg, which has not started, with one that will seldom
// have to grow. To save memory, it stops doing so at largeTaskCount tasks.
func settleSetInitialStack(newg, parent *g) {
	const initialStackSize, largeTaskCount = 8 << 10, 256
	if sim := settleGetSimulation(parent.bubble); sim != nil && len(sim.tasks) < largeTaskCount && newg.stack.hi-newg.stack.lo < initialStackSize {
		stackfree(newg.stack)
		newg.stack = stackalloc(initialStackSize)
		newg.stackguard0 = newg.stack.lo + stackGuard
	}
}

// addTask makes gp, which is waiting, a runnable task.
func (sim *settleSimulation) addTask(gp *g, processID int32, seed uint64, origin uintptr) *settleTask {
	task := &settleTask{sim: sim, g: gp, id: int32(len(sim.tasks)), processID: processID, origin: origin, site: origin}
	task.holds = task.firstHolds[:0]
	task.reseed(seed)
	sim.tasks = append(sim.tasks, task)
	gp.settle, gp.bubble, gp.timer = task, sim.bubble, nil
	return task
}

func (sim *settleSimulation) reportCreation(task *settleTask) {
	task.isNew = true
	task.wake()
}

// wake makes task runnable and queues a wakeup for the controller.
func (task *settleTask) wake() {
	task.state = settleRunnable
	task.endExternalWait()
	if !task.hasWakeup && !task.frozen {
		task.hasWakeup = true
		task.sim.wakeups.push(settleWakeupLink, task)
	}
}

// settleReady reports whether it has handled the wakeup of gp.
//
//go:yeswritebarrierrec // The function ready needs a P too.
func settleReady(gp *g) bool {
	task := gp.settle
	if task == nil {
		return settleAttach(gp)
	}
	if task.state != settleBlocked {
		return false // The running task is returning from a real wait.
	}
	waker := getg()
	if waker.bubble == nil && waker.m.curg != nil {
		waker = waker.m.curg
	}
	if waker.bubble != task.sim.bubble {
		return task.wakeFromExternal(gp)
	}
	task.wake()
	return true
}

// settlePark suspends the caller if it is a task and another task could end its wait. It then returns
// true once the task has been resumed.
func settlePark(unlockf func(*g, unsafe.Pointer) bool, lock unsafe.Pointer, reason waitReason) bool {
	task := settleGetTask()
	if task == nil {
		return false
	}
	switch reason {
	case waitReasonChanReceive, waitReasonChanSend, waitReasonSelect:
		task.beginChannelWait()
	case waitReasonSyncCondWait, waitReasonSyncWaitGroupWait:
		task.sudog = task.g.waiting
		task.object = task.sudog.elem.get()
	case waitReasonSleep, waitReasonChanReceiveNilChan, waitReasonChanSendNilChan, waitReasonSelectNoCases:
	default:
		task.sim.realWaitCount++
		return false
	}
	task.sim.handoff.unlockf, task.sim.handoff.lock = unlockf, lock
	task.reason, task.g.waitreason = reason, reason
	task.switchOut(settleBlocked, settleStopBlocked)
	task.reason, task.sudog, task.object = waitReasonZero, nil, nil
	return true
}

// settleWait replaces synctest.Wait inside a simulation, and reports whether it did.
func settleWait() bool {
	task := settleGetTask()
	if task == nil {
		return false
	}
	if task.sim.bubble.waiting {
		panic("wait already in progress")
	}
	task.sim.bubble.waiting = true
	task.reason = waitReasonSynctestWait
	task.idle()
	task.sim.bubble.waiting = false
	task.reason = waitReasonZero
	return true
}

func (task *settleTask) idle() {
	task.yield(settleRunnable, settleStopIdle)
	if raceenabled {
		raceacquire(task.sim.bubble.raceaddr())
	}
}

// yield suspends task at a location where the runtime itself is not waiting.
func (task *settleTask) yield(state, stop uint8) {
	task.g.waitreason = waitReasonCoroutine
	task.switchOut(state, stop)
}

func (task *settleTask) switchOut(state, stop uint8) {
	sim := task.sim
	task.state, sim.stop, sim.handoff.to = state, stop, sim.control.g
	task.parkedAt = sys.GetCallerSP()
	mcall(settleSwitch)
	if task.killed {
		task.resetGoroutine(getg())
		goexit1()
	}
}

// settleSwitch parks gp and runs handoff.to in its place. Like coroswitch_m, it
// touches no run queue and wakes no thread.
func settleSwitch(gp *g) {
	h := &gp.bubble.settle.handoff
	to := h.to
	if !settleCanSwitchDirectly(gp) || !settleCanSwitchDirectly(to) {
		mp := gp.m
		mp.waitunlockf, mp.waitlock = settleHandOffThroughScheduler, unsafe.Pointer(h)
		mp.waitTraceBlockReason, mp.waitTraceSkip = traceBlockSynctest, 1
		park_m(gp)
	}
	settleSuspend(gp)
	h.unlock(gp)
	settleResume(to)
}

// settleCanSwitchDirectly reports whether gp can start or stop without Go's scheduler,
// which knows about locked threads, traces and profiles.
func settleCanSwitchDirectly(gp *g) bool {
	return gp.lockedm == 0 && !traceEnabled() && !goroutineProfile.active
}

func settleHandOffThroughScheduler(gp *g, handoff unsafe.Pointer) bool {
	h := (*settleHandoff)(handoff)
	to := h.to
	h.unlock(gp)
	ready(to, 0, true)
	return true
}

// unlock commits gp to its wait. No wait that settlePark accepts can refuse.
func (h *settleHandoff) unlock(gp *g) {
	if unlockf, lock := h.unlockf, h.lock; unlockf != nil {
		h.unlockf, h.lock = nil, nil
		unlockf(gp, lock)
	}
}

func settleSuspend(gp *g) {
	if !gp.atomicstatus.CompareAndSwap(_Grunning, _Gwaiting) {
		casgstatus(gp, _Grunning, _Gwaiting) // This waits for the collector.
	}
	dropg()
}

// settleInstall makes the waiting gp this thread's running goroutine.
func settleInstall(gp *g) {
	mp := getg().m
	setGNoWB(&mp.curg, gp)
	setMNoWB(&gp.m, mp)
	if !gp.atomicstatus.CompareAndSwap(_Gwaiting, _Grunning) {
		casgstatus(gp, _Gwaiting, _Grunnable) // This waits for the collector.
		casgstatus(gp, _Grunnable, _Grunning)
	}
}

func settleResume(gp *g) {
	settleInstall(gp)
	gogo(&gp.sched)
}

// settleExit resumes the controller when a task exits. If it returns, the caller destroys gp.
func settleExit(gp *g) {
	gp.settleOutlivedRun = false
	task := gp.settle
	if task == nil {
		return
	}
	gp.settle = nil
	task.state, task.g, task.sim.stop = settleEnded, nil, settleStopExited
	controller := task.sim.control.g
	if gp.lockedm != 0 { // In this case gdestroy will end the thread.
		ready(controller, 0, true)
		return
	}
	gdestroy(gp)
	if settleCanSwitchDirectly(controller) {
		settleResume(controller)
	}
	ready(controller, 0, true)
	schedule()
}

// settleHaltOnPanic halts the calling task where a panic or a fatal error would end the process. It
// returns only if the caller is not a task.
func settleHaltOnPanic(value any) {
	if task := settleGetTask(); task != nil && task.g.m.locks == 0 {
		task.sim.stopValue, task.sim.stoppedTask = value, task
		task.yield(settleHalted, settleStopPanicked)
	}
}

// A settleExitCall describes a call that would have ended the process.
type settleExitCall struct {
	status  int
	message string
}

// settleExitProcess is settleHaltOnPanic for os.Exit. The message is what log.Fatal logged, if anything.
//
//go:linkname settleExitProcess
func settleExitProcess(status int, message string) {
	if task := settleGetTask(); task != nil {
		task.sim.stopValue, task.sim.stoppedTask = settleExitCall{status, message}, task
		task.yield(settleHalted, settleStopCalledExit)
	}
}

//go:linkname settleMarkContextDeadline
func settleMarkContextDeadline() {
	if task := settleGetTask(); task != nil {
		task.isContextDeadline = true
	}
}

// settleHalt suspends gp permanently, and does not return. It runs on the system stack.
//
//go:yeswritebarrierrec // There is a P, since gp was running.
func settleHalt(gp *g, stop uint8) {
	task := gp.settle
	task.state, task.interrupted = settleHalted, true
	task.sim.stop, task.sim.handoff.to = stop, task.sim.control.g
	gp.waitreason = waitReasonCoroutine
	settleSwitch(gp)
}

// stack returns the innermost return addresses of task.
func (task *settleTask) stack() []uintptr {
	if task.state == settleEnded {
		return task.lastStack
	}
	pcs := make([]uintptr, settleStackDepth)
	gp, n := task.g, 0
	if gp == getg() {
		return pcs[:callers(1, pcs)]
	}
	systemstack(func() {
		// Holding the scan bit keeps the collector from moving the stack.
		for !castogscanstatus(gp, _Gwaiting, _Gscanwaiting) {
			osyield()
		}
		n = gcallers(gp, 0, pcs)
		casfrom_Gscanstatus(gp, _Gscanwaiting, _Gwaiting)
	})
	return pcs[:n]
}

const settleStackDepth = 64

// A coroutine (iter.Pull) is not a task. It runs as part of whichever task
// switches to it, and belongs to no bubble in between.

func settleNewCoroutine(c *coro, gp *g) {
	if task := settleGetTask(); task != nil {
		gp.bubble = nil
		task.coroutines = append(task.coroutines, settleCoroutine{c, settleFindSite(settleOpGo, task.origin)})
	}
}

func settleLeaveCoroutine(gp *g) *settleTask {
	task := gp.settle
	if task != nil {
		gp.settle, gp.bubble, gp.timer = nil, nil, nil
	}
	return task
}

func settleEnterCoroutine(task *settleTask, gp *g) {
	if task != nil {
		task.g, gp.settle, gp.bubble, gp.timer = gp, task, task.sim.bubble, nil
	}
}
