//go:build ignore

package runtime

// Tasks wait for each other on a shadow lock, and only then take the real lock. So no task is ever
// among the waiters of a real lock, where it could not be killed and would depend on the real clock.
// If an external goroutine holds the real lock, the task waits as the running task.

import "unsafe"

// A settleLock shadows one sync.Mutex or sync.RWMutex.
type settleLock struct {
	addr     unsafe.Pointer
	writer   *settleTask // It holds the lock, or is next once the readers have left.
	draining bool        // The writer is blocked until the readers have left.
	readers  int

	frozenHoldCount int // The fields above do not count these holds.

	waitingWriters, waitingReaders settleQueue
}

type settleHold struct {
	lock *settleLock
	kind uint8
}

// A settleLockState records the locks that a task holds and waits for.
type settleLockState struct {
	holds       []settleHold
	firstHolds  [2]settleHold // This backing array saves most tasks an allocation.
	awaitedLock *settleLock
	granted     bool // The last of holds is for awaitedLock, whose real lock is not yet taken.
	starved     bool // The task was woken, and another task took the lock first.
	kind        uint8

	isAtomicWhileLocked bool        // The latest scheduling point was in code of class settleAtomicWhileLocked.
	atomicLock          *settleLock // It is the lock that such code holds, if any.
}

// settleUndo is set by package sync. It unlocks a real lock, or removes a waiter from a WaitGroup.
var settleUndo func(kind uint8, addr unsafe.Pointer)

//go:linkname settleSetUndo
func settleSetUndo(undo func(kind uint8, addr unsafe.Pointer)) { settleUndo = undo }

// settleLockPoint offers a scheduling point. If the caller is a task, it returns that and the shadow
// lock of addr.
func settleLockPoint(addr unsafe.Pointer, kind, op uint8) (*settleTask, *settleLock) {
	if kind == settleRead && op == settleOpLock {
		op = settleOpRLock
	} else if kind == settleRead {
		op = settleOpRUnlock
	}
	settlePoint(op, addr)
	task := settleGetTask()
	if task == nil || addr == nil {
		return nil, nil
	}
	slot := task.sim.locks.slot(uint64(uintptr(addr)))
	if *slot == nil {
		*slot = &settleLock{addr: addr}
	}
	l := *slot
	if (l.writer != nil || l.frozenHoldCount > 0) && *(*int32)(addr)&1 == 0 {
		// If it has a writer, it was overwritten or unlocked from outside.
		if task.sim.forgetFrozenHold(settleHold{l, settleRead}); l.writer != nil {
			l.writer.releaseShadow(l, false)
		}
	}
	return task, l
}

// settleAcquire returns once no other task prevents the caller from locking addr.
//
//go:linkname settleAcquire
func settleAcquire(addr unsafe.Pointer, kind uint8) {
	if settleGetTask() == nil {
		return
	}
	task, l := settleLockPoint(addr, kind, settleOpLock)
	if task == nil {
		return
	}
	request := settleHold{l, kind}
	for !task.frozen && task.awaitGrant(request) {
		blocked := task.runFrozenHolders(request)
		if blocked.lock == nil {
			task.awaitedLock, task.granted = nil, false
			if task.isAtomicWhileLocked {
				task.atomicLock = l
			}
			return
		}
		// A frozen holder needs a live task's lock, so task waits for that on its behalf.
		task.cancelLockRequest()
		if !task.awaitGrant(blocked) {
			break
		}
		task.runFrozenHolders(request)
		task.cancelLockRequest()
	}
	if task.frozen {
		task.acquireFrozen(request)
	}
}

// awaitGrant returns true once task has the shadow lock, or false if task was released or frozen meanwhile.
func (task *settleTask) awaitGrant(request settleHold) bool {
	l, kind := request.lock, request.kind
	task.awaitedLock, task.kind, task.starved = l, kind, false
	for woken := false; !task.granted; woken = true {
		switch {
		case l.writer == nil:
			task.grant()
			continue
		case kind == settleRead:
			l.waitingReaders.push(settleWaitLink, task)
		case woken:
			task.starved = true
			l.waitingWriters.pushFront(settleWaitLink, task)
		default:
			l.waitingWriters.push(settleWaitLink, task)
		}
		if !task.awaitLock() {
			return false
		}
	}
	if kind == settleWrite && l.readers > 0 {
		l.draining = true
		return task.awaitLock()
	}
	return true
}

// awaitLock reports false if task is frozen or no longer simulated when it wakes.
func (task *settleTask) awaitLock() bool {
	task.reason = [...]waitReason{waitReasonSyncMutexLock, waitReasonSyncRWMutexLock, waitReasonSyncRWMutexRLock}[task.kind]
	task.yield(settleBlocked, settleStopBlocked)
	task.reason = waitReasonZero
	return task.state != settleEnded && !task.frozen
}

func (task *settleTask) grant() {
	task.granted = true
	task.addHold(task.awaitedLock, task.kind)
}

func (task *settleTask) addHold(l *settleLock, kind uint8) {
	task.holds = append(task.holds, settleHold{l, kind})
	if kind == settleRead {
		l.readers++
	} else {
		l.writer = task
	}
}

// settleCanTryLock reports whether a TryLock of addr could succeed.
//
//go:linkname settleCanTryLock
func settleCanTryLock(addr unsafe.Pointer, kind uint8) bool {
	task, l := settleLockPoint(addr, kind, settleOpLock)
	request := settleHold{l, kind}
	switch {
	case task == nil:
		return true
	case l.writer != nil || kind != settleRead && l.readers > 0:
		return false
	case task.frozen:
		return task.sim.findFrozenHolder(request) == nil
	}
	return task.runFrozenHolders(request).lock == nil
}

