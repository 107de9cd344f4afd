package full

import (
	"fmt"
	"strings"
	"time"
	"unsafe"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/rt"
	"github.com/settlesim/settle/internal/site"
)

// largeTaskCount is the number of runnable tasks that no longer fit in the processor's caches.
const largeTaskCount = 256

// A backend is both the [engine.Backend] and the [engine.Runtime] of one run. A task's Handle is its [rt.G].
type backend struct {
	port       *engine.Port
	factory    *factory
	simulation *rt.Simulation
	tasks      []*engine.Task // The index is an rt.G.
	selected   *engine.Task   // The task that has just parked selected it.
	closed     bool
}

func getG(t *engine.Task) rt.G { return rt.G(t.Handle) }

func (b *backend) bind(g rt.G, t *engine.Task) {
	for int(g) >= len(b.tasks) {
		b.tasks = append(b.tasks, nil)
	}
	t.Handle, b.tasks[g] = int32(g), t
}

func (b *backend) Enter() *engine.Task {
	if b.closed {
		return nil
	}
	b.simulation.Enter()
	if g := b.simulation.GetCaller(); g != rt.None {
		return b.tasks[g]
	}
	return nil
}

func (b *backend) Leave() {
	if !b.closed {
		b.simulation.Leave()
	}
}

func (b *backend) Yield() { b.simulation.Yield() }

func (b *backend) Collect() {
	b.pollWakeups()
	b.releaseGlobalGoroutines()
}

// pollWakeups tells the run which goroutines were created or woken, and reports whether any were.
func (b *backend) pollWakeups() (woke bool) {
	for g, isNew := range b.simulation.Wakeups {
		if woke = true; isNew {
			b.register(g)
		}
		if t := b.tasks[g]; t.State() == engine.Blocked || t.State() == engine.Waiting {
			b.port.MarkWoken(t)
		}
	}
	return woke
}

func (b *backend) register(g rt.G) {
	process, pc := b.simulation.GetCreation(g)
	// An attached goroutine has work in progress, which it must get to finish inside the run.
	t := b.port.NewUnmanagedTask(b.port.Process(int(process)), true, b.simulation.IsAttached(g))
	b.bind(g, t)
	b.port.Register(t, b.factory.sites.resolve(pc).goroutineName)
}

func (b *backend) handlePoint(g rt.G, op record.SyncOp, object unsafe.Pointer, pc uintptr, hasWakeups bool) (park bool) {
	t, callSite := b.tasks[g], uint64(0)
	if b.port.NeedsSites() {
		callSite = b.factory.sites.resolve(pc).key
	}
	b.port.SetPoint(t, op, object, object == rt.StackObject, callSite)
	return b.decide(t, hasWakeups)
}

// decide has the scheduler decide at t's scheduling point, and reports whether t must park.
func (b *backend) decide(t *engine.Task, hasWakeups bool) (park bool) {
	if b.port.IsAtomic() && !t.IsSpinning() {
		if b.port.ChargePoint(t); !b.port.IsDecided() {
			return false
		}
	}
	if hasWakeups {
		b.pollWakeups()
	}
	b.port.MarkAtPoint(t)
	next := b.port.Decide()
	if next != t {
		b.selected = next
	}
	return next != t
}

func (b *backend) Resume(t *engine.Task) {
	for ; t != nil; t, b.selected = b.selected, nil {
		if t.IsDead() {
			b.Kill(t)
			continue
		}
		if oldest, length := b.port.ReadyQueue(); length > largeTaskCount {
			b.simulation.Prefetch(getG(oldest))
		}
		t.MarkStarted()
		b.handleStop(t, b.simulation.Run(getG(t)))
	}
}

func (b *backend) handleStop(t *engine.Task, stop rt.Stop) {
	switch stop {
	case rt.Parked:
	case rt.Blocked:
		b.port.MarkBlocked(t)
	case rt.Idle:
		if t.State() == engine.Running { // It has called synctest.Wait.
			b.port.MarkSettling(t)
		}
	case rt.Exited:
		b.port.MarkEnded(t)
	case rt.Panicked:
		b.failAndKill(t, engine.NewPanicFailure(b.simulation.GetPanic()))
	case rt.CalledExit:
		b.failAndKill(t, newExitFailure(b.simulation.GetExitStatus()))
	case rt.Overflowed:
		if getMaxStackBytes(b.port.Budget()) != 0 && !b.port.IsDecided() {
			b.port.Outcome().Provisional = true
		}
		frames := site.Stack(b.simulation.Describe(getG(t)).Stack).Frames()
		b.failAndKill(t, record.Failure{Kind: record.Panic, Name: record.StackOverflow, Message: "stack overflow", Frames: frames})
	case rt.CPUTimeout:
		b.failAndKill(t, engine.NewBusyLoopFailure(b.port.CPUTimeout(), "CPU"))
	case rt.WaitTimeout:
		b.failAndKill(t, engine.NewStuckFailure(b.port.WatchdogTimeout()))
	}
}

