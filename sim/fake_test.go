package sim_test

import (
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// cells is a durable map, and the only fake that this package's tests need.
type cells struct {
	values  map[string]int
	process *sim.Process
	lossy   bool // a write's reply may be lost
}

func newCells(s *sim.Sim) cells { return cells{values: map[string]int{}, process: s.Root()} }

func (c cells) For(p *sim.Process) cells {
	c.process = p
	return c
}

func (c cells) get(key string) int {
	call := c.process.Sched().Call(sched.Op{On: "cells", Name: "get"})
	defer call.End()
	call.Eventf("get %d", c.values[key])
	call.Detail(func() string { return "from " + key })
	return c.values[key]
}

// update applies f atomically, and reports whether the caller learns that it did.
func (c cells) update(key string, f func(int) int) (acknowledged bool) {
	call := c.process.Sched().Call(sched.Op{On: "cells", Name: "set"})
	defer call.End()
	odds := 0.0
	if c.lossy {
		odds = 0.1
	}
	if call.Fault(sched.Fault{Name: "request lost", Odds: odds}) {
		return false
	}
	c.values[key] = f(c.values[key])
	call.Eventf("set %d", c.values[key])
	call.Detail(func() string { return "in " + key })
	call.Changed()
	return !call.Fault(sched.Fault{Name: "reply lost", Odds: odds})
}

func (c cells) set(key string, v int) bool { return c.update(key, func(int) int { return v }) }

// add is atomic or not, as asked.
func (c cells) add(key string, n int, atomically bool) bool {
	if atomically {
		return c.update(key, func(old int) int { return old + n })
	}
	return c.set(key, c.get(key)+n)
}
