package plain

import (
	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/goroutine"
)

// maxGrownStacks is the number of pooled goroutines whose stacks are grown in advance.
// More would waste memory.
const maxGrownStacks = 256

func (b *backend) Start(t *engine.Task) {
	var th *thread
	if n := len(b.free); n > 0 {
		th, b.free = b.free[n-1], b.free[:n-1]
	} else {
		th = b.newThread()
		b.goroutineCount++
		go b.runTasks(th)
	}
	th.bind(t)
	th.parked = true
}

// runTasks is the function of a pooled goroutine.
func (b *backend) runTasks(th *thread) {
	if _, open := <-th.resume; !open {
		return
	}
	b.lock()
	if len(b.pooled) < maxGrownStacks {
		goroutine.GrowStack()
	}
	th.token, th.id = goroutine.Current(), goroutine.ID()
	b.pooled[th.token] = th
	defer func() {
		b.lock()
		delete(b.pooled, th.token)
		b.goroutineCount--
		if th.token = 0; th.task != nil { // The task has called runtime.Goexit.
			b.countInFlux = true
			b.endTask(th)
		}
		b.unlockAll()
	}()
	for open := true; open; {
		t := th.task
		if t.MarkStarted(); !t.IsDead() && !b.port.IsAbandoned() {
			b.unlockAll()
			returned := t.RunBody()
			if b.lock(); returned {
				t.MarkReturned()
			}
		}
		wasRunning := t == b.port.Current()
		if b.endTask(th); b.port.IsAbandoned() {
			return
		}
		if b.free = append(b.free, th); wasRunning {
			b.handOff(nil)
		}
		b.unlockAll()
		_, open = <-th.resume
		b.lock()
	}
}

func (b *backend) endTask(th *thread) {
	if !b.port.IsAbandoned() {
		b.setExternallyBlocked(th, false)
		b.port.MarkEnded(th.task)
		b.InterruptAdvance()
	}
	th.task = nil
}

// closePool ends the pooled goroutines that have no task.
func (b *backend) closePool() {
	for _, th := range b.free {
		close(th.resume)
	}
	b.free = nil
}