// settleRecordTryLock records a TryLock that succeeded.
//
//go:linkname settleRecordTryLock
func settleRecordTryLock(addr unsafe.Pointer, kind uint8) {
	task := settleGetTask()
	if task == nil {
		return
	}
	if l := *task.sim.locks.slot(uint64(uintptr(addr))); task.frozen {
		task.addFrozenHold(settleHold{l, kind})
	} else {
		task.addHold(l, kind)
	}
}

// settleRelease precedes an unlock. It reports whether the caller is a task and no
// task holds addr, and whether the real lock has been unlocked too.
//
//go:linkname settleRelease
func settleRelease(addr unsafe.Pointer, kind uint8) (unheld, unlocked bool) {
	if settleGetTask() == nil {
		return false, false
	}
	task, l := settleLockPoint(addr, kind, settleOpUnlock)
	switch {
	case task == nil:
		return false, false
	case task.frozen:
		task.releaseFrozen(settleHold{l, kind})
		return false, true
	}
	return !task.releaseAnyShadow(l, kind) && !task.sim.forgetFrozenHold(settleHold{l, settleWrite}), false
}

// releaseAnyShadow ends a hold on l, preferably that of task, and reports whether a task
// had one. Go lets one goroutine unlock for another.
func (task *settleTask) releaseAnyShadow(l *settleLock, kind uint8) bool {
	if kind != settleRead {
		return l.writer != nil && l.writer.releaseShadow(l, false)
	}
	if task.releaseShadow(l, true) {
		return true
	}
	for _, other := range task.sim.tasks {
		if other.releaseShadow(l, true) {
			return true
		}
	}
	return false
}

// releaseShadow ends the latest acquired hold of task on l, wakes the next waiters, and reports
// whether there was such a hold.
func (task *settleTask) releaseShadow(l *settleLock, read bool) bool {
	i := len(task.getAcquiredHolds()) - 1
	for i >= 0 && (task.holds[i].lock != l || (task.holds[i].kind == settleRead) != read) {
		i--
	}
	if i < 0 {
		return false
	}
	task.holds = settleDelete(task.holds, i)
	if task.atomicLock == l {
		task.atomicLock = nil
	}

	if read {
		if l.readers--; l.readers == 0 && l.draining {
			l.draining = false
			l.writer.wake()
		}
		return true
	}
	l.writer, l.draining = nil, false
	for r := l.waitingReaders.popWaiter(); r != nil; r = l.waitingReaders.popWaiter() {
		r.grant() // As in RWMutex, waiting readers precede the next writer.
		r.wake()
	}
	l.wakeWriter()
	return true
}

// wakeWriter wakes the writer that has waited longest. As in Mutex, a running task may still take the
// lock first, but only once.
func (l *settleLock) wakeWriter() {
	if w := l.waitingWriters.popWaiter(); w != nil {
		if w.starved {
			w.grant()
		}
		w.wake()
	}
}

func (q *settleQueue) popWaiter() *settleTask {
	for {
		if task := q.pop(settleWaitLink); task == nil || task.state != settleEnded {
			return task
		}
	}
}

// cancelLockRequest withdraws the request of task for awaitedLock.
func (task *settleTask) cancelLockRequest() {
	l, granted := task.awaitedLock, task.granted
	task.awaitedLock, task.granted = nil, false
	switch {
	case l == nil:
	case granted:
		task.releaseShadow(l, task.kind == settleRead)
	case l.writer == nil:
		l.wakeWriter() // The task may have consumed the wakeup.
	}
}

// unlockAll releases the locks of task, which has ended.
func (task *settleTask) unlockAll() {
	task.cancelLockRequest()
	for len(task.holds) > 0 {
		h := task.holds[len(task.holds)-1]
		task.releaseShadow(h.lock, h.kind == settleRead)
		settleUndoWithoutHooks(h.kind, h.lock.addr)
	}
	if task.frozen {
		task.unfreeze()
	}
}

// settleUndoWithoutHooks calls settleUndo with hooks off.
func settleUndoWithoutHooks(kind uint8, addr unsafe.Pointer) {
	settleWithoutHooks(func() { settleUndo(kind, addr) })
}

func settleWithoutHooks(f func()) {
	gp := getg()
	task := gp.settle
	gp.settle = nil
	f()
	gp.settle = task
}

// listBlockers returns the ids of the tasks that keep task from awaitedLock.
func (task *settleTask) listBlockers() (ids []int32) {
	l := task.awaitedLock
	if !task.granted {
		if l.writer == nil {
			return nil
		}
		return append(ids, l.writer.id)
	}
	for _, other := range task.sim.tasks {
		for _, h := range other.holds {
			if task.kind == settleWrite && h.lock == l && h.kind == settleRead {
				ids = append(ids, other.id)
				break
			}
		}
	}
	return ids
}

// A settleRunPool holds what one run has put in one sync.Pool.
type settleRunPool struct {
	pool  unsafe.Pointer // This reference keeps the address from being reused.
	items []any
}

// settleGetPoolItems returns the per-run contents of a sync.Pool, since the real contents depend on
// threads, on the collector and on earlier runs. It returns nil to ignored code, where reuse would
// only hide data races behind the pool's happens-before edges.
//
//go:linkname settleGetPoolItems
func settleGetPoolItems(pool unsafe.Pointer) (items *[]any, simulated bool) {
	task := settleGetTask()
	if task == nil || task.atomicDepth > 0 || settleFindSite(settleOpMap, task.origin) == 0 {
		return nil, task != nil
	}
	slot := task.sim.pools.slot(uint64(uintptr(pool)))
	if *slot == nil {
		*slot = &settleRunPool{pool: pool}
	}
	return &(*slot).items, true
}
