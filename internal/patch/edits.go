package patch

// testedReleases lists the Go releases that the edits are known to be right for. That they
// apply to another proves nothing: the hooks also rest on code that they do not touch.
var testedReleases = []string{"go1.27"}

// edits returns the edits by file under GOROOT/src.
func edits() map[string][]edit {
	seeded := replace("", "runtime_rand runtime.rand", "runtime_rand runtime.settleRand")
	withUnsafe := replace("", `"reflect"`, `"reflect"; _ "unsafe"`)
	reorder := linkRuntime("settleReorder", "()")
	awaitingPeer := func(in, statement string) edit {
		return replace(in, statement, "settleSetAwaitsPeer(true); "+statement+"; settleSetAwaitsPeer(false)")
	}

	return mergeEdits(listNetworkEdits(), map[string][]edit{
		"runtime/runtime2.go": {
			// A simulated goroutine knows its task. One that outlives its run makes the next depend on that.
			field("g", "settle *settleTask; settleOutlivedRun bool"),
		},
		"runtime/synctest.go": {
			// A simulation is a bubble, which provides the fake clock.
			field("synctestBubble", "settle *settleSimulation"),
			// Its controller knows who is blocked, so the bubble need not count.
			first("synctestBubble.changegstatus", "if bubble.settle != nil { return }"),
			first("synctestBubble.incActive", "if bubble.settle != nil { return }"),
			first("synctestBubble.decActive", "if bubble.settle != nil { return }"),
			first("synctestWait", "if settleWait() { return }"),
			// A WaitGroup must go on working after its run, so it is tied to none.
			first("synctest_associate", "if getg().bubble.settle != nil { return bubbleAssocUnbubbled }"),
		},
		"runtime/proc.go": {
			// A new or woken goroutine waits for the controller instead of joining a run queue.
			before("newproc", "systemstack(", "if settleGo(fn, pc) { return }"),
			first("ready", "if settleReady(gp) { return }"),
			// The controller's Point runs on the new stack, and growing that costs as much as ten switches.
			before("newproc1", "if newg.stack.hi == 0 {", "settleSetInitialStack(newg, callergp)"),
			// A task that blocks or exits resumes the controller.
			first("gopark", "if settlePark(unlockf, lock, reason) { return }"),
			before("goexit0", "gdestroy(gp)", "settleExit(gp)"),
			first("Gosched", "if settlePoint(settleOpGosched, nil) { return }"),
			// Only preemption can interrupt a busy loop.
			first("gopreempt_m", "settlePreempt(gp)"),
			// Many short system calls are not one long wait.
			after("reentersyscall", "gp.m.locks++", "settleCountSystemCall()"),
			// Libraries index an array of length GOMAXPROCS with this.
			before("procPin", "return int(mp.p.ptr().id)", "if settleGetTask() != nil { return 0 }"),
		},
		"runtime/debug.go": {
			// A run must not depend on the number of CPUs.
			first("GOMAXPROCS", "if task := settleGetTask(); task != nil { return task.sim.setMaxProcs(n) }"),
			first("SetDefaultGOMAXPROCS", "if task := settleGetTask(); task != nil { task.sim.setMaxProcs(settleCPUCount); return }"),
			first("NumCPU", "if settleGetTask() != nil { return settleCPUCount }"),
		},
		"runtime/coro.go": {
			// A coroutine runs as part of the task that switches to it.
			before("newcoro", "gp.coroarg = c", "settleNewCoroutine(c, gp)"),
			first("coroswitch_m", "task := settleLeaveCoroutine(gp)"),
			before("coroswitch_m", "setGNoWB(&mp.curg, gnext)", "settleEnterCoroutine(task, gnext)"),
		},
		"runtime/chan.go": {
			// A channel has a serial number that tells its run, but is not confined to it as to a bubble.
			field("hchan", "settle settleChannel"),
			after("makechan", "c.bubble = b", "settleInitChannel(c)"),
			// A crash must not leave the other side of a transfer blocked.
			first("send", "settlePairTasks(sg)"),
			first("recv", "settlePairTasks(sg)"),
			// These are scheduling points.
			first("chansend", "if settleBeforeSend(c, block) { return true }"),
			first("chanrecv", "if settleBeforeReceive(c, ep) { return true, true }"),
			first("closechan", "settleChannelPoint(settleOpClose, c)"),
			first("chanlen", "settleChannelPoint(settleOpLen, c)"),
		},
		"runtime/select.go": {
			// A select is a scheduling point, and its choice follows the seed.
			first("selectgo", "settlePoint(settleOpSelect, nil)"),
			replace("selectgo", "cheaprandn(", "settleDrawSelectIndex("),
			// It visits timers in this order, and the timer heap must not depend on addresses.
			first("hchan.sortkey", "if c.settle.serial != 0 { return 1<<63 | c.settle.serial }"),
			before("selectgo", "if cas.c.timer != nil {", "settleSelectCase(cas.c, i >= nsends)"),
		},
		"runtime/sema.go": {
			// An external goroutine may signal a task, which settleReady handles.
			replace("notifyListNotifyAll", "s.g.bubble != nil", "s.g.bubble != nil && s.g.settle == nil"),
			replace("notifyListNotifyOne", "s.g.bubble != nil", "s.g.bubble != nil && s.g.settle == nil"),
		},
		"runtime/time.go": {
			// Ties follow the seed, and an AfterFunc belongs to whoever set it.
			field("timer", "settle settleTimer"),
			first("timer.modify", "settleSetTimer(t)"),
			replace("timer.maybeAdd", "cheaprand()", "settleGetTieBreaker(t)"),
			first("timer.unlockAndRun", "settleSetFiringTimer(t, bubble)"),
			// No thread sleeps until a simulation's timer, and waking one costs more than a switch.
			replace("timer.modify", "if wake {", "if wake && t.settle.sim == nil {"),
			replace("timer.maybeAdd", "if wake {", "if wake && t.settle.sim == nil {"),
			// These are scheduling points. A timer that outlived its run moves to the clock of its next user.
			first("stopTimer", "settlePoint(settleOpTimer, unsafe.Pointer(t)); settleUseTimer(&t.timer)"),
			first("resetTimer", "settleResetTimer(t)"),
			first("timer.maybeRunChan", "settleUseTimer(t)"),
			// A simulation's channel has no bubble of its own.
			replace("timer.maybeRunChan", "c.bubble", "settleGetTimerBubble(t, c)").occurring(2),
			replace("blockTimerChan", "c.bubble", "settleGetTimerBubble(t, c)"),
		},
		"runtime/panic.go": {
			// What would end the process fails the run instead.
			before("gopanic", "preprintpanics(&p)", "settleHaltOnPanic(e)"),
			first("sync_fatal", "settleHaltOnPanic(plainError(s))"),
			first("internal_sync_fatal", "settleHaltOnPanic(plainError(s))"),
		},
		// An exit fails the run too.
		"runtime/runtime.go": {first("syscall_Exit", `settleExitProcess(code, "")`)},
		"os/proc.go": {
			first("Exit", `settleExitProcess(code, "")`),
			linkRuntime("settleExitProcess", "(int, string)"),
			replace("", `"syscall"`, `"syscall"; _ "unsafe"`),
		},
		"log/log.go": {
			first("Fatal", "if settleIsSimulated() { std.settleFatal(fmt.Sprint(v...)) }"),
			first("Fatalf", "if settleIsSimulated() { std.settleFatal(fmt.Sprintf(format, v...)) }"),
			first("Fatalln", "if settleIsSimulated() { std.settleFatal(fmt.Sprintln(v...)) }"),
			first("Logger.Fatal", "if settleIsSimulated() { l.settleFatal(fmt.Sprint(v...)) }"),
			first("Logger.Fatalf", "if settleIsSimulated() { l.settleFatal(fmt.Sprintf(format, v...)) }"),
			first("Logger.Fatalln", "if settleIsSimulated() { l.settleFatal(fmt.Sprintln(v...)) }"),
		},
		// The byte count that follows a transfer must not wait for a crashed task.
		"io/pipe.go": {
			awaitingPeer("pipe.read", "p.rdCh <- nr"),
			awaitingPeer("pipe.write", "nw := <-p.rdCh"),
			linkRuntime("settleSetAwaitsPeer", "(bool)"),
			replace("", `"sync"`, `"sync"; _ "unsafe"`),
		},
		"net/pipe.go": {
			awaitingPeer("pipe.read", "p.rdTx <- nr"),
			awaitingPeer("pipe.write", "nw := <-p.wrRx"),
			linkRuntime("settleSetAwaitsPeer", "(bool)"),
			replace("", `"sync"`, `"sync"; _ "unsafe"`),
		},
		// The goroutine that cancels a context at its deadline must not be paused.
		"context/context.go": {
			after("WithDeadlineCause", "time.AfterFunc(dur, func() {", "settleMarkContextDeadline()"),
			linkRuntime("settleMarkContextDeadline", "()"),
			replace("", `"sync"`, `"sync"; _ "unsafe"`),
		},
		"runtime/stack.go": {
			// A stack overflow fails the run too.
			replace("newstack", "if newsize > maxstacksize || newsize > maxstackceiling {",
				"if !settleCheckStackSize(gp, newsize) && (newsize > maxstacksize || newsize > maxstackceiling) {"),
		},
		"runtime/sigqueue.go": {
			// These wait on channels for a goroutine of the runtime's, and no task should run meanwhile.
			first("signal_enable", "defer settleEnterBubble(settleLeaveBubble())"),
			first("signal_disable", "defer settleEnterBubble(settleLeaveBubble())"),
			first("signal_ignore", "defer settleEnterBubble(settleLeaveBubble())"),
		},
		"runtime/rand.go": {
			// Libraries reach these by linkname.
			replace("legacy_fastrand", "rand()", "settleRand()"),
			replace("legacy_fastrand64", "rand()", "settleRand()"),
		},
		"internal/runtime/maps/runtime_alg.go": {
			// Package maphash gives one result for one seed in every process. Each map still has a random seed.
			replace("AlgInit", "bootstrapRand()", "uint64(i+1) * 0x9e3779b97f4a7c15"),
			replace("initAlgAES", "bootstrapRand()", "uint64(i+1) * 0x9e3779b97f4a7c15"),
		},

		// The order of a range follows the seed, whatever the keys' addresses.
		"internal/runtime/maps/table.go": {
			after("Iter.Init", "it.clearSeq = m.clearSeq", "it.settleInit()"),
			first("Iter.Next", "if it.dirIdx == settleSnapshotted { it.settleNext(); return }"),
		},
		"internal/runtime/maps/runtime.go":        {first("runtime_mapassign", "settleAssign(typ, key)")},
		"internal/runtime/maps/runtime_fast64.go": {first("runtime_mapassign_fast64ptr", "settleAssignPointer(typ, key)")},
		// These write a map in the order of a range, which the program can see.
		"encoding/gob/encode.go": {before("Encoder.encodeMap", "mi := mv.MapRange()", "settleReorder()"), withUnsafe, reorder},
		"encoding/json/v2/arshal_default.go": {
			before("makeMapArshaler", "for iter := va.Value.MapRange();", "if n > 1 { settleReorder() }"), withUnsafe, reorder,
		},
		"encoding/json/v2/arshal_any.go": {before("marshalObjectAny", "for name, val := range obj", "if len(obj) > 1 { settleReorder() }")},

		"sync/mutex.go": {
			// These are scheduling points, and their waits are visible to the simulation.
			first("Mutex.Lock", "m.settleLock()"),
			first("Mutex.Unlock", "if m.settleUnlock() { return }"),
			replace("Mutex.TryLock", "m.mu.TryLock()", "m.settleTryLock()"),
		},
		"sync/rwmutex.go": {
			// The same holds as for Mutex.
			first("RWMutex.Lock", "settleAcquire(unsafe.Pointer(rw), settleWrite)"),
			first("RWMutex.RLock", "settleAcquire(unsafe.Pointer(rw), settleRead)"),
			first("RWMutex.Unlock", "if rw.settleUnlock() { return }"),
			first("RWMutex.RUnlock", "if rw.settleRUnlock() { return }"),
			first("RWMutex.TryLock", "if !settleCanTryLock(unsafe.Pointer(rw), settleWrite) { return false }"),
			first("RWMutex.TryRLock", "if !settleCanTryLock(unsafe.Pointer(rw), settleRead) { return false }"),
			before("RWMutex.TryLock", "return true", "settleRecordTryLock(unsafe.Pointer(rw), settleWrite)"),
			before("RWMutex.TryRLock", "return true", "settleRecordTryLock(unsafe.Pointer(rw), settleRead)"),
			// The inner Mutex gets no shadow lock of its own.
			replace("", "rw.w.Lock()", "rw.w.mu.Lock()"),
			replace("", "rw.w.TryLock()", "rw.w.mu.TryLock()"),
			replace("", "rw.w.Unlock()", "rw.w.mu.Unlock()").occurring(2),
		},
		"sync/cond.go": {
			// These are scheduling points.
			first("Cond.Wait", "settlePoint(settleOpCond, c); settleExitIfFrozen()"),
			first("Cond.Signal", "settlePoint(settleOpCond, c)"),
			first("Cond.Broadcast", "settlePoint(settleOpCond, c)"),
			// A task that has a ticket must be in the list, where Kill can remove it.
			replace("Cond.Wait", "c.L.Unlock()", "settleAddAtomicDepth(1); c.L.Unlock(); settleAddAtomicDepth(-1)"),
		},
		"sync/waitgroup.go": {
			// These are scheduling points.
			first("WaitGroup.Add", "settlePoint(settleOpWaitGroup, wg)"),
			first("WaitGroup.Wait", "settlePoint(settleOpWaitGroup, wg)"),
			// The race detector must see the synchronization that a kill does for a waiter.
			replace("WaitGroup.Wait", "runtime_SemacquireWaitGroup(", "settleSemacquireWaitGroup("),
		},
		"sync/once.go": {
			// Do is a scheduling point. The function of a package-level Once must not make the first run differ.
			first("Once.Do", "settlePoint(settleOpOnce, o)"),
			replace("Once.Do", "o.doSlow(f)", "o.settleDoSlow(false, f)"),
		},
		"sync/oncefunc.go": {
			// Their Once is on the heap, so only its age shows that it is package-level.
			replace("", "d := struct {", "shared := !settleIsSimulated(); d := struct {").occurring(3),
			replace("", "d.once.Do(", "d.once.settleDo(shared, ").occurring(3),
		},
		"sync/pool.go": {
			// What a pool returns must not depend on threads, the collector or earlier runs.
			first("Pool.Put", "if p.settlePut(x) { return }"),
			first("Pool.Get", "if x, simulated := p.settleGet(); simulated { return x }"),
		},
		"sync/map.go": {
			// Each method is one scheduling point, and Range follows the seed.
			first("*.*", "settlePoint(settleOpMap, m)"),
			first("Map.Store", "settleRecordAnyKey(key)"),
			first("Map.LoadOrStore", "settleRecordAnyKey(key)"),
			first("Map.Swap", "settleRecordAnyKey(key)"),
			first("Map.Range", "if m.settleRange(f) { return }"),
		},
		// These are scheduling points.
		"sync/atomic/type.go":  {first("*.*", "settlePoint(unsafe.Pointer(x))")},
		"sync/atomic/value.go": {first("*.*", "settlePoint(unsafe.Pointer(v))")},

		// An unedited synctest test can be run many times, and fail only once.
		"testing/synctest/synctest.go": {first("Test", "if t.SettleExplore(f) { return }")},
		"testing/testing.go": {
			field("common", "settle *settleAttempt"),
			first("common.log", "if c.settle != nil && c.settleLog(s) { return }"),
			first("common.Fail", "if c.settle != nil { c.settleFail(); return }"),
			first("common.Output", "if c.settle != nil && !c.settle.echo { return c.settle }"),
			first("common.Helper", "if c.settle != nil && c.settleHelper() { return }"),
		},

		// Random numbers follow the seed.
		"hash/maphash/maphash.go": {seeded},
		"math/rand/v2/rand.go":    {seeded},
		"math/rand/rand.go": {
			seeded,
			// The global Read keeps leftover bytes, which would pass from run to run.
			first("Read", "if _, ok := globalRand().src.(*runtimeSource); ok && settleIsSimulated() { return New(&runtimeSource{}).Read(p) }"),
			declare("//go:linkname settleIsSimulated runtime.settleIsSimulated\nfunc settleIsSimulated() bool"),
		},
		"uuid/uuid.go": {
			// NewV7 counts on from its last timestamp, which must not be an earlier run's.
			first("NewV7", "secsAt, stampAt := settleGetV7State(&v7lastSecs, &v7lastTimestamp)"),
			replace("NewV7", "v7lastSecs", "*secsAt").occurring(2),
			replace("NewV7", "v7lastTimestamp", "*stampAt").occurring(3),
			declare("//go:linkname settleGetV7State runtime.settleGetV7State\nfunc settleGetV7State(secs, stamp *uint64) (_, _ *uint64)"),
			replace("", `"time"`, `"time"; _ "unsafe"`),
		},
		"crypto/internal/sysrand/rand.go": {
			first("Read", "if settleFill(b) { return }"),
			declare("//go:linkname settleFill runtime.settleFill\n//go:noescape\nfunc settleFill([]byte) bool"),
		},
	})
}

// mergeEdits returns the edits of all groups, by file.
func mergeEdits(groups ...map[string][]edit) map[string][]edit {
	merged := map[string][]edit{}
	for _, group := range groups {
		for name, list := range group {
			merged[name] = append(merged[name], list...)
		}
	}
	return merged
}
