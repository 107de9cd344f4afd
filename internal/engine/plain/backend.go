package plain

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/goroutine"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// A backend parks each task on a channel at its scheduling point. While one runs, the
// controller is in synctest.Wait, and so learns when it has blocked. A task that a channel
// or a timer wakes runs unscheduled as far as its next point, and queues there. When no
// goroutine can be doing that, a task makes the decision itself and hands off directly,
// which halves the cost of a switch.
type backend struct {
	port    *engine.Port
	factory *factory

	mu    sync.Mutex
	owner atomic.Uintptr // It identifies the goroutine that holds mu.
	depth int

	threads []*thread           // A task's Handle is its index here.
	pooled  map[uintptr]*thread // It holds the pooled goroutines that have started, by their token.
	free    []*thread
	adopted map[int]*thread // It holds the unmanaged goroutines, by their id.
	woken   []*thread       // These have woken by themselves, and wait to be scheduled.

	externallyBlockedCount int
	// goroutineCount is runtime.NumGoroutine if the bubble holds no unmanaged goroutine.
	goroutineCount int
	// countInFlux means that a pooled goroutine is exiting, so goroutineCount cannot be trusted.
	countInFlux bool

	clock
}

// A thread is the goroutine of a task. A pooled one runs one task after another, which
// saves growing a new stack for every step.
type thread struct {
	task    *engine.Task
	resume  chan struct{}
	handle  int32
	token   uintptr
	id      int
	creator site.Site // It is the go statement of an unmanaged goroutine.

	parked            bool
	queued            bool // It is in backend.woken.
	externallyBlocked bool // It is blocked on something of the program's, and may wake unscheduled.
}

func (b *backend) newThread() *thread {
	th := &thread{resume: make(chan struct{}, 1), handle: int32(len(b.threads))}
	b.threads = append(b.threads, th)
	return th
}

func (th *thread) bind(t *engine.Task) { th.task, t.Handle = t, th.handle }

func (b *backend) lock() {
	caller := goroutine.Current()
	if b.owner.Load() != caller {
		b.mu.Lock()
		b.owner.Store(caller)
		if b.advancing {
			b.port.UpdateClock()
		}
	}
	b.depth++
}

func (b *backend) Enter() *engine.Task {
	b.lock()
	caller := b.owner.Load()
	if t := b.port.Current(); t != nil && b.threads[t.Handle].token == caller {
		return t
	}
	if th := b.pooled[caller]; th != nil {
		return th.task
	}
	return nil
}

func (b *backend) Leave() {
	if b.owner.Load() != goroutine.Current() {
		return
	}
	if b.depth--; b.depth == 0 {
		b.owner.Store(0)
		b.mu.Unlock()
	}
}

// unlockAll gives up the lock however deeply it is held, and returns the depth for relock.
func (b *backend) unlockAll() (depth int) {
	depth, b.depth = b.depth, 1
	b.Leave()
	return depth
}

func (b *backend) relock(depth int) {
	b.lock()
	b.depth = depth
}

func (b *backend) setExternallyBlocked(th *thread, blocked bool) {
	if th.externallyBlocked == blocked || th.task.IsUnmanaged() {
		return
	}
	if th.externallyBlocked = blocked; blocked {
		b.externallyBlockedCount++
	} else {
		b.externallyBlockedCount--
	}
}

// Adopt reads a stack trace at every point, since an unmanaged goroutine has no cheaper
// identity that outlasts the reuse of its descriptor.
func (b *backend) Adopt(p *engine.Process) *engine.Task {
	if th := b.adopted[goroutine.ID()]; th != nil {
		if th.task.Process().Index() == 0 {
			th.task.SetProcess(p)
		}
		return th.task
	}
	self := goroutine.Self()
	if self.Bubble == 0 && !b.port.IsOver() {
		b.unlockAll()
		panic(engine.ExternalCallerMessage)
	}
	th := b.newThread()
	th.id, th.creator = self.ID, self.Creator
	th.bind(b.port.NewUnmanagedTask(p, false, true))
	if b.adopted == nil {
		b.adopted = map[int]*thread{}
	}
	b.adopted[th.id] = th
	return th.task
}

func (b *backend) Yield() {
	call := b.port.Process(0).BeginTaskCall("")
	defer call.End()
	var callSite uint64
	if b.port.NeedsSites() {
		var pcs [2]uintptr // Run.Yield may be called through a wrapper.
		runtime.Callers(3, pcs[:])
		callSite = uint64(pcs[0] ^ pcs[1]<<1)
	}
	b.port.SetPoint(call.Task(), record.YieldOp, nil, false, callSite)
	b.Suspend(call.Task())
	call.Fence()
}

func (b *backend) Claim(t *engine.Task) {
	if t != b.port.Current() && b.beginStop(t) {
		b.queueWoken(b.threads[t.Handle])
	}
}

func (b *backend) Suspend(t *engine.Task) {
	th := b.threads[t.Handle]
	if t.State() == engine.Settling {
		b.setExternallyBlocked(th, false)
	} else {
		if !b.beginStop(t) {
			return
		}
		if t != b.port.Current() {
			b.queueWoken(th)
		}
		if t != b.port.Current() || t.IsDead() || b.port.IsAbandoned() {
			return
		}
		b.port.MarkAtPoint(t)
	}
	if !b.handOff(t) {
		b.park(th)
	}
}

