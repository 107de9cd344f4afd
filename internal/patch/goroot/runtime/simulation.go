//go:build ignore

package runtime

// A simulation is a synctest bubble whose goroutines run one at a time, in the order that its
// controller requests. This file has the methods that package rt calls and documents.
//
// Only the running task or the controller accesses a simulation, so it needs no lock, except for the
// queue of external wakeups.

import (
	"internal/runtime/atomic"
	"internal/runtime/sys"
	"unsafe"
)

type settleSimulation struct {
	id          uint64
	bubble      *synctestBubble
	point       func(g int32, op uint8, object unsafe.Pointer, site uintptr, hasWakeups bool) bool
	stackObject unsafe.Pointer // It represents any object on a stack.
	control     settleTask     // The controller's g does not point to this task, so hooks ignore it.
	current     *settleTask    // It is the running task, or nil while the controller runs.
	tasks       []*settleTask  // The index is the task's id.
	wakeups     settleQueue
	handoff     settleHandoff
	stop        uint8
	stopValue   any // It is the value of the last unrecovered panic, or a settleExitCall.
	stoppedTask *settleTask

	frozen            []*settleTask // They are in the order of their crashes.
	delegate          *settleTask   // Run must execute this frozen task before it resumes the current one.
	crashedProcessIDs settleTable[bool]
	temporaryBuffers  []settleTemporaryBuffer
	modifiedTimers    []*timer // These were reset while in the heap, so their positions may be stale.

	locks           settleTable[*settleLock]
	pools           settleTable[*settleRunPool]
	keys            settleTable[uint64] // It maps each map key that holds a pointer to the number of its last assignment.
	assignmentCount uint64
	firingTimer     *timer
	maxProcs        int // GOMAXPROCS returns this to tasks.
	value           any // SettleGetValue returns this.
	lastV7          [2]uint64

	external          settleExternalState
	boundaries        []any // These are the controller's own objects, which make no task global.
	olderChannelCount uintptr

	// The watchdog reads these from another thread; a stale value only delays it.
	limits           settleLimits
	realWaitCount    uint64        // It counts the system calls and other real waits that tasks have begun.
	progress         uint64        // It counts scheduling points and switches.
	timedOutProgress atomic.Uint64 // It is the value of progress at which the CPU timeout expired.

	// The race detector records happens-before edges on the addresses of these fields.
	raceToken, raceIdle byte
}

// settleProcess is the state that simulations share. They run one after another, so that a paused
// goroutine of one never holds a lock that another is waiting for.
var settleProcess = struct {
	semaphore    uint32  // The active simulation holds it.
	channelCount uintptr // It counts the channels that all simulations have created.
	active       atomic.Pointer[settleSimulation]
	hasWatchdog  atomic.Uint32 // It is 1 while the watchdog goroutine exists.
}{semaphore: 1}

// settleEpoch is where synctest starts its clock: midnight UTC 2000-01-01.
const settleEpoch = 946684800e9

// SettleStart is a method of an exported type so that a library can look for it
// with an interface assertion, and so still build on a stock runtime.
func (*MemStats) SettleStart(seed uint64, limits settleLimits, stackObject unsafe.Pointer, boundaries []any, point func(g int32, op uint8, object unsafe.Pointer, site uintptr, hasWakeups bool) bool) any {
	gp := getg()
	if gp.bubble != nil {
		panic(plainError("settle: a simulation cannot start inside another, or inside a synctest bubble"))
	}
	semacquire(&settleProcess.semaphore)
	if raceenabled {
		raceacquire(unsafe.Pointer(&settleProcess.semaphore))
	}
	sim := &settleSimulation{id: bubbleGen.Add(1), point: point, stackObject: stackObject, boundaries: boundaries, limits: limits, maxProcs: settleCPUCount, progress: 1, olderChannelCount: settleProcess.channelCount}
	sim.bubble = &synctestBubble{id: sim.id, root: gp, now: settleEpoch, settle: sim}
	lockInit(&sim.bubble.mu, lockRankSynctest)
	lockInit(&sim.bubble.timers.mu, lockRankTimers)
	sim.control = settleTask{sim: sim, g: gp, id: settleNone}
	sim.control.reseed(seed)

	settleProcess.active.Store(sim)
	if settleProcess.hasWatchdog.CompareAndSwap(0, 1) {
		go settleRunWatchdog()
	}
	gp.bubble, gp.timer = sim.bubble, nil
	return sim
}

