//go:build ignore

package runtime

// This file advances the clock, and moves timers between simulations and the real clock.

import (
	"internal/goarch"
	"internal/runtime/atomic"
	"internal/stringslite"
	"unsafe"
)

// A settleTimer is the part of a timer that a simulation uses.
type settleTimer struct {
	sim       *settleSimulation
	seed      uint64 // It breaks ties, and seeds the goroutine of an AfterFunc.
	processID int32
	site      uintptr

	armedAt  int64
	callPath uint64
	caller   uintptr // It is the innermost caller outside packages runtime, time and context.
	isListed bool    // It is in sim.modifiedTimers.
}

// settleSetTimer runs each time t is set.
//
//go:yeswritebarrierrec // It writes only inside a bubble, where there is a P.
func settleSetTimer(t *timer) {
	if !t.isFake {
		return
	}
	task := settleGetTaskOrController()
	if task == nil {
		return
	}
	t.settle = settleTimer{sim: task.sim, seed: task.drawOrder(), processID: task.processID, armedAt: task.sim.bubble.now, isListed: t.settle.isListed && t.settle.sim == task.sim}
	t.settle.caller, t.settle.callPath = settleFindTimerCaller(task.origin)
	if t.astate.Load()&timerHeaped != 0 && !t.settle.isListed {
		task.sim.listModifiedTimer(t)
	}
	if !t.isChan && t != task.g.timer {
		if t.settle.site = settleFindSite(settleOpTimer, task.origin); t.settle.site == 0 {
			t.settle.site = task.site
		}
	}
}

// settleTimerCallers caches settleResolveTimerCaller. From the top, an entry has 31 bits
// for the distance to the caller, one for whether there is one, and the low half of the address.
var settleTimerCallers [1 << 10]atomic.Uint64

// settleFindTimerCaller returns the innermost caller outside packages runtime, time and
// context, or fallback if there is none, and a hash of the call stack from there outward.
//
//go:noinline
func settleFindTimerCaller(fallback uintptr) (caller uintptr, callPath uint64) {
	const maxFrameCount = 32
	fp := unsafe.Pointer(getfp())
	for i := 0; i < maxFrameCount && fp != nil && !getg().m.hasCgoOnStack(); i, fp = i+1, *(*unsafe.Pointer)(fp) {
		pc := *(*uintptr)(add(fp, goarch.PtrSize))
		if caller == 0 {
			slot := &settleTimerCallers[(pc^pc>>10)%uintptr(len(settleTimerCallers))]
			entry := slot.Load()
			if uint32(entry) != uint32(pc) {
				if entry = uint64(uint32(pc)); settleResolveTimerCaller(pc) != 0 {
					entry |= uint64(settleResolveTimerCaller(pc)-pc)<<33 | 1<<32
				}
				slot.Store(entry)
			}
			if entry&(1<<32) == 0 {
				continue
			}
			caller = pc + uintptr(int64(entry)>>33)
		}
		callPath = (callPath + uint64(pc)) * settleGolden
	}
	if caller == 0 {
		return fallback, uint64(fallback)
	}
	return caller, callPath
}

// settleResolveTimerCaller returns the address of the innermost function at returnPC,
// inlined or not, that is outside packages runtime, time and context, or 0.
func settleResolveTimerCaller(returnPC uintptr) uintptr {
	f := findfunc(returnPC)
	if !f.valid() {
		return 0
	}
	for u, frame := newInlineUnwinder(f, returnPC-1); frame.valid(); frame = u.next(frame) {
		if pkg, _, _ := stringslite.Cut(u.srcFunc(frame).name(), "."); pkg != "runtime" && pkg != "time" && pkg != "context" {
			return frame.pc + 1
		}
	}
	return 0
}

// settleGetTieBreaker orders t among the timers that are due at the same instant.
func settleGetTieBreaker(t *timer) uint32 {
	if t.settle.sim == nil {
		return cheaprand()
	}
	return uint32(settleMix(t.settle.seed + uint64(t.when)))
}

// settleGetTimerBubble returns the bubble of c, which t sends on. A simulation's channels record no
// bubble.
func settleGetTimerBubble(t *timer, c *hchan) *synctestBubble {
	if sim := t.settle.sim; sim != nil {
		return sim.bubble
	}
	return c.bubble
}

//go:yeswritebarrierrec // It writes only inside a bubble, where there is a P.
func settleSetFiringTimer(t *timer, bubble *synctestBubble) {
	if sim := settleGetSimulation(bubble); sim != nil {
		sim.firingTimer = t
	}
}

// settleUseTimer moves t to the caller's clock, if a simulation once set t and t is on another clock.
func settleUseTimer(t *timer) {
	sim, to := t.settle.sim, getg().bubble
	if sim != nil && sim.bubble != to || sim == nil && t.settle.seed != 0 && settleGetSimulation(to) != nil {
		settleMoveTimer(t, to)
	}
}

// settleResetTimer moves a real timer too: its new deadline is in fake time.
func settleResetTimer(outer *timeTimer) {
	settlePoint(settleOpTimer, unsafe.Pointer(outer))
	t := &outer.timer
	if to := getg().bubble; settleGetSimulation(to) != nil && !t.isFake {
		settleMoveTimer(t, to)
	}
	settleUseTimer(t)
}

