//go:build ignore

package runtime

// This file offers scheduling points, and decides which operations are one.

import (
	"internal/goarch"
	"internal/runtime/atomic"
	"internal/runtime/sys"
	"internal/stringslite"
	"unsafe"
)

// settlePoint lets the controller switch tasks before an operation on object. It reports whether the
// operation is a scheduling point.
//
//go:linkname settlePoint
//go:nosplit
func settlePoint(op uint8, object unsafe.Pointer) bool {
	task := settleGetTask()
	return task != nil && task.point(op, object)
}

//go:linkname settleAtomicPoint
//go:nosplit
func settleAtomicPoint(object unsafe.Pointer) { settlePoint(settleOpAtomic, object) }

//go:nosplit
func settleChannelPoint(op uint8, c *hchan) { settlePoint(op, unsafe.Pointer(c)) }

//go:yeswritebarrierrec // A running task has a P.
func (task *settleTask) point(op uint8, object unsafe.Pointer) bool {
	site, class := uintptr(0), uint8(settleIgnored)
	if mp := task.g.m; task.atomicDepth == 0 && task.atomicLock == nil && mp.locks == 0 && mp.preemptoff == "" {
		site, class = settleClassifyCaller(op, task.origin)
	}
	task.isAtomicWhileLocked = class == settleAtomicWhileLocked
	if site == 0 {
		// The atomic operations inside WaitGroup and Cond are part of the operation that began with a
		// scheduling point.
		task.lastOpWasPoint = task.lastOpWasPoint && op == settleOpAtomic
		return false
	}
	if p := uintptr(object); p >= task.g.stack.lo && p < task.g.stack.hi {
		object = task.sim.stackObject
	} else if task.sim.external.sharedSite == 0 && settleIsStatic(p) {
		task.sim.external.sharedSite = site
	}
	task.offerPoint(op, object, site)
	task.lastOpWasPoint = true
	return true
}

// offerPoint asks the controller's Point, on this goroutine and with hooks off, whether to park.
func (task *settleTask) offerPoint(op uint8, object unsafe.Pointer, site uintptr) {
	sim, gp := task.sim, task.g
	sim.progress++
	if task.overflowed {
		task.yield(settleHalted, settleStopOverflowed)
	}
	if task.frozen {
		task.countFrozenPoint()
		return
	}
	task.site = site
	gp.settle = nil
	var park bool
	if raceenabled {
		park = task.callPointAsController(op, object, site)
	} else {
		park = sim.point(task.id, op, object, site, sim.hasWakeups())
	}
	gp.settle = task
	if park {
		task.yield(settleRunnable, settleStopParked)
	}
}

// callPointAsController runs Point in the controller's race context, so that what it
// touches orders nothing between tasks. The two contexts share the unused part of
// this stack, so the detector must forget that part on the way in and out.
//
//go:noinline
func (task *settleTask) callPointAsController(op uint8, object unsafe.Pointer, site uintptr) bool {
	sim, gp := task.sim, task.g
	ctx, ignore := gp.racectx, gp.raceignore
	gp.racectx, gp.raceignore = sim.control.g.racectx, 0
	racemalloc(unsafe.Pointer(gp.stack.lo), sys.GetCallerSP()-gp.stack.lo)
	raceacquire(unsafe.Pointer(&sim.raceToken))
	park := sim.point(task.id, op, object, site, sim.hasWakeups())
	racereleasemerge(unsafe.Pointer(&sim.raceToken))
	racemalloc(unsafe.Pointer(gp.stack.lo), sys.GetCallerSP()-gp.stack.lo)
	gp.racectx, gp.raceignore = ctx, ignore
	return park
}

//go:linkname settleAddAtomicDepth
func settleAddAtomicDepth(delta int32) {
	if task := settleGetTask(); task != nil {
		task.atomicDepth += delta
	}
}

func (*MemStats) SettleAddAtomicDepth(delta int32) { settleAddAtomicDepth(delta) }

//go:linkname settleIsSimulated
func settleIsSimulated() bool { return settleGetTaskOrController() != nil }

