package rt

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/settlesim/settle/internal/record"
)

// A G identifies a simulated goroutine. A Simulation numbers them from 0 in order of creation.
type G int32

// None is no goroutine.
const None G = -1

// StackObject is the object of every scheduling point that accesses the goroutine's own stack.
var StackObject = unsafe.Pointer(new(byte))

// Config describes a Simulation.
type Config struct {
	// Seed decides map order, select, timer ties, math/rand and crypto/rand.
	Seed uint64
	// WaitTimeout is the real time that a goroutine may spend in one system call or other
	// real wait. Time for which a debugger holds the process does not count. Zero means no limit.
	WaitTimeout time.Duration
	// CPUTimeout is the CPU time that a goroutine may use between two scheduling points.
	// It also limits the sum of its real waits between them. Zero means no limit.
	CPUTimeout time.Duration
	// MaxStackBytes lowers the limit that debug.SetMaxStack sets, unless it is zero.
	MaxStackBytes int
	// Boundaries point to the controller's own state. What package-level variables reach only
	// through these, or through objects that point to these, makes no goroutine global.
	Boundaries []any
	// Point is called on the simulated goroutine before each operation, and after
	// a go statement. Hooks are off meanwhile, and it must not block. The object is
	// the channel, lock or atomic variable, or nil if there is none or several. The site
	// is an address as from runtime.Callers. Unless hasWakeups is set, Wakeups has nothing
	// to yield. If Point returns true, Run returns Parked.
	Point func(g G, op record.SyncOp, object unsafe.Pointer, site uintptr, hasWakeups bool) (park bool)
}

// A Wait describes a goroutine that is not running.
type Wait struct {
	Reason     string // It is as in a stack dump, such as "chan receive", and empty at a scheduling point.
	Stack      []uintptr
	Holders    []G  // They hold the lock that it waits for. For a reader, this is the writer ahead of it.
	IsExternal bool // It waits on a channel that this Simulation did not create.
}

// A Simulation is one bubble of simulated goroutines.
//
// Only the controller may call Run, AdvanceClock, WaitForExternalWakeup and Close. The other
// methods may also be called between Enter and Leave, and those that only read, inside Point.
type Simulation struct{ runtime runtimeSimulation }

// Start creates a bubble, with the calling goroutine as its controller until Close.
// It first waits for any other Simulation in the process to close.
func Start(c Config) *Simulation {
	point := func(g int32, op uint8, object unsafe.Pointer, site uintptr, hasWakeups bool) bool {
		return c.Point(G(g), record.SyncOp(op), object, site, hasWakeups)
	}
	limits := runtimeLimits{int64(c.WaitTimeout), int64(c.CPUTimeout), uintptr(c.MaxStackBytes), getCPUTime}
	return &Simulation{mustFindPatch().SettleStart(c.Seed, limits, StackObject, c.Boundaries, point).(runtimeSimulation)}
}

// Close releases the global and attached goroutines, kills the rest, and unlocks every
// lock that those hold. Channels, timers and locks remain usable, also in later Simulations.
func (s *Simulation) Close() { s.runtime.Close() }

// Go starts f on a runnable goroutine. It is no scheduling point, and Wakeups does not yield the goroutine.
func (s *Simulation) Go(processID int32, f func()) G {
	return G(s.runtime.Go(processID, f, reflect.ValueOf(f).Pointer()+1))
}

// Wakeups yields the goroutines that have become runnable since its last use, in a repeatable
// order. The flag isNew marks one that a go statement or time.AfterFunc created, or that was attached.
func (s *Simulation) Wakeups(yield func(g G, isNew bool) bool) {
	for {
		g, isNew, hasMore := s.runtime.PopWakeup()
		if G(g) != None && !yield(G(g), isNew) || !hasMore {
			return
		}
	}
}

// GetCreation returns the process ID of a new goroutine, which is its parent's, or 0 if it is
// attached. It also returns the site of its go statement or of the call of AfterFunc.
func (s *Simulation) GetCreation(g G) (processID int32, site uintptr) {
	return s.runtime.GetCreation(int32(g))
}

// Prefetch loads memory that Run(g) will need. It affects only speed.
func (s *Simulation) Prefetch(g G) { s.runtime.Prefetch(int32(g)) }

// Run executes g, which must be runnable, until it stops. After Panicked, CPUTimeout, CalledExit
// or Overflowed, g can only be killed. After WaitTimeout it is no longer simulated.
func (s *Simulation) Run(g G) Stop { return Stop(s.runtime.Run(int32(g))) }