// settleMoveTimer puts t on the clock of a bubble, or the real one, with the time that it had left.
func settleMoveTimer(t *timer, to *synctestBubble) {
	from, now := nanotime(), nanotime()
	if sim := t.settle.sim; sim != nil {
		from = sim.bubble.now
	}
	if to != nil {
		now = to.now
	}
	t.lock()
	when := t.when
	t.when = 0
	for ts := t.ts; ts != nil; ts = t.ts {
		if t.state&timerZombie == 0 {
			t.state |= timerModified | timerZombie
			ts.zombies.Add(1)
		}
		t.unlock()
		ts.lock()
		ts.adjust(0, true)
		ts.unlock()
		t.lock()
	}
	if when > 0 {
		if t.when = now + max(when-from, 0); t.when < 0 {
			t.when = maxWhen
		}
	}
	t.isFake, t.settle.sim, t.settle.processID = to != nil, settleGetSimulation(to), 0
	t.settle.armedAt, t.settle.isListed = now, false
	if t.isChan && t.settle.sim == nil {
		t.hchan().bubble = to
	}
	add := t.needsAdd()
	t.unlock()
	if add {
		t.maybeAdd()
	}
}

// GetNextTimer is exact, unlike wakeTime, which also counts timers that were stopped.
func (sim *settleSimulation) GetNextTimer() (when int64) {
	ts := &sim.bubble.timers
	if ts.wakeTime() == 0 {
		return 0
	}
	ts.lock()
	for len(ts.heap) > 0 {
		head := ts.heap[0]
		if modified := ts.minWhenModified.Load(); modified != 0 && modified < head.when {
			ts.adjust(0, true)
			continue
		}
		if head.timer.astate.Load()&(timerModified|timerZombie) == 0 {
			when = head.when
			break
		}
		head.timer.lock()
		head.timer.updateHeap()
		head.timer.unlock()
	}
	ts.unlock()
	return when
}

func (sim *settleSimulation) AdvanceClock(limit int64) (fired bool) {
	bubble, when := sim.bubble, sim.GetNextTimer()
	if when == 0 || when > max(limit, bubble.now) {
		bubble.now = max(bubble.now, limit)
		return false
	}
	sim.JumpClock(when)
	return true
}

func (sim *settleSimulation) JumpClock(to int64) {
	bubble, gp := sim.bubble, getg()
	bubble.now = max(bubble.now, to)
	systemstack(func() {
		// As in synctest, the goroutine of an AfterFunc must not inherit the caller's race context.
		gp.m.curg = nil
		bubble.timers.check(bubble.now, bubble)
		gp.m.curg = gp
	})
}

// The next three methods never repair the heap: that would change the order of
// timers that are due together, and so make a run depend on who looked at them.

// listModifiedTimer adds t, which is about to be reset, to sim.modifiedTimers.
func (sim *settleSimulation) listModifiedTimer(t *timer) {
	if len(sim.modifiedTimers) == cap(sim.modifiedTimers) {
		sim.PruneModifiedTimers()
	}
	t.settle.isListed = true
	sim.modifiedTimers = append(sim.modifiedTimers, t)
}

// PruneModifiedTimers returns the number of timers whose position in the heap is stale.
func (sim *settleSimulation) PruneModifiedTimers() (count int) {
	for _, t := range sim.modifiedTimers {
		if t.settle.sim != sim {
			continue
		}
		if t.settle.isListed = t.astate.Load()&timerModified != 0; t.settle.isListed {
			sim.modifiedTimers[count] = t
			count++
		}
	}
	sim.modifiedTimers = sim.modifiedTimers[:count]
	return count
}

// GetTimer describes the timer at index in sim.modifiedTimers if modified is set, and
// otherwise in the heap. It returns when=0 for an entry that is stopped or stale.
func (sim *settleSimulation) GetTimer(index int, modified bool) (when, armedAt int64, callPath uint64, caller uintptr, exists bool) {
	ts := &sim.bubble.timers
	var t *timer
	ts.lock()
	if modified {
		t = sim.modifiedTimers[index]
	} else if index < len(ts.heap) {
		t = ts.heap[index].timer
	}
	ts.unlock()
	if t == nil {
		return 0, 0, 0, 0, false
	}
	if state := t.astate.Load(); state&timerZombie != 0 || (state&timerModified != 0) != modified {
		return 0, 0, 0, 0, true
	}
	if armedAt = t.settle.armedAt; t.period > 0 {
		armedAt = t.when - t.period
	}
	return t.when, armedAt, t.settle.callPath, t.settle.caller, true
}

// This fails to compile unless the heap has the arity that package rt assumes.
var _ [4]struct{} = [timerHeapN]struct{}{}

// dropTimers empties the heap. A timer that is used again moves to its user's clock.
func (sim *settleSimulation) dropTimers() {
	ts := &sim.bubble.timers
	ts.lock()
	for _, entry := range ts.heap {
		t := entry.timer
		t.lock()
		t.state, t.ts = 0, nil
		t.unlock()
	}
	ts.heap = nil
	ts.unlock()
	if raceenabled && ts.raceCtx != 0 {
		racectxend(ts.raceCtx)
	}
}
