//go:build ignore

package runtime

// A crash must not leave shared memory half updated, and must not complete a
// critical section that is private to the crashed process. Which of the two a mutex
// guards is unknown until a live task requests it. So a crashed task that holds a
// lock is frozen: it keeps the real lock, and continues only on such a request.
//
// A frozen task gives up its shadow locks as a killed one does, so waiters wake in
// the same order, and no wait queue or report refers to it.

import "unsafe"

// A frozen task is killed once it exceeds either limit.
const (
	settleMaxFrozenPoints = 10_000
	settleMaxFrozenSleeps = 100
)

// settleFrozenState is the part of a task that is used after a crash.
type settleFrozenState struct {
	crashed bool // Crash was called, and froze or killed the task.
	frozen  bool

	frozenHolds    []settleHold // The real locks that the task holds.
	frozenRequest  settleHold   // The lock that it needs in order to continue, if any.
	requestedLock  *settleLock  // The lock for which it is running; nil while it is not.
	timersDetached bool

	frozenPointCount, frozenSleepCount int
}

func (h settleHold) conflictsWith(other settleHold) bool {
	return h.lock == other.lock && (h.kind != settleRead || other.kind != settleRead)
}

func (sim *settleSimulation) Crash(id int32) {
	task := sim.tasks[id]
	task.crashed = true
	if task.canFreeze() {
		task.freeze()
	} else {
		task.kill()
	}
	task.releasePeer()
}

func (sim *settleSimulation) FinishCrash(processID int32) {
	for i := len(sim.frozen) - 1; i >= 0; i-- {
		if task := sim.frozen[i]; !task.interruptSleep() {
			task.kill()
		} else {
			task.setTimersDetached(true)
		}
	}
	sim.orphanChannels(processID)
}

// canFreeze is false inside a call on a fake, where atomicDepth is positive. It is also
// false in a WaitGroup's wait, whose wakeup would remain in the semaphore.
func (task *settleTask) canFreeze() bool {
	return (task.state == settleRunnable || task.state == settleBlocked) && task.atomicDepth == 0 && len(task.getAcquiredHolds()) > 0 &&
		task.reason != waitReasonSyncWaitGroupWait && task.reason != waitReasonSynctestWait
}

// getAcquiredHolds returns the holds of task for which it has taken the real lock.
func (task *settleTask) getAcquiredHolds() []settleHold {
	if task.granted {
		return task.holds[:len(task.holds)-1]
	}
	return task.holds
}

func (task *settleTask) freeze() {
	task.orderBeforeCaller()
	task.frozen = true
	task.sim.frozen = append(task.sim.frozen, task)
	if l := task.awaitedLock; l != nil {
		l.waitingReaders.remove(settleWaitLink, task)
		l.waitingWriters.remove(settleWaitLink, task)
		task.state = settleRunnable
	}
	task.cancelLockRequest()
	for _, h := range task.holds {
		task.addFrozenHold(h)
	}
	for len(task.holds) > 0 {
		h := task.holds[len(task.holds)-1]
		task.releaseShadow(h.lock, h.kind == settleRead)
	}
}

func (task *settleTask) addFrozenHold(h settleHold) {
	task.frozenHolds = append(task.frozenHolds, h)
	h.lock.frozenHoldCount++
}

// findFrozenHold returns the index of the latest frozen hold of task that conflicts with request, or -1.
func (task *settleTask) findFrozenHold(request settleHold) int {
	i := len(task.frozenHolds) - 1
	for i >= 0 && !task.frozenHolds[i].conflictsWith(request) {
		i--
	}
	return i
}

func (task *settleTask) removeFrozenHold(index int) {
	task.frozenHolds[index].lock.frozenHoldCount--
	task.frozenHolds = settleDelete(task.frozenHolds, index)
}

// findFrozenHolder returns the oldest frozen task whose hold conflicts with request, or nil.
func (sim *settleSimulation) findFrozenHolder(request settleHold) *settleTask {
	if request.lock.frozenHoldCount > 0 {
		for _, task := range sim.frozen {
			if task.findFrozenHold(request) >= 0 {
				return task
			}
		}
	}
	return nil
}

// forgetFrozenHold removes one frozen hold that conflicts with request, without
// unlocking the real lock, and reports whether there was one.
func (sim *settleSimulation) forgetFrozenHold(request settleHold) bool {
	task := sim.findFrozenHolder(request)
	if task != nil {
		task.removeFrozenHold(task.findFrozenHold(request))
	}
	return task != nil
}

// unfreeze releases the real locks of task, which has ended.
func (task *settleTask) unfreeze() {
	for i := len(task.frozenHolds) - 1; i >= 0; i-- {
		h := task.frozenHolds[i]
		task.removeFrozenHold(i)
		settleUndoWithoutHooks(h.kind, h.lock.addr)
	}
	for i, other := range task.sim.frozen {
		if other == task {
			task.sim.frozen = settleDelete(task.sim.frozen, i)
			break
		}
	}
}

// isBlocking reports whether task has taken a real lock that conflicts with request.
func (task *settleTask) isBlocking(request settleHold) bool {
	for _, h := range task.getAcquiredHolds() {
		if h.conflictsWith(request) {
			return true
		}
	}
	return false
}