func (sim *settleSimulation) Close() {
	if raceenabled {
		raceacquire(sim.bubble.raceaddr()) // A task may have exited with a lock, which kill unlocks.
	}
	for len(sim.frozen) > 0 {
		sim.frozen[0].kill()
	}
	for _, buffer := range sim.temporaryBuffers {
		settleRemoveTemporaryBuffer(buffer.channel)
	}
	sim.findGlobalTasks()
	for _, task := range sim.tasks {
		if task.isGlobal || task.isAttached {
			task.releaseFromRun()
		}
	}
	for _, task := range sim.tasks {
		task.kill()
	}
	for _, task := range sim.tasks {
		task.endCoroutines()
	}
	sim.dropTimers()
	if raceenabled {
		raceacquire(sim.bubble.raceaddr())
		raceacquire(unsafe.Pointer(&sim.raceToken))
		racerelease(unsafe.Pointer(&settleProcess.semaphore))
	}
	// A timer that outlives the run points to sim, and must not keep these reachable.
	sim.point, sim.tasks, sim.wakeups, sim.stopValue, sim.stoppedTask, sim.firingTimer = nil, nil, settleQueue{}, nil, nil, nil
	sim.boundaries, sim.frozen, sim.temporaryBuffers, sim.modifiedTimers, sim.value = nil, nil, nil, nil, nil
	sim.locks, sim.pools, sim.keys = settleTable[*settleLock]{}, settleTable[*settleRunPool]{}, settleTable[uint64]{}

	gp := getg()
	gp.bubble, gp.timer = nil, nil
	settleProcess.active.Store(nil)
	semrelease(&settleProcess.semaphore)
}

func (sim *settleSimulation) Go(processID int32, f func(), site uintptr) int32 {
	parent := settleGetTaskOrController()
	task := sim.addTask(settleSpawn(*(**funcval)(unsafe.Pointer(&f)), site), processID, parent.drawChildSeed(), site)
	return task.id
}

// hasWakeups reports whether PopWakeup might return one.
func (sim *settleSimulation) hasWakeups() bool {
	return sim.wakeups.head != nil || sim.external.pending.Load() || sim.isTimerDue()
}

// isTimerDue reports whether a timer in the heap was reset to the present.
func (sim *settleSimulation) isTimerDue() bool {
	due := sim.bubble.timers.wakeTime()
	return due != 0 && due <= sim.bubble.now
}

// PopWakeup returns settleNone if the queue is empty, or if its first task has been killed or frozen
// since.
func (sim *settleSimulation) PopWakeup() (g int32, created, more bool) {
	if sim.external.pending.Load() {
		sim.collectExternalWakeups()
	}
	if sim.isTimerDue() {
		sim.AdvanceClock(0)
	}
	task := sim.wakeups.pop(settleWakeupLink)
	if task == nil {
		return settleNone, false, false
	}
	g, created, task.isNew, task.hasWakeup = task.id, task.isNew, false, false
	if task.state == settleEnded || task.frozen {
		g = settleNone
	}
	return g, created, sim.wakeups.head != nil
}

func (sim *settleSimulation) GetCreation(id int32) (processID int32, site uintptr) {
	return sim.tasks[id].processID, sim.tasks[id].origin
}

// Prefetch loads the memory that Run(id) and the task's next scheduling point will access. With
// thousands of tasks, those cache misses are most of the cost of a switch.
func (sim *settleSimulation) Prefetch(id int32) {
	const below, above = 640, 384 // These sizes cover the frames of Point and of its callers.
	task := sim.tasks[id]
	settlePrefetch(task.parkedAt-below, below+above)
	settlePrefetch(uintptr(unsafe.Pointer(task.g)), unsafe.Sizeof(g{}))
}

func settlePrefetch(from, size uintptr) {
	const cacheLine = 64
	for p := from; p < from+size; p += cacheLine {
		sys.Prefetch(p)
	}
}

func (sim *settleSimulation) Run(id int32) uint8 {
	task := sim.tasks[id]
	if getg() != sim.control.g || task.state != settleRunnable || task.frozen {
		panic(plainError("settle: Run must be called by the controller, with the id of a runnable goroutine"))
	}
	for sim.switchTo(task); sim.delegate != nil; sim.switchTo(task) {
		holder := sim.delegate
		sim.delegate = nil
		sim.switchTo(holder)
	}
	return sim.stop
}

// switchTo executes task until it stops.
func (sim *settleSimulation) switchTo(task *settleTask) {
	if raceenabled {
		racereleasemerge(unsafe.Pointer(&sim.raceToken))
		raceacquireg(task.g, unsafe.Pointer(&sim.raceIdle))
	}
	if !task.started {
		task.reason = waitReasonZero // This clears the reason of the wait in which it was attached.
	}
	task.state, task.started, task.isGlobal = settleRunning, true, false
	sim.current = task
	sim.progress++
	sim.handoff.to = task.g
	sim.control.g.waitreason = waitReasonCoroutine
	mcall(settleSwitch)
	sim.current = nil
	if raceenabled {
		raceacquire(unsafe.Pointer(&sim.raceToken))
		if task.state != settleEnded {
			racereleasemergeg(task.g, sim.bubble.raceaddr())
		}
		if sim.stop == settleStopPanicked || sim.stop == settleStopCalledExit {
			raceacquire(sim.bubble.raceaddr()) // The controller is about to print stopValue.
		}
	}
}

