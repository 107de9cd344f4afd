package engine

import (
	"fmt"

	"github.com/settlesim/settle/internal/record"
)

// maxSkipCount is the number of decisions that the oldest ready task may lose before it
// becomes the default. It keeps a spinning task from starving the others.
const maxSkipCount = 4096

// decide implements [Port.Decide].
func (r *Run) decide() *Task {
	previous := r.tasks.current
	next := r.selectAndSwitch()
	if r.log.tracing {
		r.traceDecision(previous)
	}
	return next
}

func (r *Run) selectAndSwitch() *Task {
	tasks := &r.tasks
	if r.needsTeardownStep() {
		return nil
	}
	if len(tasks.stalled) > 0 && r.clock.pointCount > maxSkipCount && r.atomic.depth == 0 {
		// On a real machine a stall ends while the other tasks spin, so the controller must advance the clock.
		if tasks.current != nil {
			tasks.setState(tasks.current, Ready)
		}
		return nil
	}
	var at anchor
	if t := tasks.current; t != nil {
		at = r.passPoint(t)
		if r.needsTeardownStep() {
			return nil
		}
		r.suspendIfSelected(t, at)
		if t.busyPointCount++; t.busyPointCount > pollQuantum {
			r.resumeIfPollingUnderLock(t)
		} else {
			t.lockedPointCount = 0
		}
		if t.busyPointCount > r.pollThreshold && t.state == Running {
			r.suspendIfPolling(t)
		}
	}
	next := r.selectNext(at)
	if t := tasks.current; t == next && t != nil {
		t.atPoint = false
	} else if next != nil {
		if t != nil {
			tasks.setState(t, Ready)
		}
		tasks.setState(next, Running)
		r.log.digest = r.log.digest.Int(next.Serial())
	}
	return next
}

// passPoint counts the scheduling point that t has reached.
func (r *Run) passPoint(t *Task) anchor {
	r.chargePoint(t)
	r.outcome.PointCount++
	at, hash := t.countPoint(r.step)
	r.log.digest = r.log.digest.Add(hash)
	if observer := r.config.Observer; observer != nil && !r.isDecided() {
		observer.ObservePoint(&t.candidate)
	}
	return at
}

// chargePoint counts a scheduling point against the limit.
func (r *Run) chargePoint(t *Task) {
	if r.clock.pointCount++; r.clock.pointCount > r.limits.Points {
		r.clock.pointCount = 0
		r.exceedLimit(record.Failure{Kind: record.Limit, Name: "points", Frames: t.stack.Frames(), Message: fmt.Sprintf(
			"tasks passed PointLimit=%d scheduling points without settling: is one spinning?", r.limits.Points)}, t)
	}
}

// selectNext returns the task that runs next, or nil. The anchor is that of the running task, if there is one.
func (r *Run) selectNext(at anchor) *Task {
	tasks := &r.tasks
	current, oldest := tasks.current, tasks.ready.head
	switch {
	case current != nil && oldest == nil:
		return current
	case current == nil:
		if t := tasks.popDying(); t != nil {
			return t
		}
		if oldest == nil && len(tasks.polling) > 0 && tasks.pollersAreDue && r.atomic.depth == 0 {
			tasks.wakePollers()
			oldest = tasks.ready.head
		}
		if oldest == nil {
			return r.selectSettled()
		}
		if tasks.ready.length == 1 {
			return oldest
		}
	}

	tasks.skipCount++
	starved := tasks.skipCount > maxSkipCount || current != nil && current.IsSpinning()
	byDefault := current
	if current == nil || starved {
		byDefault = oldest
	}
	if r.atomic.depth > 0 || r.isDecided() {
		return byDefault
	}

	r.outcome.DecisionCount++
	if current == nil {
		at = tasks.last.countSyncOp(r.step, record.WaitOp)
	}
	next, plan := byDefault, &r.deviations.plan
	if planned := plan.find(r.step, at); hasKind(planned, record.Switch) {
		if t := plan.tasks[planned.To]; t != nil && (t.state == Ready || t == current) {
			next = t
		}
	} else if tasks.strategy != nil {
		next = r.askStrategy(byDefault, starved)
	}
	if next != byDefault {
		r.deviate(at, record.Switch, 0).To = next.id
		r.traceSwitch(at.task, next)
	}
	return next
}

func (r *Run) askStrategy(byDefault *Task, starved bool) *Task {
	r.alternatives = alternatives{tasks: &r.tasks, byDefault: byDefault}
	decision := record.Decision{Default: &byDefault.candidate, Starved: starved, Alternatives: &r.alternatives}
	if current := r.tasks.current; current != nil {
		decision.Current = &current.candidate
	}
	return taskOf(r.tasks.strategy.Pick(decision))
}

// selectSettled returns the task whose wait for the others to settle is over, or nil.
func (r *Run) selectSettled() *Task {
	settling := r.tasks.settling
	if len(settling) == 0 || len(r.tasks.stalled) > 0 || r.atomic.depth > 0 {
		return nil
	}
	t := settling[len(settling)-1]
	if t.request.wait != nil {
		return nil
	}
	r.clock.pointCount = 0
	return t
}

// alternatives lists the ready tasks, the oldest first, and then the running one, without the default.
type alternatives struct {
	tasks     *taskTable
	byDefault *Task
}

func (a *alternatives) Len() int {
	if a.tasks.current == nil {
		return a.tasks.ready.length - 1
	}
	return a.tasks.ready.length
}

func (a *alternatives) At(index int) *record.Candidate {
	for t := a.tasks.ready.head; t != nil; t = t.next {
		if t == a.byDefault {
			continue
		}
		if index == 0 {
			return &t.candidate
		}
		index--
	}
	return &a.tasks.current.candidate
}