// settleIsStatic reports whether p is the address of a package-level variable.
func settleIsStatic(p uintptr) bool {
	d := &firstmoduledata
	return p >= min(d.noptrdata, d.data) && p < max(d.enoptrbss, d.ebss)
}

// Much of the standard library keeps caches, and so does more work on first use than later. If that
// work had scheduling points, no run could be repeated. So each function has one of these classes, and
// the innermost frame that is not transparent decides for an operation.
const (
	settleTransparent = iota // The class of the caller applies.
	settleInstrumented
	settleIgnored
	// Code of this class is instrumented, but has no scheduling points while it holds a lock. The
	// controller takes these locks too, and cannot wait for a task that it has paused.
	settleAtomicWhileLocked
)

// settleClassPrefixes gives the class of a function by the first prefix of its name that matches. Any
// other function is ignored if it is in the standard library, and instrumented otherwise. A function
// in a _test.go file is always instrumented. A change to this list changes the scheduling points of
// existing programs, and so invalidates their saved histories.
var settleClassPrefixes = [...]struct {
	prefix string
	class  uint8
}{
	{"sync.(*Once).doSlow", settleIgnored},       // Do has already offered its scheduling point.
	{"context.(*cancelCtx).Done", settleIgnored}, // It creates its channel on first use.
	{"runtime.GC", settleIgnored},                // How often these three call Gosched depends on the heap.
	{"runtime.gc", settleIgnored},
	{"runtime.exitsyscall", settleIgnored},
	{"runtime.", settleTransparent},
	{"internal/runtime/", settleTransparent},
	{"sync.", settleTransparent},
	{"sync/atomic.", settleTransparent},
	{"time.(*Timer).", settleTransparent},
	{"time.(*Ticker).", settleTransparent},
	{"time.AfterFunc", settleTransparent},
	{"time.newTimer", settleTransparent},
	{"time.stopTimer", settleTransparent},
	{"time.resetTimer", settleTransparent},
	{"reflect.Value.", settleTransparent},
	{"reflect.(*MapIter).", settleTransparent},
	{"reflect.Select", settleTransparent},
	{"reflect.select", settleTransparent},
	{"reflect.rselect", settleTransparent},
	{"reflect.chan", settleTransparent},
	{"reflect.map", settleTransparent},
	{"maps.", settleTransparent},
	{"slices.", settleTransparent},
	{"iter.", settleTransparent},
	{"context.", settleAtomicWhileLocked},
	{"database/sql.(*DB).", settleAtomicWhileLocked},
	{"database/sql.", settleInstrumented},
	{"expvar.", settleInstrumented},
	{"io.(*pipe).", settleInstrumented},
	{"net.(*pipe", settleInstrumented},
	{"net.isClosedChan", settleInstrumented},
	{"net/http", settleInstrumented},
	{"net/rpc", settleInstrumented},
}

// settleStdRoots lists the first path elements of the standard library.
const settleStdRoots = " archive bufio bytes compress container crypto database debug embed encoding errors flag fmt" +
	" go hash html image index internal io log math mime net os path plugin reflect regexp runtime simd sort" +
	" strconv strings syscall testing text time unicode unique uuid vendor weak "

// settleClassCache caches what settleClassify says of return addresses. From the top,
// an entry has 28 bits for the distance to the site, the class for atomic
// operations and for all others in two bits each, and the low half of the address.
var settleClassCache [1 << 13]atomic.Uint64

// settleFindSite returns the address in instrumented code that requested op, or 0 if ignored code did.
// If every frame is transparent, it returns fallback.
func settleFindSite(op uint8, fallback uintptr) uintptr {
	site, _ := settleClassifyCaller(op, fallback)
	return site
}