func (sim *settleSimulation) hasLiveHolder(request settleHold) bool {
	if l := request.lock; l.writer != nil || l.readers > 0 {
		for _, task := range sim.tasks {
			if task.isBlocking(request) {
				return true
			}
		}
	}
	return false
}

// runFrozenHolders runs frozen tasks until none has a hold that conflicts with
// request. If one needs a lock that a live task holds, it returns that request instead.
func (task *settleTask) runFrozenHolders(request settleHold) (blocked settleHold) {
	for blocked.lock == nil {
		holder := task.sim.findFrozenHolder(request)
		if holder == nil {
			break
		}
		blocked = task.runFrozenHolder(holder, request.lock)
	}
	return blocked
}

// runFrozenHolder resumes holder once, on behalf of task, which requests l.
func (task *settleTask) runFrozenHolder(holder *settleTask, l *settleLock) (blocked settleHold) {
	request := holder.frozenRequest
	if holder.requestedLock != nil || task.isBlocking(request) { // The requests form a cycle.
		holder.kill()
		return settleHold{}
	}
	holder.requestedLock = l
	defer func() { holder.requestedLock = nil }()
	if request.lock != nil {
		if task.sim.hasLiveHolder(request) {
			return request
		}
		if blocked = task.runFrozenHolders(request); blocked.lock != nil || holder.state == settleEnded {
			return blocked
		}
	}
	if holder.interruptSleep() {
		task.delegateTo(holder)
	}
	if holder.state == settleEnded || holder.state == settleHalted || len(holder.frozenHolds) == 0 || !holder.interruptSleep() {
		holder.kill()
	}
	return settleHold{}
}

// delegateTo has Run execute holder until it stops, and then resume task. The controller sees neither switch.
func (task *settleTask) delegateTo(holder *settleTask) {
	holder.setTimersDetached(false)
	if raceenabled {
		racereleasemerge(unsafe.Pointer(holder))
		raceacquireg(holder.g, unsafe.Pointer(holder))
	}
	task.sim.delegate = holder
	task.yield(settleRunnable, settleStopParked)
}

// interruptSleep ends a wait of the frozen task that time alone would end, and reports whether task is runnable.
func (task *settleTask) interruptSleep() bool {
	if task.state != settleBlocked || task.frozenSleepCount >= settleMaxFrozenSleeps {
		return task.state == settleRunnable
	}
	task.frozenSleepCount++
	switch task.reason {
	case waitReasonSleep:
		task.g.timer.stop()
		task.wake()
	case waitReasonChanReceive, waitReasonSelect:
		var earliest *timer
		for sg := task.g.waiting; sg != nil; sg = sg.waitlink {
			c := sg.c.get()
			if t := c.timer; t != nil && t.isFake && t.period == 0 && t.when > 0 && c.recvq.first == sg && (earliest == nil || t.when < earliest.when) {
				earliest = t
			}
		}
		if t := earliest; t != nil {
			settleWithoutHooks(func() { t.f(t.arg, t.seq, task.sim.bubble.now-t.when) })
		}
	}
	return task.state == settleRunnable
}

// setTimersDetached says whether the timers of the wait from which task was woken count
// task as a waiter. While it is frozen they must not, or they would remain pending.
func (task *settleTask) setTimersDetached(detached bool) {
	if task.timersDetached == detached || task.reason != waitReasonChanReceive && task.reason != waitReasonSelect {
		return
	}
	task.timersDetached = detached
	for sg := task.g.waiting; sg != nil; sg = sg.waitlink {
		switch c := sg.c.get(); {
		case c == nil || c.timer == nil:
		case detached:
			unblockTimerChan(c)
		default:
			blockTimerChan(c)
		}
	}
}

// The frozen task itself calls the remaining functions.

// countFrozenPoint does not return once task has exceeded settleMaxFrozenPoints.
func (task *settleTask) countFrozenPoint() {
	if task.frozenPointCount++; task.frozenPointCount > settleMaxFrozenPoints {
		task.kill()
	}
}

// acquireFrozen returns once no other task holds a real lock that conflicts with request.
func (task *settleTask) acquireFrozen(request settleHold) {
	task.frozenRequest = request
	task.yield(settleRunnable, settleStopParked)
	task.frozenRequest = settleHold{}
	task.addFrozenHold(request)
}

// releaseFrozen unlocks the real lock, and stops if that is the one for which task is
// running. It does not return if task does not hold the lock.
func (task *settleTask) releaseFrozen(h settleHold) {
	index := task.findFrozenHold(settleHold{h.lock, settleWrite})
	if index < 0 || task.frozenHolds[index].kind != h.kind {
		task.kill()
	}
	task.removeFrozenHold(index)
	settleUndoWithoutHooks(h.kind, h.lock.addr)
	if h.lock == task.requestedLock {
		task.yield(settleRunnable, settleStopParked)
	}
}

// settleExitIfFrozen precedes a wait that a frozen task must not begin. It does not return to one.
//
//go:linkname settleExitIfFrozen
func settleExitIfFrozen() {
	if task := settleGetTask(); task != nil && task.frozen {
		task.kill()
	}
}
