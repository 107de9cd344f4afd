package rt

import (
	"runtime"
	"unsafe"
)

// patch is what the patch adds to runtime.MemStats. Its methods can name only
// predeclared types, since the runtime cannot import ours.
type patch interface {
	SettleStart(seed uint64, limits runtimeLimits, stackObject unsafe.Pointer, boundaries []any,
		point func(g int32, op uint8, object unsafe.Pointer, site uintptr, hasWakeups bool) bool) any
	SettleAddAtomicDepth(delta int32)
	SettleSetValue(value any) (simulated bool)
	SettleGetValue() (value any, simulated bool)
	SettleFingerprint(root any, boundaries []any) uint64
}

type runtimeLimits = struct {
	WaitTimeout, CPUTimeout int64
	MaxStackBytes           uintptr
	GetCPUTime              func() int64
}

// runtimeSimulation is what SettleStart returns.
type runtimeSimulation interface {
	Go(processID int32, f func(), site uintptr) int32
	PopWakeup() (g int32, created, more bool)
	GetCreation(g int32) (processID int32, site uintptr)
	Prefetch(g int32)
	Run(g int32) uint8
	GetPanic() (value any, stack []uintptr)
	GetNextTimer() int64
	AdvanceClock(limit int64) bool
	JumpClock(to int64)
	PruneModifiedTimers() (count int)
	GetTimer(index int, modified bool) (when, armedAt int64, callPath uint64, caller uintptr, exists bool)
	GetExitStatus() (status int, message string, stack []uintptr)
	IsContextDeadline(g int32) bool
	Crash(g int32)
	FinishCrash(processID int32)
	Kill(g int32)
	FindUnstoppedIterator() uintptr
	HoldsLock(g int32) bool
	Describe(g int32) (reason string, stack []uintptr, holders []int32, external bool)
	Close()

	GetCaller() int32
	SetProcessID(processID int32)
	Yield()
	AddAtomicDepth(delta int32)
	Enter()
	Leave()
	Park(idle bool)
	IgnoreAccesses()

	IsGlobal(g int32) bool
	IsAttached(g int32) bool
	GetDependency() (reason uint8, site uintptr)
	GetSharedSites() (woken, isAttached, shared uintptr)
	GetExternalWaitKey() uintptr
	InspectExternalGoroutines() (running, pending bool)
	SleepRealTime(ns int64) bool
}

func findPatch() (patch, bool) {
	p, ok := any((*runtime.MemStats)(nil)).(patch)
	return p, ok
}

// Patched reports whether this binary was built with the runtime patch.
func Patched() bool {
	_, ok := findPatch()
	return ok
}

// RunAtomically calls f with no scheduling points, for a caller that does not know its Simulation or
// has none. It works on a stock runtime too.
func RunAtomically(f func()) {
	if p, ok := findPatch(); ok {
		p.SettleAddAtomicDepth(1)
		defer p.SettleAddAtomicDepth(-1)
	}
	f()
}

// SetValue attaches value to the caller's Simulation until that closes, and reports
// whether the caller is in one. It works on a stock runtime too.
func SetValue[T any](value *T) (simulated bool) {
	p, ok := findPatch()
	return ok && p.SettleSetValue(value)
}

// GetValue returns the value that SetValue attached to the caller's Simulation, or nil, and
// whether the caller is in one. It is no scheduling point, and adds no happens-before edge.
func GetValue[T any]() (value *T, simulated bool) {
	if p, ok := findPatch(); ok {
		untyped, simulated := p.SettleGetValue()
		value, _ = untyped.(*T)
		return value, simulated
	}
	return nil, false
}

func mustFindPatch() patch {
	p, ok := findPatch()
	if !ok {
		panic("settle: full control needs the patched runtime, and this binary was built without it")
	}
	return p
}
