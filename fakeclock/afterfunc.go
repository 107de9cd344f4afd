package fakeclock

import (
	"cmp"
	"slices"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/settlesim/settle/sched"
)

type callback struct {
	serial  int
	process *sched.Process
	f       func()
}

// AfterFunc is [time.AfterFunc], except that f runs as a task of the process, and
// not at all once that has crashed.
func (c *Clock) AfterFunc(d time.Duration, f func()) *clock.Timer {
	call := c.process.Peek(name)
	c.expect(d)
	c.timers++
	cb := callback{serial: c.timers, process: c.process, f: f}
	call.End()
	// The runtime fires the timers of one instant in a random order. So each only
	// says that it is due, and starts a task that takes the oldest that is.
	return c.real.AfterFunc(d, func() {
		c.markDue(cb)
		c.sim.Root().Go("timer", c.runOldest)
	})
}

func (t *timeline) markDue(cb callback) {
	defer cb.process.Peek(name).End()
	at, _ := slices.BinarySearchFunc(t.due, cb.serial, func(other callback, serial int) int { return cmp.Compare(other.serial, serial) })
	t.due = slices.Insert(t.due, at, cb)
}

func (t *timeline) runOldest() {
	call := t.sim.Root().Sched().Peek(name)
	cb := t.due[0]
	t.due = t.due[1:]
	call.End()
	cb.process.Do(func() {
		cb.process.Call(sched.Op{On: name, Name: "fire"}).End()
		cb.f()
	})
}