//go:noinline
func settleClassifyCaller(op uint8, fallback uintptr) (site uintptr, class uint8) {
	shift := 32
	if op == settleOpAtomic {
		shift = 34
	}
	for fp := unsafe.Pointer(getfp()); fp != nil; fp = *(*unsafe.Pointer)(fp) {
		pc := *(*uintptr)(add(fp, goarch.PtrSize))
		slot := &settleClassCache[(pc^pc>>13)%uintptr(len(settleClassCache))]
		entry := slot.Load()
		if uint32(entry) != uint32(pc) {
			forAtomics, _ := settleClassify(pc, true)
			class, site := settleClassify(pc, false)
			entry = uint64(site-pc)<<36 | uint64(forAtomics)<<34 | uint64(class)<<32 | uint64(uint32(pc))
			slot.Store(entry)
		}
		switch class := uint8(entry >> shift & 3); class {
		case settleInstrumented, settleAtomicWhileLocked:
			return pc + uintptr(int64(entry)>>36), class
		case settleIgnored:
			return 0, class
		}
	}
	return fallback, settleInstrumented
}

// settleHashCallPath returns a hash of the innermost calls that led here.
//
//go:noinline
func settleHashCallPath() (path uintptr) {
	fp := unsafe.Pointer(getfp())
	for i := 0; i < 12 && fp != nil && !getg().m.hasCgoOnStack(); i++ {
		path = path*31 + *(*uintptr)(add(fp, goarch.PtrSize))
		fp = *(*unsafe.Pointer)(fp)
	}
	return path
}

// settleClassify returns the class of the code at returnPC. It resolves inlining, which differs
// between builds. The site is the address that runtime.Callers would give for the deciding frame.
func settleClassify(returnPC uintptr, atomicOp bool) (class uint8, site uintptr) {
	f := findfunc(returnPC)
	if !f.valid() {
		return settleIgnored, returnPC
	}
	for u, frame := newInlineUnwinder(f, returnPC-1); frame.valid(); frame = u.next(frame) {
		if file, _ := u.fileLine(frame); stringslite.HasSuffix(file, "_test.go") {
			return settleInstrumented, frame.pc + 1
		}
		name := u.srcFunc(frame).name()
		if atomicOp && stringslite.HasPrefix(name, "sync.") {
			return settleIgnored, returnPC // The enclosing operation has already offered its scheduling point.
		}
		if class := settleClassifyName(name); class != settleTransparent {
			return class, frame.pc + 1
		}
	}
	return settleTransparent, returnPC
}

func settleIsInstrumented(returnPC uintptr) bool {
	class, _ := settleClassify(returnPC, false)
	return class == settleInstrumented
}

func settleClassifyName(name string) uint8 {
	if settleHasIgnoredPrefix(name) {
		return settleIgnored
	}
	for _, entry := range &settleClassPrefixes {
		if stringslite.HasPrefix(name, entry.prefix) {
			return entry.class
		}
	}
	name, _, _ = stringslite.Cut(name, "[")
	root, _, nested := stringslite.Cut(name, "/")
	if !nested {
		root, _, _ = stringslite.Cut(name, ".")
	}
	for rest := settleStdRoots; rest != ""; {
		var std string
		if std, rest, _ = stringslite.Cut(rest, " "); std == root {
			return settleIgnored
		}
	}
	return settleInstrumented
}

// A settleOnceFrame is what settleLeaveOnce must restore.
type settleOnceFrame = struct {
	Outer unsafe.Pointer
	First bool
}

// settleEnterOnce precedes the function of a sync.Once. If all runs share the Once, only one of them
// calls the function, so that has no scheduling points and does not advance the task's random streams.
//
//go:linkname settleEnterOnce
func settleEnterOnce(once unsafe.Pointer, shared bool) (frame settleOnceFrame) {
	task := settleGetTask()
	if task == nil {
		return frame
	}
	frame = settleOnceFrame{task.once, !task.inGlobalOnce && (shared || settleIsStatic(uintptr(once)))}
	if frame.First {
		task.inGlobalOnce = true
		task.atomicDepth++
	}
	if frame.First || task.once == nil {
		task.once = once
	}
	return frame
}

//go:linkname settleLeaveOnce
func settleLeaveOnce(frame settleOnceFrame) {
	if task := settleGetTask(); task != nil {
		task.once = frame.Outer
		if frame.First {
			task.inGlobalOnce = false
			task.atomicDepth--
		}
	}
}