// GetPanic describes the panic, just after Run has returned Panicked.
func (s *Simulation) GetPanic() (value any, stack []uintptr) { return s.runtime.GetPanic() }

// GetExitStatus describes the call, just after Run has returned CalledExit. The message
// is the text that log.Fatal logged, or "".
func (s *Simulation) GetExitStatus() (status int, message string, stack []uintptr) {
	return s.runtime.GetExitStatus()
}

// IsContextDeadline reports whether g is canceling a context whose deadline has passed.
func (s *Simulation) IsContextDeadline(g G) bool { return s.runtime.IsContextDeadline(int32(g)) }

// Crash is Kill for a goroutine of a crashed process, which must not be the caller.
// Call FinishCrash before any other goroutine runs.
//
// If g holds a lock, it is frozen instead of destroyed. When another goroutine requests
// that lock, g continues inside the requester's Run until it has unlocked it. Point is
// not called meanwhile, and sleeps end at once. It is destroyed if it blocks on anything
// but a lock or a timer, or exceeds 10,000 scheduling points or 100 sleeps. While it runs,
// GetCaller returns g, which may Kill itself; no other method reports g again.
func (s *Simulation) Crash(g G) { s.runtime.Crash(int32(g)) }

// FinishCrash follows the calls of Crash for the process with processID, and the
// cancellation of its context. It destroys the frozen goroutines that are still blocked.
// From now on, a plain send does not block on an unbuffered channel that this process
// created, until another process receives from it. No value is lost.
func (s *Simulation) FinishCrash(processID int32) { s.runtime.FinishCrash(processID) }

// Kill destroys g without running its deferred calls, and releases its locks. If g is the caller, it does not return.
func (s *Simulation) Kill(g G) { s.runtime.Kill(int32(g)) }

// Describe returns the stack of g and what it waits for.
func (s *Simulation) Describe(g G) Wait {
	reason, stack, holders, isExternal := s.runtime.Describe(int32(g))
	wait := Wait{Reason: reason, Stack: stack, IsExternal: isExternal}
	for _, holder := range holders {
		wait.Holders = append(wait.Holders, G(holder))
	}
	return wait
}

// FindUnstoppedIterator returns the site of a call of iter.Pull whose iterator has neither
// ended nor been stopped, or 0. Those of killed and global goroutines do not count.
func (s *Simulation) FindUnstoppedIterator() (site uintptr) { return s.runtime.FindUnstoppedIterator() }

// HoldsLock reports whether g holds a lock.
func (s *Simulation) HoldsLock(g G) bool { return s.runtime.HoldsLock(int32(g)) }

// GetCaller returns the calling goroutine, or None if s does not simulate it. For
// such a caller, the methods below do nothing, except that Park and Idle panic.
func (s *Simulation) GetCaller() G { return G(s.runtime.GetCaller()) }

// SetProcessID sets the process ID that the caller's new goroutines, timers and channels inherit.
func (s *Simulation) SetProcessID(processID int32) { s.runtime.SetProcessID(processID) }

// Yield offers a scheduling point with the operation record.YieldOp.
func (s *Simulation) Yield() { s.runtime.Yield() }

// AddAtomicDepth adds delta to a counter of the caller. While that is positive, the
// caller has no scheduling points, though it can still block.
func (s *Simulation) AddAtomicDepth(delta int) { s.runtime.AddAtomicDepth(int32(delta)) }

// Enter is AddAtomicDepth(1), and orders the caller after the controller and every
// earlier Leave for the race detector. Calls nest.
func (s *Simulation) Enter() { s.runtime.Enter() }

// Leave undoes Enter.
func (s *Simulation) Leave() { s.runtime.Leave() }

// Park makes Run return Parked. Call it between Enter and Leave.
func (s *Simulation) Park() { s.runtime.Park(false) }

// Idle is like Park, but Run returns Idle. For the race detector, the caller continues
// after all that the other goroutines did before they last stopped, and they continue
// after all that it did before the call.
func (s *Simulation) Idle() { s.runtime.Park(true) }

// IgnoreAccesses makes the race detector ignore the caller's memory accesses from now
// on. Idle then has no reason to order the others after the caller, and no longer does,
// so a race between accesses on the two sides of a call of Idle is reported.
func (s *Simulation) IgnoreAccesses() { s.runtime.IgnoreAccesses() }