// newExitFailure describes a call of os.Exit. The message is what log.Fatal logged, or "".
func newExitFailure(status int, message string, stack []uintptr) record.Failure {
	text := fmt.Sprintf("the program exited with status %d", status)
	if message = strings.TrimSpace(message); message != "" {
		text += ": " + message
	}
	return record.Failure{Kind: record.Exit, Message: text, Frames: site.Stack(stack).Frames()}
}

// failAndKill fails the run for a task that cannot continue, and destroys the task.
func (b *backend) failAndKill(t *engine.Task, f record.Failure) {
	if f.Timeout {
		wait := b.describeWait(t)
		f.Frames, f.Waits = wait.Frames, []record.Wait{wait}
	}
	b.port.Fail(f, t)
	b.simulation.Kill(getG(t))
	t.MarkDead()
	b.port.MarkEnded(t)
}

func (b *backend) AdvanceClock(limit time.Time) (woke bool) {
	if b.awaitExternalWakeup(limit) {
		return true
	}
	for range b.port.PointLimit() {
		until := limit
		if until.IsZero() {
			var pending bool
			if until, pending = b.simulation.GetNextTimer(); !pending {
				return false
			}
		}
		if !b.simulation.AdvanceClock(until) {
			return false
		}
		if b.pollWakeups() {
			return true
		}
	}
	b.port.ExceedLimit(record.Failure{Kind: record.Limit, Name: "timers", Message: fmt.Sprintf("PointLimit=%d timers fired and woke no task", b.port.PointLimit())})
	return false
}

func (*backend) InterruptAdvance() {}

func (*backend) HasUntrackedGoroutines() bool { return false }

func (b *backend) Adopt(*engine.Process) *engine.Task {
	b.Leave()
	panic(engine.ExternalCallerMessage)
}

func (b *backend) Start(t *engine.Task) {
	b.bind(b.simulation.Go(int32(t.Process().Index()), func() {
		if t.RunBody() {
			b.simulation.Enter()
			t.MarkReturned()
			b.simulation.Leave()
		}
	}), t)
}

func (b *backend) Claim(*engine.Task) { b.pollWakeups() }

func (b *backend) Suspend(t *engine.Task) {
	if t.State() == engine.Settling {
		b.simulation.Idle()
	} else if b.decide(t, true) {
		b.simulation.Park()
	}
}

func (b *backend) Block(_ *engine.Task, wait func()) {
	b.simulation.AddAtomicDepth(1)
	b.simulation.Leave()
	wait()
	b.simulation.Enter()
	b.simulation.AddAtomicDepth(-1)
}

func (b *backend) Kill(t *engine.Task) {
	switch g := getG(t); {
	case b.port.IsDecided() && b.simulation.IsGlobal(g):
	case t.Process().IsAlive():
		b.simulation.Kill(g)
	default:
		b.simulation.Crash(g)
	}
	b.port.MarkEnded(t)
}

func (b *backend) KillCaller(t *engine.Task, _ bool) {
	if t.State() == engine.Ended { // It is frozen, and has reached a fake on its way to an unlock.
		b.simulation.Kill(getG(t))
	}
	t.MarkDead()
	b.port.MarkWoken(t)
	b.simulation.Park()
}

func (b *backend) FinishCrash(p *engine.Process) { b.simulation.FinishCrash(int32(p.Index())) }

func (b *backend) SetProcess(t *engine.Task) { b.simulation.SetProcessID(int32(t.Process().Index())) }

func (b *backend) IgnoreAccesses() { b.simulation.IgnoreAccesses() }

// CanPause refuses the goroutine that cancels a context at its deadline, since a model
// expects the context to end exactly then.
func (b *backend) CanPause(t *engine.Task) bool { return !b.simulation.IsContextDeadline(getG(t)) }

func (b *backend) HasTimers() bool {
	_, pending := b.simulation.GetNextTimer()
	return pending
}
