package fakeclock

import (
	"time"

	"pgregory.net/rapid"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// An Option turns on a fault of the clocks.
type Option func(*timeline)

// Skew lets the search set each process's clock ahead or behind by up to most.
// The root process's clock stays true.
func Skew(most time.Duration) Option { return func(t *timeline) { t.skew = most.Abs() } }

// Jumps adds the step "jump clock", which moves one process's wall clock forward
// or back by up to most, and leaves its timers alone. The root process's clock
// jumps only if there is no other.
func Jumps(most time.Duration) Option { return func(t *timeline) { t.jumps = most.Abs() } }

// A host is the machine that a process runs on, and so keeps its clock's offset.
type host struct {
	process string
	offset  time.Duration
}

func (t *timeline) hostOf(process string) *host {
	for _, h := range t.hosts {
		if h.process == process {
			return h
		}
	}
	t.hosts = append(t.hosts, &host{process: process})
	return t.hosts[len(t.hosts)-1]
}

func offsets(most time.Duration) []time.Duration {
	return []time.Duration{most, -most, most / 2, -most / 2, most / 60, -most / 60}
}

func (t *timeline) chooseSkew(call sched.Call, h *host) {
	if t.skew == 0 {
		return
	}
	choices := offsets(t.skew)
	if n := call.Choose(sched.Fault{Name: "skew " + h.process, Odds: 0.5}, len(choices)+1); n > 0 {
		h.shift(call, choices[n-1])
	}
}

func (t *timeline) addJumps() {
	if t.jumps == 0 {
		return
	}
	t.sim.AddAction(sim.Action{Name: "jump clock", Weight: 0.2, MovesClock: true, Do: func(c *sim.Step) {
		call := t.sim.Root().Sched().Peek(name)
		defer call.End()
		var names []string
		for _, h := range t.hosts[min(1, len(t.hosts)-1):] {
			names = append(names, h.process)
		}
		h := t.hostOf(sim.Draw(c, "process", rapid.SampledFrom(names)))
		h.shift(call, sim.Draw(c, "by", rapid.SampledFrom(offsets(t.jumps))))
	}})
}

// Jump moves the named process's wall clock by d, which may be negative. Timers
// are not affected.
func (c *Clock) Jump(process string, d time.Duration) {
	call := c.process.Peek(name)
	defer call.End()
	c.hostOf(c.sim.ProcessNamed(process).Name()).shift(call, d)
}

func (h *host) shift(call sched.Call, d time.Duration) {
	h.offset += d
	call.Eventf("offset set:")
	call.Detail(func() string { return h.process + " is off by " + h.offset.String() })
}
