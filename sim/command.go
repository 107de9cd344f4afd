package sim

import (
	"math"
	"slices"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/history"
)

// A CommandOption adjusts a command.
type CommandOption func(*command)

type command struct {
	name          string
	run           func(*Step)
	weight        float64
	preconditions []func() bool
	keyLabels     []string
	overlaps      bool
	process       string
	repeatable    bool
	repeatables   []*Step // These earlier steps may be repeated.
}

// Weight makes a command n times as likely as one without it.
func Weight(n float64) CommandOption { return func(c *command) { c.weight = n } }

// When gives a command a precondition. It is called as a check is, and counts as false
// while a paused task holds a lock that it needs.
func When(ready func() bool) CommandOption {
	return func(c *command) { c.preconditions = append(c.preconditions, ready) }
}

// Key names the arguments that say what a command touches, by their labels. Commands with
// keys may be in flight together, as long as no value is a key of two of them. Draw the
// keys first: a step whose key is in use ends there.
func Key(labels ...string) CommandOption {
	return func(c *command) { c.keyLabels, c.overlaps = append(c.keyLabels, labels...), true }
}

// Overlap lets a command be in flight together with any that has this option or a [Key]. A
// sequential model cannot check that; see [Linearizable].
func Overlap() CommandOption { return func(c *command) { c.overlaps = true } }

// In runs a command inside the named process: only while that is up, with its context, and
// ended by its crash. See [Step.OnCrash].
func In(process string) CommandOption { return func(c *command) { c.process = process } }

// Repeatable adds the step "repeat", which runs the command again with all the arguments of
// one of its earlier steps, as a client does that retries a request under the same
// idempotency key. See [Step.Repeated].
func Repeatable() CommandOption { return func(c *command) { c.repeatable = true } }

// Command declares a kind of step. Each time that it is taken, run is a new task. It may be
// paused at any scheduling point while workers run and messages are delivered, but time
// stands still, and no other command starts unless both have a [Key] or [Overlap].
func (s *Sim) Command(name string, run func(*Step), options ...CommandOption) {
	cmd := &command{name: name, run: run, weight: 1}
	for _, option := range options {
		option(cmd)
	}
	switch {
	case s.stage != settingUp:
		s.Misusef("command %q was declared after the scenario function returned", name)
	case run == nil:
		s.Misusef("command %q has no function", name)
	case slices.ContainsFunc(cmd.preconditions, func(ready func() bool) bool { return ready == nil }):
		s.Misusef("command %q has a nil precondition", name)
	case !(cmd.weight > 0) || math.IsInf(cmd.weight, 0):
		s.Misusef("command %q has the weight %v; it must be positive", name, cmd.weight)
	}
	s.declared.needsSteps = true
	step := history.NewCommandStep(name)
	s.addCommand(cmd, Action{Name: step.Name, Target: step.Target, Ready: func() bool { return s.canStart(cmd) }})
	if cmd.repeatable {
		s.addCommand(cmd, Action{Name: history.Repeat, Target: name, Ready: func() bool { return len(cmd.repeatables) > 0 && s.canStart(cmd) }})
	}
}

func (s *Sim) addCommand(cmd *command, a Action) {
	a.Weight, a.Do = cmd.weight, s.startCommand
	s.declared.commandCount++
	s.addAction(&action{Action: a, command: cmd})
}

func (s *Sim) canStart(cmd *command) bool {
	for _, other := range s.steps.inFlight {
		if theirs := other.action.command; !cmd.overlaps || !theirs.overlaps || len(other.keys) < len(theirs.keyLabels) {
			return false
		}
	}
	if cmd.process != "" && !s.getProcessSpec(cmd.process).current.Up() {
		return false
	}
	holds := true
	for _, ready := range cmd.preconditions {
		s.run.RunAtomically("a precondition", func() { holds = holds && s.run.BeginCheck(cmd.name) && ready() })
	}
	return holds
}

func (s *Sim) startCommand(c *Step) {
	cmd := c.action.command
	c.process = s.root
	if cmd.process != "" {
		c.process = s.getProcessSpec(cmd.process).current
	}
	if c.action.Name == history.Repeat && c.action.Target != "" {
		var reference history.Arg
		c.original, reference = chooseReference(c, "of", cmd.repeatables, func(earlier *Step) history.Ref { return history.Ref{Step: earlier.id} })
		c.getEntry().Args = append(c.getEntry().Args, reference)
	}
	s.steps.inFlight = append(s.steps.inFlight, c)
	c.task = c.process.startJob(cmd.name, func() { cmd.run(c) })
}

// reapJobs removes the jobs and commands that have ended.
func (s *Sim) reapJobs() {
	hasEnded := func(t *engine.Task) bool {
		status := t.Status()
		return status.State == engine.Ended || status.Crashed
	}
	s.work.jobs = slices.DeleteFunc(s.work.jobs, hasEnded)
	for i := 0; i < len(s.steps.inFlight); {
		if c := s.steps.inFlight[i]; hasEnded(c.task) {
			s.steps.inFlight = slices.Delete(s.steps.inFlight, i, i+1)
			s.finishCommand(c)
		} else {
			i++
		}
	}
}

func (s *Sim) finishCommand(c *Step) {
	cmd := c.action.command
	switch {
	case c.skipped:
		c.action.takenCount--
		s.noteDivergence("step %d, %s, was skipped", c.index+1, c.getEntry().Title())
		return
	case c.task.Status().Returned:
		if len(c.keys) < len(cmd.keyLabels) {
			s.Misusef("command %q has the keys %q, and did not draw an argument with each of those labels", cmd.name, cmd.keyLabels)
		}
		c.checkArguments()
	case c.process.tasks.IsAlive():
		s.Misusef("%s", explainEarlyExit("command \""+cmd.name+"\"", c.task))
	default:
		s.run.RunAtomically("a function given to OnCrash", func() {
			for _, f := range c.onCrash {
				f()
			}
		})
	}
	if cmd.repeatable && c.original == nil {
		cmd.repeatables = append(cmd.repeatables, c)
	}
}
