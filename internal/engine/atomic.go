package engine

import (
	"fmt"
	"slices"

	"github.com/settlesim/settle/internal/digest"
	"github.com/settlesim/settle/internal/record"
)

// A check may need a lock that a suspended task holds. Never suspending a task that holds
// a lock would hide bugs, and abandoning the check half way would change the program's
// state. So the run is discarded, and repeated with an exclusion that skips the check for
// as long as that task is at that position.

// An atomicSection is code that runs with no scheduling points, faults or events in any task.
type atomicSection struct {
	depth       int
	description string
	// check names the check that checkTask is evaluating, if that could be skipped.
	check           string
	checkTask       *Task
	evaluationCount int
}

// RunAtomically calls f in an atomic section. If f blocks indefinitely, the run fails with
// a misuse that quotes the description of f.
func (r *Run) RunAtomically(description string, f func()) {
	a := &r.atomic
	r.backend.Enter()
	a.depth++
	outer := a.description
	a.description = description
	r.backend.Leave()
	defer func() {
		r.backend.Enter()
		a.depth = max(a.depth-1, 0) // The teardown resets it.
		a.description, a.checkTask = outer, nil
		r.backend.Leave()
	}()
	f()
}

// BeginCheck notes that the caller, inside an atomic section, is about to evaluate a check
// that can be skipped. It returns false if the check is known to block now.
func (r *Run) BeginCheck(name string) (canEvaluate bool) {
	a := &r.atomic
	a.checkTask = r.backend.Enter()
	defer r.backend.Leave()
	a.check = name
	a.evaluationCount++
	return !r.isExcluded()
}

// isExcluded reports whether an exclusion applies to the check that is being evaluated.
func (r *Run) isExcluded() bool {
	a := &r.atomic
	var holders []uint64
	for _, exclusion := range r.config.Exclusions {
		switch {
		case exclusion.Check != a.check || exclusion.From > a.evaluationCount:
		case exclusion.Holder != 0:
			holders = append(holders, exclusion.Holder)
		case r.tasks.paused.length > 0:
			return true
		}
	}
	return holders != nil && slices.ContainsFunc(r.tasks.live, func(t *Task) bool {
		return t != a.checkTask && r.runtime.HoldsLock(t) && slices.Contains(holders, r.identifyHolder(t))
	})
}

// identifyHolder returns a nonzero hash of a task's name and stack. The name tells apart
// replicas, which pass the same code with a lock each.
func (r *Run) identifyHolder(t *Task) uint64 {
	sum := digest.Sum(0).Text(t.process.name).Text(t.id.Name).Int(t.id.Instance)
	stack, _ := r.runtime.Describe(t)
	for _, pc := range stack {
		sum = sum.Add(uint64(pc))
	}
	return uint64(sum) | 1
}

// handleBlockedSection decides the outcome of a run in which no task is runnable during an atomic section.
func (r *Run) handleBlockedSection() {
	a, waits := &r.atomic, r.backend.DescribeWaits()
	hasPaused := r.tasks.paused.length > 0
	waitsForLock := slices.ContainsFunc(waits, func(w record.Wait) bool { return len(w.Holders) > 0 })
	switch {
	case !waitsForLock && (a.checkTask == nil || !hasPaused):
		r.exceedLimit(record.Failure{
			Kind: record.Misuse, Name: a.description, Waits: waits,
			Message: a.description + " blocked; it must return without waiting for a task or for time",
		}, nil)
	case waitsForLock && (findLockCycle(waits) != "" || !hasPaused && !r.mayLockHolderWake()):
		r.fail(r.newDeadlock(waits, false), nil)
	case a.checkTask != nil && r.isExcluded():
		r.fail(record.Failure{Kind: record.Limit, Name: "lock", Waits: waits, Message: fmt.Sprintf(
			"the check %q needs a lock, and a task held that lock whenever the check was tried, long after the faults had stopped", a.check)}, nil)
	default:
		r.outcome.Discarded, r.outcome.Exclusion = true, r.newExclusion()
	}
}

// mayLockHolderWake reports whether the passing of time, or a fake, may let the holder of a lock continue.
func (r *Run) mayLockHolderWake() bool {
	return r.runtime.HasTimers() || slices.ContainsFunc(r.tasks.live, func(t *Task) bool { return t.inWait && r.runtime.HoldsLock(t) })
}

// newExclusion returns what keeps the blocked check from being evaluated, or nil if nothing does.
func (r *Run) newExclusion() *record.CheckExclusion {
	a := &r.atomic
	if a.checkTask == nil {
		return nil
	}
	exclusion := &record.CheckExclusion{Check: a.check, From: a.evaluationCount}
	if r.runtime != nil {
		if _, holders := r.runtime.Describe(a.checkTask); len(holders) > 0 && r.runtime.HoldsLock(holders[0]) {
			exclusion.Holder = r.identifyHolder(holders[0])
		}
	}
	if exclusion.Holder == 0 && r.tasks.paused.length == 0 {
		return nil
	}
	return exclusion
}
