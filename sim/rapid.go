package sim

import (
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/strategy"
)

// Rapid turns a scenario into a property for rapid.Check, so that a state machine
// written for rapid can use Settle's bubble, fakes and built-in steps; see
// [Sim.Actions]. Every choice is drawn from the *rapid.T, and rapid does the
// searching, shrinking and saving.
//
// Use the context and the cleanups of the *Sim. Those of the *rapid.T live outside
// the bubble.
func Rapid(t *testing.T, scenario func(*rapid.T, *Sim), options ...Option) func(*rapid.T) {
	t.Helper()
	var driver *rapidDriver
	var last *Sim
	drive := func(s *Sim) {
		s.rapid, last = driver, s
		if driver.ended = catchRapid(func() { scenario(driver.t, s) }); driver.ended != nil {
			s.Fatalf("rapid ended the run")
		}
		if s.declared.commandCount > 0 && s.stage == settingUp {
			s.Misusef("under sim.Rapid, commands are taken only by t.Repeat(s.Actions(...))")
		}
	}
	set := newSettings(options)
	validateSettings(t, drive, set)
	local := newLocalExecutor(t, drive, set)
	t.Cleanup(local.Close)
	// rapid cannot repeat a run, so what a discarded one has shown applies to all later runs.
	var exclusions []record.CheckExclusion
	reached := map[string]bool{}
	t.Cleanup(func() {
		for _, name := range slices.Sorted(maps.Keys(reached)) {
			if !reached[name] && !t.Failed() {
				t.Errorf("settle: no run reached the condition %q", name)
			}
		}
	})

	return func(rt *rapid.T) {
		// If this channel were made in the bubble, closing it outside would be fatal.
		rt.Context().Done()
		driver = &rapidDriver{t: rt, source: strategy.NewStepwise(drawChoices(rt))}
		result := local.RunOnce(driver.source, exclusions)
		for _, c := range last.checks.conditions {
			reached[c.name] = reached[c.name] || c.reached
		}
		if exclusion := result.Exclusion; exclusion != nil {
			exclusions = append(exclusions, record.CheckExclusion{Check: exclusion.Check, Holder: exclusion.Holder})
		}
		switch {
		case result.Discarded:
			rt.Skip("settle: the run was discarded, since a check waited for a paused task")
		case driver.ended != nil && !rt.Failed():
			// rapid tells outcomes apart by their stacks, so a skip needs a line of its own.
			panic(driver.ended)
		case driver.ended != nil && result.Failure != nil:
			rt.Log("\n" + result.NewReport().FormatTrace())
			panic(driver.ended)
		case result.Failure != nil:
			rt.Log("\n" + result.NewReport().String())
			rt.Fatal(report.FormatHeadline(result.Failure))
		}
	}
}

type rapidDriver struct {
	t      *rapid.T
	source *strategy.Stepwise
	ended  any // the panic by which rapid failed or skipped the run
}

func drawChoices(rt *rapid.T) uint64 { return rapid.Uint64().Draw(rt, "faults and switches") }

// catchRapid returns the panic by which rapid ends f, if it does.
func catchRapid(f func()) (value any) {
	defer func() {
		if value = recover(); value != nil && reflect.TypeOf(value).PkgPath() != reflect.TypeFor[rapid.T]().PkgPath() {
			panic(value)
		}
	}()
	f()
	return nil
}

// Actions returns a state machine's actions for the Repeat method of a *rapid.T,
// with the built-in steps added. Each settles and runs the checks. It works only
// under [Rapid], once the fakes and workers have been declared.
//
// The machine's own actions run one at a time and are never paused. If one has to
// wait, paused tasks are resumed, and then time moves.
func (s *Sim) Actions(machine map[string]func(*rapid.T)) map[string]func(*rapid.T) {
	if s.rapid == nil {
		s.Misusef("Actions works only under sim.Rapid")
	}
	s.declared.needsSteps, s.declared.tookManualStep = true, false
	s.endSetUp()
	// The number for a step is drawn before its turn comes, since rapid tells an
	// action that does not apply by its having drawn nothing.
	s.rapid.source.SetSeed(drawChoices(s.rapid.t))
	take := func(rt *rapid.T, a *action) {
		s.takeStep(a, len(s.transcript.Steps)+1, nil)
		if !rt.Failed() { // or rapid would shrink the failure into running out of data here
			s.rapid.source.SetSeed(drawChoices(rt))
		}
	}

	actions := map[string]func(*rapid.T){}
	for _, a := range s.declared.actions {
		actions[a.getTitle()] = func(rt *rapid.T) {
			if !s.evaluateEnabled(a) {
				rt.SkipNow()
			}
			take(rt, a)
		}
	}
	for name, run := range machine {
		if actions[name] != nil {
			s.Misusef("the machine has an action %q, and so has the simulation", name)
		}
		actions[name] = func(rt *rapid.T) {
			take(rt, &action{Name: name, Do: func(*Step) { s.runToCompletion(name, func() { run(rt) }) }})
		}
	}
	if check := machine[""]; check != nil {
		actions[""] = func(rt *rapid.T) { s.run.RunAtomically("the machine's Check", func() { check(rt) }) }
	}
	return actions
}

// runToCompletion runs an action of a rapid machine as a task, to its end.
func (s *Sim) runToCompletion(name string, run func()) {
	s.run.SetMode(engine.AllowFaults | engine.AllowStalls)
	var ended any
	t := s.root.startJob(name, func() { ended = catchRapid(run) })
	done := func() bool { return t.Status().State == engine.Ended }
	if s.run.Settle(); !done() {
		s.resumeAll()
		s.run.Settle()
		s.checkInvariants()
	}
	wait := s.newDrainWait()
	if result := s.runUntil(wait, func() (time.Time, bool) { return time.Time{}, done() }); result != goalReached {
		s.abortUnfinished(wait, result, "", []*engine.Task{t})
	}
	if !t.Status().Returned {
		s.Misusef("%s", explainEarlyExit("the action \""+name+"\"", t))
	}
	if ended != nil {
		if !s.rapid.t.Failed() {
			s.run.Mark("skipped")
		}
		panic(ended)
	}
}
