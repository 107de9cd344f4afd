package engine

import (
	"slices"
	"time"

	"github.com/settlesim/settle/internal/record"
)

// A Mode says which deviations a run may make, besides switches.
type Mode uint8

// The bits of a mode. A run starts with AllowFaults and AllowStalls.
const (
	AllowFaults Mode = 1 << iota
	AllowPauses
	AllowStalls
)

// deviations decides on pauses, stalls and faults, and lists every deviation that the run makes.
type deviations struct {
	plan    plan
	chooser record.Chooser
	mode    Mode
	// stallBudget is the simulated time for which the chooser may still stall tasks.
	stallBudget time.Duration
	// triggers holds the pauses and faults that the program has asked for and not yet met.
	triggers []trigger
	taken    []record.Deviation
	// faultsEndAt is when the last of the faults and stalls so far has ended, or will.
	faultsEndAt time.Time
}

type trigger struct {
	kind record.DeviationKind
	op   record.Op
}

func (d *deviations) ask(q record.Question) int {
	if d.chooser == nil {
		return 0
	}
	return d.chooser.Choose(q)
}

// consumeTrigger removes one trigger for the kind and the operation, and reports whether there was one.
func (d *deviations) consumeTrigger(kind record.DeviationKind, op record.Op) bool {
	i := slices.Index(d.triggers, trigger{kind, op})
	if i >= 0 {
		d.triggers = slices.Delete(d.triggers, i, i+1)
	}
	return i >= 0
}

// extendFaults notes that a fault or a stall is active for the duration from now on.
func (d *deviations) extendFaults(duration time.Duration) {
	if end := time.Now().Add(duration); end.After(d.faultsEndAt) {
		d.faultsEndAt = end
	}
}

// deviate records a deviation at the anchor, and returns it so that the caller can complete it.
func (r *Run) deviate(at anchor, kind record.DeviationKind, value int64) *record.Deviation {
	d := &r.deviations
	d.taken = append(d.taken, record.Deviation{Step: r.step, Task: at.task.id, Op: *at.op, Occurrence: at.occurrence, Kind: kind, Value: value})
	taken := &d.taken[len(d.taken)-1]
	d.plan.markTaken(taken)
	r.log.digest = r.log.digest.Add(uint64(value))
	return taken
}

// stallOptionCount is the number of lengths that a stall can have: all of the remaining
// budget, half of it, a quarter and so on.
const stallOptionCount = 10

// suspendIfSelected pauses or stalls t at its scheduling point, if a trigger, the plan or the chooser says so.
func (r *Run) suspendIfSelected(t *Task, at anchor) {
	d := &r.deviations
	if r.isDecided() {
		return
	}
	if len(d.triggers) > 0 && t != r.tasks.main && d.consumeTrigger(record.Pause, *at.op) {
		r.suspend(t, record.PauseEvent, Paused, 0)
		return
	}
	planned := d.plan.find(r.step, at)
	if d.mode&AllowPauses != 0 && t != r.tasks.main {
		selected := hasKind(planned, record.Pause) || planned == nil && d.ask(r.newQuestion(record.Pause, at, 2)) > 0
		if selected && (r.runtime == nil || r.runtime.CanPause(t)) {
			r.deviate(at, record.Pause, 0)
			r.suspend(t, record.PauseEvent, Paused, 0)
			return
		}
	}
	if d.mode&AllowStalls == 0 {
		return
	}
	var duration time.Duration
	if hasKind(planned, record.Stall) {
		duration = time.Duration(planned.Value)
	} else if planned == nil && d.stallBudget > 0 {
		if option := d.ask(r.newQuestion(record.Stall, at, stallOptionCount+1)); option > 0 {
			duration = d.stallBudget >> (option - 1)
		}
	}
	if duration > 0 {
		d.stallBudget -= duration
		d.extendFaults(duration)
		r.deviate(at, record.Stall, int64(duration))
		r.suspend(t, record.StallEvent, Stalled, duration)
		t.deadline = r.clock.now.Add(duration)
	}
}

func (r *Run) suspend(t *Task, kind record.EventKind, state State, duration time.Duration) {
	r.recordEvent(entry{kind: kind, task: t, op: t.candidate.Op, duration: duration, trace: r.newTrace(t.stack, nil)})
	r.tasks.setState(t, state)
}

func (r *Run) newQuestion(kind record.DeviationKind, at anchor, optionCount int) record.Question {
	return record.Question{Kind: kind, Op: *at.op, Occurrence: at.occurrence, OptionCount: optionCount, Frequent: r.runtime != nil && at.op.On == ""}
}

// ChooseFault returns a number below optionCount: 0 if the fault is not injected, and
// otherwise the way in which it is.
func (c Call) ChooseFault(name string, probability float64, onByDefault bool, optionCount int) int {
	r := c.process.run
	d := &r.deviations
	if optionCount < 2 || c.task == nil || r.atomic.depth > 0 || r.isDecided() {
		return 0
	}
	op, option := record.Op{On: c.fake, Name: name}, 0
	if len(d.triggers) > 0 && d.consumeTrigger(record.Inject, op) {
		option = 1
	} else if probability > 0 && d.mode&AllowFaults != 0 {
		at, _ := c.task.countFakeOp(r.step, &op, true)
		if planned := d.plan.find(r.step, at); planned != nil {
			option = int(min(planned.Value, int64(optionCount-1)))
		} else {
			question := r.newQuestion(record.Inject, at, optionCount)
			question.Probability, question.OnByDefault = probability, onByDefault
			option = d.ask(question)
		}
		if option > 0 {
			r.deviate(at, record.Inject, int64(option))
		}
	}
	if option > 0 {
		d.extendFaults(0)
		c.recordEvent(entry{kind: record.FaultEvent, op: op})
	}
	return option
}

// SetFaultDuration notes that the fault which has just been injected stays active for the duration.
func (c Call) SetFaultDuration(duration time.Duration) {
	c.process.run.deviations.extendFaults(duration)
}

// SetMode sets the mode, and returns the previous one.
func (r *Run) SetMode(mode Mode) (previous Mode) {
	r.backend.Enter()
	defer r.backend.Leave()
	previous, r.deviations.mode = r.deviations.mode, mode
	return previous
}

// AddTrigger makes something happen once, at the next opportunity and in any mode. With
// Pause, a task other than the first pauses at op; with Inject, the fault op is injected.
// That is part of the program, and so it is not a deviation.
func (r *Run) AddTrigger(kind record.DeviationKind, op record.Op) {
	r.backend.Enter()
	defer r.backend.Leave()
	r.deviations.triggers = append(r.deviations.triggers, trigger{kind, op})
}

// PendingTrigger returns the operation of the first trigger that no task has reached, if there is one.
func (r *Run) PendingTrigger() (op record.Op, pending bool) {
	r.backend.Enter()
	defer r.backend.Leave()
	if len(r.deviations.triggers) == 0 {
		return op, false
	}
	return r.deviations.triggers[0].op, true
}

// FaultsEndAt returns when the last of the faults and stalls so far has ended, or will.
func (r *Run) FaultsEndAt() time.Time {
	r.backend.Enter()
	defer r.backend.Leave()
	return r.deviations.faultsEndAt
}
