package sim

import (
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// The methods in this file take a step manually, from the scenario function or from a
// command. Each settles first, and settles and runs the checks afterwards.

// Settle lets the other tasks run until each has ended, blocked or been paused. Time stands
// still. It is the simulation's synctest.Wait.
func (s *Sim) Settle() { s.run.Settle() }

// RunWorker runs one iteration of the named worker.
func (s *Sim) RunWorker(name string) {
	if !s.Take(history.RunWorker, name) {
		s.Misusef("the worker %q cannot run: its process is down, or its last iteration has not ended", name)
	}
}

// Deliver delivers one message of the named queue or subscription. It reports whether there
// was one, and a consumer to take it.
func (s *Sim) Deliver(queue string) bool { return s.Take(history.Deliver, queue) }

// Take takes the [Action] with this name and target, and reports whether it was ready to be taken.
func (s *Sim) Take(name, target string) (taken bool) {
	a := s.findAction(name, target)
	if a == nil || a.command != nil {
		s.Misusef("there is no step %q to take manually", history.Step{Name: name, Target: target}.Title())
	}
	s.takeManually(a.getTitle(), func() {
		if taken = s.evaluatePrecondition(a); taken {
			a.takenCount++
			a.Do(s.newUnlistedStep(a))
		}
	})
	return taken
}

// Advance moves time forward by d. Timers fire in order on the way, and the run settles after each.
func (s *Sim) Advance(d time.Duration) {
	if d < 0 {
		s.Misusef("time cannot go back: Advance(%v)", d)
	}
	s.takeManually(history.AdvanceTime+" "+d.String(), func() { s.advance(d, advanceOptions{}) })
}

// AdvanceToWake moves time to the first instant at which a task wakes, but no further than
// by limit. It reports whether one woke. Under plain control a task is seen to wake only if
// it then reaches a scheduling point or ends.
func (s *Sim) AdvanceToWake(limit time.Duration) (woke bool) {
	s.takeManually(history.AdvanceTime+" "+nextWakeup, func() { woke = s.advance(limit, advanceOptions{endsAtWakeup: true}) })
	return woke
}

// Drain brings the system to rest, and runs the [Sim.AtRest] checks. It moves time; see [Rest].
func (s *Sim) Drain() { s.takeManually(history.Drain, s.drain) }

// Crash crashes the named process.
func (s *Sim) Crash(process string) {
	s.takeManually(history.Crash+" "+process, func() { s.getProcessSpec(process).current.crash() })
}

// Stop stops the named process gracefully: its context is cancelled, its paused tasks
// continue, and its [Process.OnStop] functions are called.
func (s *Sim) Stop(process string) {
	s.takeManually(history.Stop+" "+process, func() {
		if p := s.getProcessSpec(process).current; p.Running() {
			p.stop()
		}
	})
}

// Restart starts the named process again, after a crash or a stop.
func (s *Sim) Restart(process string) {
	s.takeManually(history.Restart+" "+process, func() {
		spec := s.getProcessSpec(process)
		if !spec.current.isDown() {
			s.Misusef("the process %q is still running; crash it, or stop it and let its tasks end, before a restart", process)
		}
		s.restart(spec)
	})
}

// PauseAt pauses the next task, other than the scenario function, that is about to make
// this operation on the named fake, as in PauseAt("db", "commit"). For Yield it is
// PauseAt("", "yield"). The run fails if no task ever does.
func (s *Sim) PauseAt(fake, operation string) {
	s.run.AddTrigger(record.Pause, record.Op{On: fake, Name: operation})
}

// Inject injects this fault of the named fake at its next injection point, even if it is
// off, as in Inject("events", "duplicate"). The run fails if it never reaches one.
func (s *Sim) Inject(fake, fault string) {
	s.run.AddTrigger(record.Inject, record.Op{On: fake, Name: fault})
}

// Resume lets every paused task continue.
func (s *Sim) Resume() { s.takeManually(history.Resume, s.resumeAll) }

func (s *Sim) resumeAll() {
	for _, t := range s.run.AppendPaused(nil) {
		t.Resume()
	}
}

func (s *Sim) takeManually(title string, take func()) {
	s.declared.tookManualStep = s.declared.tookManualStep || s.stage == settingUp
	// A manual step does all that it says before it returns, so no task is paused during it.
	if mode := s.run.SetMode(0); mode != 0 {
		s.run.SetMode(engine.AllowFaults | engine.AllowStalls)
		defer s.run.SetMode(mode)
	}
	s.run.Settle()
	s.run.Mark(title)
	take()
	s.run.Settle()
	s.checkAfterStep()
}

// newUnlistedStep returns a step that is no entry of the history.
func (s *Sim) newUnlistedStep(a *action) *Step {
	return &Step{reporter: s.reporter, action: a, index: -1}
}