func (sim *settleSimulation) GetPanic() (value any, stack []uintptr) {
	return sim.stopValue, sim.stoppedTask.stack()
}

func (sim *settleSimulation) GetExitStatus() (status int, message string, stack []uintptr) {
	call := sim.stopValue.(settleExitCall)
	return call.status, call.message, sim.stoppedTask.stack()
}

func (sim *settleSimulation) IsContextDeadline(id int32) bool { return sim.tasks[id].isContextDeadline }

func (sim *settleSimulation) Kill(id int32) { sim.tasks[id].kill() }

func (sim *settleSimulation) FindUnstoppedIterator() (site uintptr) {
	for _, task := range sim.tasks {
		for _, c := range task.coroutines {
			if c.gp != 0 && c.site != 0 && !task.killed && !task.crashed && !task.isGlobal && !task.isAttached {
				return c.site
			}
		}
	}
	return 0
}

func (sim *settleSimulation) HoldsLock(id int32) bool { return len(sim.tasks[id].holds) > 0 }

func (sim *settleSimulation) Describe(id int32) (reason string, stack []uintptr, holders []int32, external bool) {
	task := sim.tasks[id]
	if task.awaitedLock != nil {
		holders = task.listBlockers()
	}
	return task.reason.String(), task.stack(), holders, task.externalWaitSite != 0
}

func (sim *settleSimulation) GetCaller() int32 {
	if gp := getg(); gp.bubble == sim.bubble && sim.current != nil && sim.current.g == gp {
		return sim.current.id
	}
	return settleNone
}

// caller returns the calling task. It returns nil on the controller, inside Point, and outside sim.
func (sim *settleSimulation) caller() *settleTask {
	if task := getg().settle; task != nil && task.sim == sim {
		return task
	}
	return nil
}

func (sim *settleSimulation) SetProcessID(processID int32) {
	if task := sim.caller(); task != nil {
		task.processID = processID
	}
}

func (sim *settleSimulation) Yield() {
	if task := sim.caller(); task != nil && task.atomicDepth == 0 {
		task.offerPoint(settleOpYield, nil, 0)
	}
}

func (sim *settleSimulation) AddAtomicDepth(delta int32) {
	if task := sim.caller(); task != nil {
		task.atomicDepth += delta
	}
}

func (sim *settleSimulation) Enter() {
	if task := sim.caller(); task != nil {
		task.atomicDepth++
		if raceenabled {
			raceacquire(unsafe.Pointer(&sim.raceToken))
		}
	}
}

func (sim *settleSimulation) Leave() {
	if task := sim.caller(); task != nil {
		if raceenabled {
			racereleasemerge(unsafe.Pointer(&sim.raceToken))
		}
		task.atomicDepth--
	}
}

func (sim *settleSimulation) Park(idle bool) {
	task := sim.caller()
	if task == nil {
		panic(plainError("settle: only a simulated goroutine can park"))
	}
	if raceenabled {
		racereleasemerge(unsafe.Pointer(&sim.raceToken))
		if idle && !task.ignoresAccesses {
			racereleasemerge(unsafe.Pointer(&sim.raceIdle))
		}
	}
	if idle {
		task.idle()
		task.hasIdled = true
	} else {
		task.yield(settleRunnable, settleStopParked)
	}
	if raceenabled {
		raceacquire(unsafe.Pointer(&sim.raceToken))
	}
}

func (sim *settleSimulation) IgnoreAccesses() {
	// Only these systems have a ThreadSanitizer whose layout is known.
	const supported = GOOS == "linux" || GOOS == "darwin" || GOOS == "windows" || GOOS == "freebsd"
	task := sim.caller()
	if !raceenabled || !supported || task == nil || task.ignoresAccesses {
		return
	}
	if task.hasIdled {
		racereleasemerge(unsafe.Pointer(&sim.raceIdle))
	}
	// Go has no call for this. The bit is the one that ThreadIgnoreBegin sets in ThreadState.fast_state.
	const ignoreAccessesBit = 1 << 31
	*(*uint32)(unsafe.Pointer(task.g.racectx)) |= ignoreAccessesBit
	task.ignoresAccesses = true
}

func (*MemStats) SettleSetValue(value any) (simulated bool) {
	sim := settleGetSimulation(getg().bubble)
	if sim != nil {
		sim.value = value
	}
	return sim != nil
}

func (*MemStats) SettleGetValue() (value any, simulated bool) {
	if sim := settleGetSimulation(getg().bubble); sim != nil {
		return sim.value, true
	}
	return nil, false
}

// settleCPUCount is what NumCPU returns to tasks, so that a run is the same on every computer.
const settleCPUCount = 4

// setMaxProcs replaces GOMAXPROCS for a task. The setting lasts until sim closes.
func (sim *settleSimulation) setMaxProcs(n int) (previous int) {
	if previous = sim.maxProcs; n > 0 {
		sim.maxProcs = n
	}
	return previous
}
