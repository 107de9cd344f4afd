//go:build ignore

package runtime

// This file destroys a goroutine without unwinding it, and depends on two rules. First, until the
// goroutine is _Grunning, the collector may walk its sudogs and move its stack, so they are only
// unlinked from queues, under the queues' locks. Second, a goroutine that has already dequeued one of
// them will call ready, so the killed goroutine must exist until then.

import "unsafe"

func (task *settleTask) kill() {
	if task.state == settleEnded {
		task.unlockAll()
		return
	}
	gp, self := task.g, task.g == getg()
	if !self {
		task.setTimersDetached(false)
		task.cancelWait()
	}
	task.orderBeforeCaller()
	if task.isAttached || task.createdInGlobalOnce {
		task.sim.external.recordDependency(settleInterruptedGoroutine, task.origin)
	}
	if task.reason == waitReasonSynctestWait {
		task.sim.bubble.waiting = false
	}
	task.state, task.killed = settleEnded, true
	task.endExternalWait()
	task.unlockAll()
	if self {
		if raceenabled {
			racereleasemerge(unsafe.Pointer(&task.sim.raceToken))
		}
		task.resetGoroutine(gp)
		goexit1()
	}
	task.g, gp.settle, gp.bubble = nil, nil, nil
	switch {
	case settleCanSwitchDirectly(gp):
		task.destroy(gp)
	case task.started && !task.interrupted:
		goready(gp, 0) // It exits by itself, in switchOut.
	default:
		// It would run the program's code, so it stays parked.
	}
}

// orderBeforeCaller tells the race detector that what task has done happens before what the caller does next.
func (task *settleTask) orderBeforeCaller() {
	if raceenabled {
		racereleasemergeg(task.g, unsafe.Pointer(task))
		raceacquire(unsafe.Pointer(task))
		racereleasemergeg(task.g, task.sim.bubble.raceaddr())
	}
}

// cancelWait removes task from the timer or queue on which it waits.
func (task *settleTask) cancelWait() {
	if t := task.g.timer; t != nil {
		t.stop()
	}
	unwoken := true
	switch task.reason {
	case waitReasonChanReceive, waitReasonChanSend, waitReasonSelect:
		unwoken = settleLeaveChannels(task.g)
	case waitReasonSyncCondWait:
		unwoken = settleLeaveCond((*notifyList)(task.object), task.sudog)
	case waitReasonSyncWaitGroupWait:
		if unwoken = settleLeaveSemaphore((*uint32)(task.object), task.sudog); unwoken {
			settleUndoWithoutHooks(settleWaitGroup, task.object)
			if raceenabled { // The detector must forget the first waiter, or the next would race with it.
				racemalloc(task.object, unsafe.Sizeof(uint32(0)))
			}
		} else {
			cansemacquire((*uint32)(task.object))
		}
	}
	for !unwoken && task.state == settleBlocked {
		mcall(gosched_m) // An external goroutine is about to call ready.
		task.sim.collectExternalWakeups()
	}
}

func settleLeaveChannels(gp *g) (unwoken bool) {
	isSelect := gp.waiting != nil && gp.waiting.isSelect
	unwoken = gp.waiting == nil || isSelect && gp.selectDone.CompareAndSwap(0, 1)
	for sg := gp.waiting; sg != nil; sg = sg.waitlink {
		c := sg.c.get()
		lock(&c.lock)
		// For a sudog in the middle of a queue, dequeueSudoG works on either queue.
		q := &c.sendq
		if c.recvq.first == sg || c.recvq.last == sg {
			q = &c.recvq
		}
		if sg.prev != nil || q.first == sg {
			q.dequeueSudoG(sg)
			unwoken = unwoken || !isSelect
		}
		unlock(&c.lock)
	}
	return unwoken
}

// settleLeaveCond removes sg and closes the gap in the tickets, or a later Signal would be spent on it.
func settleLeaveCond(l *notifyList, sg *sudog) (unwoken bool) {
	lockWithRank(&l.lock, lockRankNotifyList)
	if unwoken = !less(sg.ticket, l.notify); unwoken {
		var previous *sudog
		link := &l.head
		for ; *link != nil && *link != sg; link = &previous.next {
			if previous = *link; less(previous.ticket, sg.ticket) {
				previous.ticket++
			}
		}
		if *link == sg { // This is false if the Cond was overwritten.
			if *link = sg.next; l.tail == sg {
				l.tail = previous
			}
			l.notify++
		}
	}
	unlock(&l.lock)
	return unwoken
}

func settleLeaveSemaphore(addr *uint32, sg *sudog) (unwoken bool) {
	root, key := semtable.rootFor(addr), uintptr(unsafe.Pointer(addr))
	lockWithRank(&root.lock, lockRankRoot)
	first := root.treap
	for first != nil && first.elem.uintptr() != key {
		if key < first.elem.uintptr() {
			first = first.prev
		} else {
			first = first.next
		}
	}
	if unwoken = first == sg; unwoken {
		root.dequeue(addr)
	}
	for previous := first; previous != nil && !unwoken; previous = previous.waitlink {
		if unwoken = previous.waitlink == sg; unwoken {
			if previous.waitlink = sg.waitlink; first.waittail == sg {
				first.waittail = previous
			}
			if first.waitlink == nil {
				first.waittail = nil
			}
		}
	}
	if unwoken {
		root.nwait.Add(-1)
	}
	unlock(&root.lock)
	return unwoken
}

// destroy frees gp, which is waiting, and which nobody will wake.
func (task *settleTask) destroy(gp *g) {
	killer := getg()
	killer.param, task.sim.handoff.to = unsafe.Pointer(task), gp
	killer.waitreason = waitReasonCoroutine
	mcall(func(killer *g) {
		task := (*settleTask)(killer.param)
		killer.param = nil
		gp, mp := task.sim.handoff.to, killer.m
		locked := mp.lockedg // The call of gdestroy clears it.
		settleSuspend(killer)
		settleInstall(gp)
		task.resetGoroutine(gp)
		if raceenabled {
			racectxend(gp.racectx)
		}
		gdestroy(gp)
		mp.lockedg = locked
		settleResume(killer)
	})
}

// resetGoroutine does the cleanup that gp would have done after its wait, so that the g can be reused.
func (task *settleTask) resetGoroutine(gp *g) {
	if task.reason != waitReasonSyncWaitGroupWait { // In that wait, waitlink leads to other goroutines.
		for sg := gp.waiting; sg != nil; sg = sg.waitlink {
			if c := sg.c.get(); c != nil && c.timer != nil {
				unblockTimerChan(c)
			}
			sg.elem.set(nil)
		}
	}
	gp.waiting, gp.param, gp.coroarg = nil, nil, nil
	gp.activeStackChans, gp.syncSafePoint, gp.settleOutlivedRun = false, false, false
	gp.selectDone.Store(0)
	if gp.asyncSafePoint {
		gp.asyncSafePoint = false
		xRegRestore(gp)
	}
	for p := gp._panic; p != nil; p = p.link {
		if !p.goexit && !p.deferreturn {
			runningPanicDefers.Add(-1)
		}
	}
}

// endCoroutines frees the coroutines that task would have stopped had it not been killed.
func (task *settleTask) endCoroutines() {
	if !task.killed {
		return
	}
	for _, c := range task.coroutines {
		if gp := c.gp.ptr(); gp != nil && c.mp == nil && settleCanSwitchDirectly(gp) {
			c.gp = 0
			task.destroy(gp)
		}
	}
}
