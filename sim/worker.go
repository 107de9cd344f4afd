package sim

import (
	"context"
	"errors"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/history"
)

// A worker outlives the restarts of its process, each of which declares it again.
type worker struct {
	name    string
	process *Process
	iterate func(context.Context) error
	task    *engine.Task // It runs the latest iteration.
}

// Worker declares a function that does one iteration of background work, and adds the step
// "run worker". A worker runs one iteration at a time. An error is shown in the report and
// is not a failure, since faults cause errors.
//
// A drain repeats the iteration until it writes nothing to any fake.
func (p *Process) Worker(name string, iterate func(context.Context) error) {
	s := p.sim
	defer s.lock().End()
	if name == "" || iterate == nil {
		s.Misusef("a worker needs a name and a function")
	}
	for _, w := range s.declared.workers {
		if w.name == name && w.process != p && w.process.Name() == p.Name() {
			w.process, w.iterate, w.task = p, iterate, nil
			return
		}
	}
	w := &worker{name: name, process: p, iterate: iterate}
	s.declared.workers, s.declared.needsSteps = append(s.declared.workers, w), true
	s.addAction(&action{worker: w, Name: history.RunWorker, Target: name, Ready: w.isReady, Do: w.start})
}

func (w *worker) isReady() bool {
	return w.process.Up() && (w.task == nil || w.task.Status().State == engine.Ended)
}

func (w *worker) start(*Step) {
	p, iterate := w.process, w.iterate
	w.task = p.startJob(w.name, func() { p.callAndLogError(iterate) })
}

// Loop starts a worker that keeps running until its context ends, usually on a ticker. It
// does its work as time advances, so Loop adds the step "advance time".
func (p *Process) Loop(name string, run func(context.Context) error) {
	if name == "" || run == nil {
		p.sim.Misusef("a loop needs a name and a function")
	}
	p.sim.UseSteps()
	p.sim.UseTime()
	p.sim.addAdvanceToWakeup()
	p.Go(name, func() { p.callAndLogError(run) })
}

func (p *Process) callAndLogError(f func(context.Context) error) {
	if err := f(p.Context()); err != nil && !errors.Is(err, context.Canceled) {
		p.sim.Logf("returned: %v", err)
	}
}

// Worker is [Process.Worker] for a test that needs no process.
func (s *Sim) Worker(name string, iterate func(context.Context) error) { s.root.Worker(name, iterate) }

// Loop is [Process.Loop] for a test that needs no process.
func (s *Sim) Loop(name string, run func(context.Context) error) { s.root.Loop(name, run) }
