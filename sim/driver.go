package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/strategy"
)

// stepDriver is the state of the generated steps.
type stepDriver struct {
	inFlight []*Step
	// listEnabled sets these two.
	paused  []*engine.Task
	enabled []strategy.EnabledAction
}

// takeSteps takes the steps of the run, from its history or from its source.
func (s *Sim) takeSteps() {
	s.endSetUp()
	h := s.input.History
	switch {
	case s.kind != generated:
		if h != nil && len(h.Steps) > 0 {
			s.abortIncompatible("step 1 is %q, and the test no longer generates any steps", h.Steps[0].Title())
		}
	case h != nil:
		for i := range h.Steps {
			s.replayStep(i+1, &h.Steps[i])
		}
	default:
		for a := s.chooseAction(); a != nil; a = s.chooseAction() {
			s.takeStep(a, len(s.transcript.Steps)+1, nil)
		}
	}
}

// endSetUp determines the kind of the scenario, and runs the checks that precede the first step.
func (s *Sim) endSetUp() {
	if s.stage == settingUp && s.kind != synctestBody {
		if s.kind = s.declared.classify(); s.kind == generated {
			s.addBuiltInActions()
			s.run.SetMode(s.getStepMode())
		}
	}
	if s.stage = stepping; s.kind == scheduleOnly {
		s.run.IgnoreAccesses()
		s.runFaultPhase()
	}
	s.run.Settle()
	s.checkAfterStep()
}

func (s *Sim) addBuiltInActions() {
	d := &s.declared
	hasAsyncWork := len(d.backlogs) > 0 || len(d.actions) > d.commandCount
	// This drain leaves the later timers pending, so that they also fire between the steps that follow.
	drain := &action{Name: history.Drain, Weight: 0.1, Do: func(*Step) { s.runDrain(false) }}
	for _, a := range d.actions {
		a.generated = true
	}
	if drain.generated = hasAsyncWork; !hasAsyncWork {
		// No step advances time, so a command that sleeps would end the history.
		drain.Ready = func() bool { return len(s.steps.enabled) == 0 && len(s.steps.inFlight) > 0 }
	}
	s.addAction(&action{Name: history.Resume, Weight: 0.25, Ready: func() bool { return len(s.steps.paused) > 0 }, Do: s.resumeTask})
	if hasAsyncWork || d.commandCount > 0 {
		s.addAction(drain)
	}
}

// chooseAction returns the action of the next step, or nil if the history ends.
func (s *Sim) chooseAction() *action {
	enabled := s.listEnabled()
	s.visitState()
	i := s.input.Source.ChooseAction(enabled)
	if i < 0 {
		return nil
	}
	return s.declared.actions[enabled[i].Index]
}

// listEnabled returns the actions that can be taken now. A replay calls it too, so that
// preconditions have the same effects there.
func (s *Sim) listEnabled() []strategy.EnabledAction {
	d := &s.steps
	d.enabled = d.enabled[:0]
	s.run.RunAtomically("a precondition", func() {
		d.paused = s.run.AppendPaused(d.paused[:0])
		for i, a := range s.declared.actions {
			if !a.isReady() {
				continue
			}
			enabled := strategy.EnabledAction{Index: i, Key: a.key, Weight: a.Weight}
			if a.scaleWeight != nil {
				enabled.Weight *= a.scaleWeight()
			}
			d.enabled = append(d.enabled, enabled)
		}
	})
	return d.enabled
}

// evaluateEnabled evaluates all preconditions, and reports whether that of a holds.
func (s *Sim) evaluateEnabled(a *action) bool {
	return slices.ContainsFunc(s.listEnabled(), func(enabled strategy.EnabledAction) bool { return s.declared.actions[enabled.Index] == a })
}

// replayStep takes the step with this number in a history, if it can still be taken.
func (s *Sim) replayStep(number int, planned *history.Step) {
	a := s.findAction(planned.Name, planned.Target)
	switch {
	case a == nil && !s.input.Saved: // A shorter history may not get as far as declaring it.
	case a == nil:
		s.abortIncompatible("step %d is %q, and the test has no such command, worker, queue or process now", number, planned.Title())
	case !s.evaluateEnabled(a) || a.Name == history.Resume && s.findPaused(planned.Task) == nil:
		s.noteDivergence("step %d, %s, cannot be taken at that moment any more, and was left out", number, planned.Title())
	default:
		s.takeStep(a, planned.ID, planned)
	}
}

// takeStep takes one step of the history, settles and runs the checks.
func (s *Sim) takeStep(a *action, id int, planned *history.Step) {
	c := &Step{reporter: s.reporter, action: a, id: id, index: len(s.transcript.Steps), planned: planned}
	s.transcript.Steps = slices.Grow(s.transcript.Steps, 1)[:c.index+1]
	*c.getEntry() = history.Step{ID: id, Name: a.Name, Target: a.Target, Args: c.getEntry().Args[:0]}
	s.run.BeginStep(id, a.Name, s.getStepMode())
	a.takenCount++
	began := time.Now()
	a.Do(c)
	c.getEntry().Elapsed = time.Since(began)
	s.run.Settle()
	s.checkAfterStep()
	if s.settings.drainEachStep {
		s.run.Mark(history.Drain)
		s.drain()
	}
}

// getStepMode allows pauses, unless a drain would undo them at once.
func (s *Sim) getStepMode() engine.Mode {
	if s.settings.drainEachStep {
		return engine.AllowFaults | engine.AllowStalls
	}
	return engine.AllowFaults | engine.AllowPauses
}

// resumeTask is the step "resume".
func (s *Sim) resumeTask(c *Step) {
	var t *engine.Task
	if c.planned != nil {
		t = s.findPaused(c.planned.Task)
	} else {
		t = s.steps.paused[s.input.Source.ChooseIndex(len(s.steps.paused))]
	}
	c.getEntry().Task = t.ID()
	t.Resume()
}

func (s *Sim) findPaused(id record.TaskID) *engine.Task {
	for _, t := range s.steps.paused {
		if t.ID() == id {
			return t
		}
	}
	return nil
}

// abortIncompatible ends a run whose history cannot be replayed, and does not return.
func (s *Sim) abortIncompatible(format string, args ...any) {
	s.transcript.Incompatibility = fmt.Sprintf(format, args...)
	s.Misusef("%s", s.transcript.Incompatibility)
}

// noteDivergence notes that the run has had to differ from a saved history.
func (s *Sim) noteDivergence(format string, args ...any) {
	if s.input.Saved {
		s.transcript.Divergences = append(s.transcript.Divergences, fmt.Sprintf(format, args...))
	}
}
