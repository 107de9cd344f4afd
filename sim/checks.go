package sim

import (
	"runtime"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// checks holds what a scenario has declared to be true.
type checks struct {
	invariants []check
	compares   []check
	atRest     []check
	progress   []check
	conditions []*condition
	afterRun   []func() *record.Failure // These are evaluated outside the bubble.
	stateKey   func() string
	// mandatory means that the checks have no later opportunity, so none may be skipped.
	mandatory bool
}

// isEmpty reports whether there is no check that a drain could make fail or hold.
func (c *checks) isEmpty() bool {
	return len(c.invariants)+len(c.compares)+len(c.atRest)+len(c.progress)+len(c.conditions) == 0
}

type check struct {
	class  string // A report shows it before the name.
	name   string
	test   func() error
	within time.Duration // It is the time limit of a progress check.
	stack  site.Stack    // It is that of the declaration, in a traced run.
}

type condition struct {
	name    string
	holds   func() bool
	reached bool
}

// Invariant declares what must be true at every moment. It is checked before the first
// step, after each, and whenever time wakes a task, even while other steps are paused. In a
// test without steps, the tasks that outlast the scenario function are paused for it at
// their scheduling points.
func (s *Sim) Invariant(name string, test func() error) {
	s.checks.invariants = append(s.checks.invariants, s.newCheck("invariant", name, test))
}

// Compare declares a comparison of the system with the model. It is checked before the
// first step and after each, but only while no command is in flight, and no process that
// commands run in is down. See [Diff].
func (s *Sim) Compare(name string, test func() error) {
	s.checks.compares = append(s.checks.compares, s.newCheck("compare", name, test))
}

// AtRest declares what must be true once all async work is done. It is checked after every
// drain, and each run ends with one. Before the run fails for it, the system gets up to 48
// hours of simulated time, so test should return its error rather than call Fatalf.
func (s *Sim) AtRest(name string, test func() error) {
	s.checks.atRest = append(s.checks.atRest, s.newCheck("at rest", name, test))
}

// Eventually declares what must become true within a duration of simulated time once faults
// stop. That is at the start of every drain, or when the last injected delay is over. In a
// test without steps, it is when the scenario function returns, and again after each fault
// until the check has held.
func (s *Sim) Eventually(name string, within time.Duration, test func() error) {
	c := s.newCheck("eventually", name, test)
	if c.within = within; within < 0 {
		s.Misusef("Eventually %q has the negative duration %v", name, within)
	}
	s.checks.progress = append(s.checks.progress, c)
}

// Sometimes declares a condition that some run of the search must reach, or the search
// fails as vacuous. It is evaluated when the invariants are. A replay or a shard does not require it.
func (s *Sim) Sometimes(name string, holds func() bool) {
	if name == "" || holds == nil {
		s.Misusef("a condition needs a name and a function")
	}
	s.checks.conditions = append(s.checks.conditions, &condition{name: name, holds: holds})
}

func (s *Sim) newCheck(class, name string, test func() error) check {
	if name == "" || test == nil {
		s.Misusef("a check needs a name and a function")
	}
	c := check{class: class, name: name, test: test}
	if s.run.IsTracing() {
		c.stack = site.Capture()
	}
	return c
}

// newFailure returns the failure of a run in which the check has returned err.
func (c check) newFailure(err error) record.Failure {
	// Frames is not nil, so that the stack of the task that evaluated the check does not replace it.
	frames := append([]site.Site{}, c.stack.Frames()...)
	return record.Failure{Kind: record.Invariant, Name: c.class + ": \"" + c.name + "\"", Message: err.Error(), Frames: frames}
}

// checkAfterStep runs the checks that follow a step, and reports whether it had to skip one. The run must have settled.
func (s *Sim) checkAfterStep() (skipped bool) {
	s.reapJobs()
	skipped = s.checkInvariants()
	if len(s.steps.inFlight) == 0 && len(s.checks.compares) > 0 && s.areCommandProcessesUp() {
		skipped = s.runChecks(s.checks.compares) || skipped
	}
	return skipped
}

// checkInvariants is checkAfterStep for the checks that are due at every moment.
func (s *Sim) checkInvariants() (skipped bool) {
	skipped = s.runChecks(s.checks.invariants)
	if !slices.ContainsFunc(s.checks.conditions, func(c *condition) bool { return !c.reached }) {
		return skipped
	}
	s.run.RunAtomically("a Sometimes condition", func() {
		for _, c := range s.checks.conditions {
			c.reached = c.reached || s.run.BeginCheck(c.name) && c.holds()
		}
	})
	return skipped
}

func (s *Sim) areCommandProcessesUp() bool {
	return !slices.ContainsFunc(s.declared.actions, func(a *action) bool {
		return a.command != nil && a.command.process != "" && !s.getProcessSpec(a.command.process).current.Up()
	})
}

// runChecks fails the run for the first of the checks that does not hold.
func (s *Sim) runChecks(list []check) (skipped bool) {
	result := s.evaluateChecks(list)
	if result.err != nil {
		s.run.Abort(result.failed.newFailure(result.err))
	}
	return result.skipped
}

// A checkResult is the result of evaluating a list of checks.
type checkResult struct {
	failed check // It is the first that returned an error.
	err    error
	// skipped means that a check was left out, since it would have waited for a suspended task.
	skipped bool
}

func (r checkResult) holds() bool { return r.err == nil && !r.skipped }

// evaluateChecks does not return if a check has failed the run itself, as by Errorf.
func (s *Sim) evaluateChecks(list []check) (result checkResult) {
	if len(list) == 0 {
		return result
	}
	s.run.RunAtomically("a check", func() {
		for _, c := range list {
			if !s.run.BeginCheck(c.name) && !s.checks.mandatory {
				result.skipped = true
			} else if result.err = c.test(); result.err != nil {
				result.failed = c
				return
			}
		}
	})
	if s.run.HasFailed() {
		runtime.Goexit()
	}
	return result
}
