package sim

import (
	"slices"
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/record"
)

// faultPhaseLimit bounds how often the fault phase resumes its tasks or lets time wake them.
const faultPhaseLimit = 2000

// runFaultPhase stands in for the steps of a test that has none: the tasks that outlast the
// scenario function continue, with faults and stalls, before the last drain stops those. They
// are paused too if a check could see something then.
func (s *Sim) runFaultPhase() {
	if len(s.checks.invariants)+len(s.checks.conditions) > 0 {
		defer s.run.SetMode(s.run.SetMode(engine.AllowFaults | engine.AllowPauses | engine.AllowStalls))
	}
	s.run.Settle()
	s.work.faultsEndedAt = time.Now()
	if !s.run.HasPausedTasks() && !s.run.MayHaveTimers() {
		return
	}
	s.checkInvariants()
	remaining := faultPhaseLimit
	if s.config.Budget > record.FullBudget {
		remaining = idleTickLimit
	}
	q := s.newQuiescence(s.run.NewTaskWait(), true)
	s.runUntil(q.wait, func() (time.Time, bool) {
		for remaining--; remaining > 0 && s.run.HasPausedTasks(); remaining-- {
			s.resumeAll()
			s.run.Settle()
			s.checkInvariants()
		}
		if remaining <= 0 {
			if s.config.Budget > record.FullBudget {
				s.run.MarkProvisional()
			}
			return time.Time{}, true
		}
		limit := q.getDeadline()
		if s.awaitsTasks() && time.Since(q.wait.Start()) < engine.Horizon && s.run.MayHaveTimers() {
			limit = engine.NextStride(q.wait.Start())
		}
		limit = earliest(limit, s.pollProgressChecks())
		return limit, !limit.After(time.Now()) // The drain judges a progress check that is due.
	})
}

// awaitsTasks reports whether tasks are left that must end by themselves, because nothing will stop them.
func (s *Sim) awaitsTasks() bool {
	return !s.declared.hasSteps() && !s.declared.awaitsStop && s.run.HasOtherTasks()
}

// pollProgressChecks removes the progress checks that hold, and returns when to evaluate the others again, or zero.
func (s *Sim) pollProgressChecks() (next time.Time) {
	s.checks.progress = slices.DeleteFunc(s.checks.progress, func(c check) bool { return s.evaluateCheck(c).holds() })
	if len(s.work.outages) > 0 {
		return next
	}
	for _, c := range s.checks.progress {
		next = earliest(next, earliest(s.getFaultsEnd().Add(c.within), engine.NextStride(s.work.faultsEndedAt)))
	}
	return next
}
