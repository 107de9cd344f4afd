package sim

import (
	"context"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/logs"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/rt"
	"github.com/settlesim/settle/internal/socket"
	"github.com/settlesim/settle/internal/strategy"
)

// A Sim is one run of a scenario.
type Sim struct {
	reporter
	run        *engine.Run
	config     engine.Config
	settings   *settings
	input      executor.Input
	transcript executor.Transcript
	logRoute   logs.Route
	network    *socket.Network
	rapid      *rapidDriver // It is nil unless rapid picks the steps.

	stage    stage
	kind     scenarioKind // It is set when the set-up ends.
	declared declarations
	root     *Process
	main     *engine.Task

	checks   checks
	steps    stepDriver
	timeline timeline
	work     pendingWork
}

// A stage says how far a run has come.
type stage uint8

const (
	settingUp stage = iota // The scenario function is running.
	stepping
	ending // The last drain is in progress.
	finished
)

// A scenarioKind says what happens between the set-up and the last drain.
type scenarioKind uint8

const (
	// scheduleOnly has no steps. The tasks that outlast the set-up continue, with faults and stalls.
	scheduleOnly scenarioKind = iota
	// manual has taken all its steps during the set-up.
	manual
	// generated takes steps from a source or from a history.
	generated
	// synctestBody is the function given to synctest.Test. Time stops when it returns.
	synctestBody
)

// declarations holds what the scenario has declared.
type declarations struct {
	actions   []*action
	processes []*processSpec
	workers   []*worker
	backlogs  []func() Backlog

	commandCount   int
	needsSteps     bool // It has something that only a step sets going.
	tookManualStep bool // The scenario function itself has taken a step.
	// awaitsStop means that its tasks may be waiting for a context or a cleanup to end them.
	awaitsStop bool
}

func (d *declarations) classify() scenarioKind {
	switch {
	case d.tookManualStep && d.commandCount == 0:
		return manual
	case d.needsSteps:
		return generated
	}
	return scheduleOnly
}

func (d *declarations) hasSteps() bool { return d.needsSteps || d.tookManualStep }

// program adapts a scenario to the executor.
func program(scenario func(*Sim), set *settings) executor.Program {
	var previous executor.Transcript // Its memory can be reused.
	return func(e *engine.Engine, config engine.Config, input executor.Input) (record.Outcome, executor.Transcript) {
		s := &Sim{settings: set, config: config, input: input}
		s.transcript.Steps, s.transcript.Counts, previous = previous.Steps[:0], previous.Counts[:0], executor.Transcript{}
		config.CheckAfterRun = s.checkAfterRun
		outcome := e.Run(config, func(r *engine.Run) {
			s.begin(r)
			scenario(s)
			s.takeSteps()
			s.end()
		})
		s.logRoute.Close()
		s.network.Release()
		s.completeTranscript()
		if outcome.Failure == nil && !outcome.Discarded && input.History == nil {
			previous = s.transcript
		}
		return outcome, s.transcript
	}
}

func (s *Sim) begin(r *engine.Run) {
	s.run, s.main = r, r.CurrentTask()
	s.reporter = reporter{s}
	s.root = &Process{sim: s, tasks: r.Root()}
	s.installNetwork()
	rt.IgnoreFunctions(s.settings.ignoredFunctions)
	s.startObserving()
}

// end makes the last drain.
func (s *Sim) end() {
	s.run.BeginStep(history.End, history.Drain, 0)
	s.stage = ending
	if s.kind == synctestBody {
		s.run.Settle()
	} else {
		s.drain()
	}
	if op, pending := s.run.PendingTrigger(); pending {
		s.Misusef("%q was asked for by PauseAt or Inject, and no task reached it", op)
	}
	s.stage = finished
}

// checkAfterRun is called outside the bubble, if the run has not failed.
func (s *Sim) checkAfterRun() *record.Failure {
	if s.stage != finished {
		return &record.Failure{Kind: record.Misuse, Message: explainEarlyExit("the scenario function", s.main)}
	}
	for _, check := range s.checks.afterRun {
		if f := check(); f != nil {
			return f
		}
	}
	return nil
}

func (s *Sim) completeTranscript() {
	t, d := &s.transcript, &s.declared
	t.Profile = strategy.ScenarioProfile{HasSteps: d.hasSteps(), Scripted: d.classify() == manual, MinTickerPeriod: s.timeline.minTickerPeriod}
	if s.input.History != nil {
		return
	}
	for _, a := range d.actions {
		if a.takenCount > 0 || a.generated && (a.Unused == nil || !a.Unused()) {
			t.Counts = append(t.Counts, executor.Count{Counter: a.getCounter(), Value: a.takenCount})
		}
	}
	for _, c := range s.checks.conditions {
		count := executor.Count{Class: executor.Conditions, Name: c.name}
		if c.reached {
			count.Value = 1
		}
		t.Counts = append(t.Counts, count)
	}
}

// explainEarlyExit says why the function with that description, running as t, neither returned nor failed.
func explainEarlyExit(description string, t *engine.Task) string {
	if t.Status().Crashed {
		return description + " called a fake through a process that has crashed; " +
			"give a command the option sim.In, and build clients again when their process restarts"
	}
	return description + " ended without returning; if it called Fatal, FailNow or Skip on the *testing.T, " +
		"use the *sim.Sim or the *sim.Step instead"
}

// Root returns the process of the scenario function and of commands. It never stops or crashes.
func (s *Sim) Root() *Process { return s.root }

// Go starts a task, in the process of the task that calls it. The caller keeps running.
func (s *Sim) Go(name string, f func()) {
	p := s.root.tasks
	if t := s.run.CurrentTask(); t != nil {
		p = t.Process()
	}
	p.Go(name, f)
}

// Yield offers a scheduling point: another task may run before the caller continues.
func (s *Sim) Yield() { s.run.Yield() }

// Context returns a context that is cancelled when the run ends, just before the cleanups.
func (s *Sim) Context() context.Context {
	s.declareAwaitsStop()
	return s.root.Context()
}

func (s *Sim) declareAwaitsStop() {
	defer s.lock().End()
	s.declared.awaitsStop = true
}

// lock guards the state of s that tasks other than the first one touch.
func (s *Sim) lock() engine.Call { return s.root.tasks.BeginCall("") }