// beginStop shows the watchdog that t makes progress, and reports whether t has to wait to be scheduled.
func (b *backend) beginStop(t *engine.Task) bool {
	if b.port.IsAbandoned() {
		return false
	}
	b.factory.progress.Add(1)
	if !b.port.IsAtomic() {
		return true
	}
	if b.port.ChargePoint(t); b.port.IsDecided() {
		b.KillCaller(t, false)
	}
	return false
}

// queueWoken parks a task that has woken by itself until it is scheduled.
func (b *backend) queueWoken(th *thread) {
	b.setExternallyBlocked(th, false)
	b.woken, th.queued = append(b.woken, th), true
	b.InterruptAdvance()
	b.park(th)
}

func (b *backend) park(th *thread) {
	th.parked = true
	guardDone := th.task.GuardDone()
	depth := b.unlockAll()
	if guardDone == nil {
		<-th.resume
		b.relock(depth)
		return
	}
	select {
	case <-th.resume:
		b.relock(depth)
	case <-guardDone:
		if b.relock(depth); !th.parked {
			<-th.resume // It was scheduled meanwhile.
			return
		}
		// The task continues unscheduled, so that the library releases its mutex.
		b.woken = slices.DeleteFunc(b.woken, func(other *thread) bool { return other == th })
		th.parked, th.queued = false, false
		b.port.MarkBlocked(th.task)
		b.setExternallyBlocked(th, true)
		b.InterruptAdvance()
	}
}

func (b *backend) unpark(t *engine.Task) {
	th := b.threads[t.Handle]
	th.parked = false
	th.resume <- struct{}{}
}

// handOff makes the next decision without the controller, if that is safe. It reports
// whether t, which may be nil, was selected.
func (b *backend) handOff(t *engine.Task) bool {
	if b.externallyBlockedCount > 0 || len(b.woken) > 0 || b.HasUntrackedGoroutines() {
		return false
	}
	if running := b.port.Current(); running != nil && !running.IsAtPoint() {
		return false
	}
	next := b.port.Decide()
	if next != nil && next != t {
		b.unpark(next)
	}
	return next != nil && next == t
}

// slowPathRuns is the number of runs that assume unmanaged goroutines after one has seen
// some. The goroutines of other tests are counted too, and the exit of one of those could
// hide the start of one of ours, but not in that many runs in a row.
const slowPathRuns = 64

func (b *backend) HasUntrackedGoroutines() bool {
	f := b.factory
	if f.slowPathRunCount == 0 && !b.countInFlux && runtime.NumGoroutine() != b.goroutineCount {
		f.slowPathRunCount = slowPathRuns
	}
	return f.slowPathRunCount > 0 || b.countInFlux
}

func (b *backend) Block(t *engine.Task, wait func()) {
	depth := b.unlockAll()
	wait()
	b.relock(depth)
	b.Claim(t)
}

func (b *backend) Kill(t *engine.Task) {
	if th := b.threads[t.Handle]; th.parked && !th.queued {
		b.port.MarkWoken(t)
	} else {
		t.InterruptWait()
	}
}

func (b *backend) KillCaller(t *engine.Task, crashed bool) {
	if t != nil {
		t.MarkDead()
	}
	if !crashed {
		b.unlockAll()
		runtime.Goexit()
	}
	if t != nil && !t.IsUnmanaged() {
		b.endTask(b.threads[t.Handle])
	}
	b.unlockAll()
	blockCrashed()
}

// blockCrashed never returns. To exit would run the caller's deferred functions.
func blockCrashed() { select {} }

func (b *backend) Resume(t *engine.Task) {
	b.unpark(t)
	b.waitUntilBlocked()
}

// waitUntilBlocked returns when every other goroutine of the bubble has blocked.
func (b *backend) waitUntilBlocked() {
	b.factory.progress.Add(1)
	b.unlockAll()
	synctest.Wait()
	b.lock()
	b.countInFlux = false
	if b.port.IsAbandoned() {
		panic(abandonment{})
	}
}

func (b *backend) Collect() {
	if t := b.port.Current(); t != nil && !t.IsAtPoint() {
		b.port.MarkBlocked(t)
		b.setExternallyBlocked(b.threads[t.Handle], true)
	}
	// The tasks have queued in the runtime's order, which is not repeatable.
	slices.SortFunc(b.woken, compareThreads)
	for _, th := range b.woken {
		t := th.task
		if t.Serial() == 0 {
			b.port.Register(t, engine.NameGoroutine(th.creator))
		}
		if th.queued = false; !t.Process().IsAlive() {
			t.MarkDead()
		}
		b.port.MarkWoken(t)
	}
	b.woken = b.woken[:0]
}

// compareThreads puts the registered tasks first, the oldest first, and orders the rest by their go statement.
func compareThreads(a, b *thread) int {
	if x, y := a.task.Serial(), b.task.Serial(); x != 0 || y != 0 {
		return cmp.Compare(uint(x-1), uint(y-1))
	}
	return cmp.Or(cmp.Compare(a.creator.Key(), b.creator.Key()), cmp.Compare(a.id, b.id))
}
