package sim

import (
	"cmp"

	"github.com/settlesim/settle/internal/digest"
	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/history"
)

// DeliverMessage is the Name of the action that [Sim.Deliver] takes.
const DeliverMessage = history.Deliver

// An Action is a kind of step that a fake adds, such as delivering a message.
type Action struct {
	// Name and Target identify it in histories: "deliver message", "events".
	Name, Target string
	// Weight is its relative frequency among the steps, where a command has 1. Zero means 1.
	Weight float64
	// Ready reports whether it can be taken. Nil means always. It is called as a check is,
	// when the run has settled.
	Ready func() bool
	// Do takes it, on the run's first task, and must not block. It may [Draw] arguments
	// unless Drains is set. It starts any work with [Process.Job].
	Do func(*Step)
	// Drains makes a drain take it for as long as it is ready.
	Drains bool
	// MovesClock disables it, as an advance is disabled, while a pause may be delaying a command.
	MovesClock bool
	// Unused, if set, reports whether the test has done nothing that could make the action
	// ready. A search then does not point out that it never happened.
	Unused func() bool
}

type action struct {
	Action
	key         uint64
	title       string         // It is made when it is first needed.
	command     *command       // It is set if the action starts a command.
	worker      *worker        // It is set if the action runs a worker.
	scaleWeight func() float64 // It may be nil.
	generated   bool           // The action was declared when the generation of steps began.
	takenCount  int
}

// AddAction adds a kind of step. That alone does not make the test one with steps; see [Sim.UseSteps].
func (s *Sim) AddAction(a Action) { s.addAction(&action{Action: a}) }

func (s *Sim) addAction(a *action) {
	defer s.lock().End()
	if a.Name == "" || a.Do == nil {
		s.Misusef("a step needs a name and a function")
	}
	if ready := a.Ready; a.MovesClock {
		a.Ready = func() bool { return s.mayAdvance() && (ready == nil || ready()) }
	}
	a.Weight = cmp.Or(a.Weight, 1)
	a.key = hashAction(a.Name, a.Target)
	if s.findAction(a.Name, a.Target) != nil {
		s.Misusef("the step %q is declared twice; give each command, worker and fake a name of its own", a.getTitle())
	}
	s.declared.actions = append(s.declared.actions, a)
}

func hashAction(name, target string) uint64 { return uint64(digest.Sum(0).Text(name).Text(target)) }

// findAction returns nil if no such action has been declared.
func (s *Sim) findAction(name, target string) *action {
	key := hashAction(name, target)
	for _, a := range s.declared.actions {
		if a.key == key {
			return a
		}
	}
	return nil
}

func (a *action) isReady() bool { return a.Ready == nil || a.Ready() }

func (a *action) getTitle() string {
	if a.title == "" {
		a.title = history.Step{Name: a.Name, Target: a.Target}.Title()
	}
	return a.title
}

func (a *action) getCounter() executor.Counter {
	if a.command != nil {
		return executor.Counter{Class: executor.Commands, Name: a.Name, Target: a.Target}
	}
	return executor.Counter{Class: executor.Steps, Name: a.Name, Target: a.Target}
}

// evaluatePrecondition reports whether the action can be taken now.
func (s *Sim) evaluatePrecondition(a *action) (ready bool) {
	s.run.RunAtomically("a precondition", func() { ready = a.isReady() })
	return ready
}

// UseSteps makes the test one with steps. A fake calls it when it is given something that
// only a step can set going, such as a push consumer.
func (s *Sim) UseSteps() {
	defer s.lock().End()
	s.declared.needsSteps = true
}

// UsesSteps reports whether the test has steps, generated or manual. If it has none, nothing
// takes a fake's actions before the last drain, so the fake should make progress by itself.
func (s *Sim) UsesSteps() bool {
	defer s.lock().End()
	return s.declared.hasSteps()
}
