package engine

import "github.com/settlesim/settle/internal/record"

// A planKey is an anchor as a deviation names it.
type planKey struct {
	step       int
	task       record.TaskID
	op         record.Op
	occurrence int
	isFault    bool
}

func newPlanKey(d *record.Deviation) planKey {
	return planKey{step: d.Step, task: d.Task, op: d.Op, occurrence: d.Occurrence, isFault: d.Kind == record.Inject}
}

// A plan holds the deviations that a run has yet to make. The zero value holds none.
type plan struct {
	all     []record.Deviation
	pending map[planKey]*record.Deviation
	tasks   map[record.TaskID]*Task // It finds the task that a switch runs.
}

func newPlan(deviations []record.Deviation) plan {
	if len(deviations) == 0 {
		return plan{}
	}
	p := plan{all: deviations, pending: make(map[planKey]*record.Deviation, len(deviations)), tasks: map[record.TaskID]*Task{}}
	for i := range deviations {
		p.pending[newPlanKey(&deviations[i])] = &deviations[i]
	}
	return p
}

// find returns the pending deviation at the anchor, or nil.
func (p *plan) find(step int, at anchor) *record.Deviation {
	if len(p.pending) == 0 {
		return nil
	}
	return p.pending[planKey{step: step, task: at.task.id, op: *at.op, occurrence: at.occurrence, isFault: at.isFault}]
}

// markTaken notes that the run has made the deviation d, which the plan may hold.
func (p *plan) markTaken(d *record.Deviation) {
	if len(p.pending) == 0 {
		return
	}
	if key := newPlanKey(d); hasKind(p.pending[key], d.Kind) {
		delete(p.pending, key)
	}
}

func (p *plan) listUnmatched() []record.Deviation {
	var unmatched []record.Deviation
	for _, d := range p.all {
		if p.pending[newPlanKey(&d)] != nil {
			unmatched = append(unmatched, d)
		}
	}
	return unmatched
}

func hasKind(d *record.Deviation, kind record.DeviationKind) bool { return d != nil && d.Kind == kind }
