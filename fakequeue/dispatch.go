package fakequeue

import (
	"context"
	"slices"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A dispatcher decides when consumers get messages, and which of them does. It
// owns the step "deliver message".
type dispatcher struct {
	sim     *sim.Sim
	name    string
	source  source
	faults  faults
	takers  []taker      // the next in turn is first
	news    sched.Signal // for the tasks that wait freely
	used    bool         // someone has asked for a message
	awaited bool         // and could get it by the step
}

// A source holds messages.
type source interface {
	// refresh brings it up to the present, and returns when time will next change it.
	refresh() instant
	backlog() sim.Backlog
}

// A request asks a source for messages.
type request interface {
	// able reports whether there is something to give.
	able() bool
	give(sched.Call)
}

// A taker is a request that waits for the step.
type taker interface {
	request
	// gone reports whether it will never take anything again.
	gone() bool
}

func (d *dispatcher) start(s *sim.Sim, name string, from source, f faults) {
	*d = dispatcher{sim: s, name: name, source: from, faults: f, news: sched.Signal{ForWork: true}}
	s.UseTime()
	s.AddBacklog(from.backlog)
	s.AddAction(sim.Action{Name: sim.DeliverMessage, Target: name, Ready: d.canStep, Do: d.step, Drains: true, Unused: d.unused})
}

func (d *dispatcher) unused() bool { return !d.awaited }

// peek begins a call that belongs to no consumer.
func (d *dispatcher) peek() sched.Call { return d.sim.Root().Sched().Peek(d.name) }

func (d *dispatcher) tracing() bool { return d.sim.Tracing() }

func (d *dispatcher) canStep() bool {
	defer d.peek().End()
	d.source.refresh()
	d.takers = slices.DeleteFunc(d.takers, taker.gone)
	return slices.ContainsFunc(d.takers, taker.able)
}

func (d *dispatcher) step(*sim.Step) {
	t := d.serve()
	if h, ok := t.(interface{ launch() }); ok {
		h.launch()
	}
}

// serve gives to the taker whose turn it is, and sends it to the back.
func (d *dispatcher) serve() taker {
	call := d.peek()
	defer call.End()
	able := make([]int, 0, 4)
	for i, t := range d.takers {
		if t.able() {
			able = append(able, i)
		}
	}
	i := able[d.faults.choose(call, reroute, len(able))]
	t := d.takers[i]
	d.takers = append(slices.Delete(d.takers, i, i+1), t)
	t.give(call)
	return t
}

// A waiter is a task that waits for messages.
type waiter struct {
	request
	from    *dispatcher
	ctx     context.Context
	process *sched.Process
	task    *sched.Task
	turn    sched.Signal
	served  bool
}

func (w *waiter) gone() bool {
	return w.served || w.ctx.Err() != nil || !w.process.Alive() || w.task.Crashed()
}

func (w *waiter) give(call sched.Call) {
	w.request.give(call)
	w.release()
}

func (w *waiter) release() {
	w.served = true
	w.turn.Wake()
	w.from.news.Wake()
}

// await has r given its messages, unless ctx ends or the deadline passes first.
func (d *dispatcher) await(ctx context.Context, call sched.Call, p *sched.Process, r request, deadline instant) error {
	var w *waiter
	task, polling := call.Task(), deadline <= now()
	d.used, d.awaited = true, d.awaited || !polling && !task.IsScenario()
	for {
		next := d.source.refresh()
		free := polling || task.IsScenario() || !d.sim.UsesSteps()
		if free && r.able() {
			d.forget(w)
			r.give(call)
			return nil
		}
		if deadline <= now() {
			d.forget(w)
			return nil
		}
		if w == nil {
			w = &waiter{request: r, from: d, ctx: ctx, process: p, task: task, turn: sched.Signal{ForWork: true}}
			d.takers = append(d.takers, w)
			if r.able() {
				call.Changed() // a drain now has a delivery to make
			}
		}
		signal, until := &w.turn, deadline
		if free {
			signal, until = &d.news, min(deadline, next)
		}
		if err := call.Wait(ctx, signal, timeOf(until)); w.served || err != nil {
			if d.forget(w); w.served {
				return nil
			}
			return err
		}
	}
}

// dismiss ends, with nothing given, the waits that have become pointless.
func (d *dispatcher) dismiss(pointless func(request) bool) {
	for _, t := range d.takers {
		if w, ok := t.(*waiter); ok && pointless(w.request) {
			w.release()
		}
	}
}

func (d *dispatcher) forget(w *waiter) {
	if w != nil {
		d.takers = slices.DeleteFunc(d.takers, func(t taker) bool { return t == w })
	}
}
