package full

import (
	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

func (b *backend) DescribeWaits() []record.Wait {
	var waits []record.Wait
	for _, t := range b.port.SelectTasks(func(t *engine.Task) bool {
		return !t.IsDead() && t.State() != engine.Settling && t.State() != engine.Running
	}) {
		if !b.isIdleGlobal(t) {
			waits = append(waits, b.describeWait(t))
		}
	}
	return waits
}

func (b *backend) describeWait(t *engine.Task) record.Wait {
	state := b.simulation.Describe(getG(t))
	w := t.DescribeWait(state.Reason, site.Stack(state.Stack).Frames())
	if t.IsUnmanaged() && len(site.Users(w.Frames)) == 0 { // After "go wg.Wait()", only the go statement is the user's.
		_, pc := b.simulation.GetCreation(getG(t))
		w.Frames = append(w.Frames, site.Stack{pc}.Frames()...)
	}
	if state.IsExternal {
		w.Reason += " (made outside the simulation)"
	}
	for _, g := range state.Holders {
		w.Holders = append(w.Holders, b.tasks[g].Record())
	}
	return w
}

func (b *backend) Describe(t *engine.Task) (stack []uintptr, holders []*engine.Task) {
	state := b.simulation.Describe(getG(t))
	for _, g := range state.Holders {
		holders = append(holders, b.tasks[g])
	}
	return state.Stack, holders
}

func (b *backend) HoldsLock(t *engine.Task) bool { return b.simulation.HoldsLock(getG(t)) }
