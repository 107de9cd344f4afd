package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/record"
)

// This file diagnoses a run whose tasks cannot make progress.

func (r *Run) newDeadlock(waits []record.Wait, ticking bool) record.Failure {
	f := record.Failure{Kind: record.Deadlock, Waits: waits, Message: "no task can go on"}
	if ticking {
		f.Message = fmt.Sprintf("timers still fire, but %v of simulated time has not ended the wait", r.clock.now.Sub(r.clock.start))
	}
	if i := slices.IndexFunc(r.processes, func(p *Process) bool { return p.dead && p.unboundFake != "" }); i >= 0 {
		p := r.processes[i]
		f.Message += fmt.Sprintf("\n(The process %s used %s without For(p), so its crash released nothing there.)", p.name, p.unboundFake)
	}
	if r.teardown.cleanupTask != nil && r.hasCrashed() {
		f.Message += "\n(A crash destroys goroutines, so a cleanup must not wait for a crashed process's. A crash skips what is given to OnStop.)"
	}
	return preferLockCycle(f)
}

// NewLeakFailure returns the failure of a run that has left these tasks behind.
func NewLeakFailure(waits []record.Wait) record.Failure {
	return preferLockCycle(record.Failure{Kind: record.Leak, Waits: waits, Message: "the test is over, and these tasks will not end"})
}

// preferLockCycle returns f, or the deadlock that explains it if its tasks wait for each other's locks.
func preferLockCycle(f record.Failure) record.Failure {
	if cycle := findLockCycle(f.Waits); cycle != "" {
		return record.Failure{Kind: record.Deadlock, Waits: f.Waits, Message: "lock cycle: " + cycle}
	}
	return f
}

// findLockCycle returns "a waits for b waits for a" if tasks wait for each other's locks, and otherwise "".
func findLockCycle(waits []record.Wait) string {
	holders := make(map[record.Task][]record.Task, len(waits))
	for _, w := range waits {
		holders[w.Task] = w.Holders
	}
	var path []record.Task
	var visit func(record.Task) string
	visit = func(task record.Task) string {
		if i := slices.Index(path, task); i >= 0 {
			var names []string
			for _, member := range append(path[i:], task) {
				names = append(names, member.String())
			}
			return strings.Join(names, " waits for ")
		}
		next := holders[task]
		delete(holders, task)
		path = append(path, task)
		for _, holder := range next {
			if cycle := visit(holder); cycle != "" {
				return cycle
			}
		}
		path = path[:len(path)-1]
		return ""
	}
	for _, w := range waits {
		if cycle := visit(w.Task); cycle != "" {
			return cycle
		}
	}
	return ""
}

// lockCycleTicks is the number of timer wakeups before the first search for a lock cycle. A
// younger cycle may yet be broken, since Go lets any goroutine unlock a lock.
const lockCycleTicks = 1024

// failOnOldLockCycle fails a run that has an old lock cycle behind a ticker, so that it
// need not reach the limit on ticks. It searches at doubling intervals.
func (r *Run) failOnOldLockCycle() (failed bool) {
	tickCount := r.clock.tickCount
	if r.runtime == nil || tickCount < lockCycleTicks || tickCount&(tickCount-1) != 0 || r.isDecided() {
		return false
	}
	var waits []record.Wait
	for _, t := range r.tasks.selectLive(func(t *Task) bool { return t.state == Blocked && tickCount-t.lastTick > lockCycleTicks/2 }) {
		w := record.Wait{Task: t.Record()}
		_, holders := r.runtime.Describe(t)
		for _, holder := range holders {
			w.Holders = append(w.Holders, holder.Record())
		}
		waits = append(waits, w)
	}
	if findLockCycle(waits) == "" {
		return false
	}
	r.fail(r.newDeadlock(r.backend.DescribeWaits(), true), nil)
	return true
}

// Diagnose returns the failure of a run in which the awaited tasks have not ended within the
// wait. If ticking is set, timers still wake some tasks.
func (w *Wait) Diagnose(ticking bool, awaited []*Task) record.Failure {
	w.run.backend.Enter()
	defer w.run.backend.Leave()
	return w.diagnose(ticking, awaited)
}

func (w *Wait) diagnose(ticking bool, awaited []*Task) record.Failure {
	r := w.run
	waits := r.backend.DescribeWaits()
	isActive := func(t *Task) bool {
		return t.state != Ended && (isAsleep(waits, t) || r.clock.tickCount-t.lastTick <= w.tickCount/2)
	}
	ranAfterSkip := func(t *Task) bool { return w.firstSkip != nil && t.lastTick > w.firstSkip.clockTickCount }
	if ticking && slices.ContainsFunc(awaited, isActive) {
		if slices.ContainsFunc(awaited, func(t *Task) bool { return isAsleep(waits, t) }) {
			w.DismissSkips()
		}
		return preferLockCycle(record.Failure{Kind: record.Limit, Name: "ticks", Waits: waits, Message: fmt.Sprintf(
			"timers woke tasks %s=%d times, and after %v of simulated time the program has not ended", w.limits.Option, w.limits.Ticks, r.clock.now.Sub(r.clock.start))})
	}
	if !slices.ContainsFunc(awaited, ranAfterSkip) {
		w.DismissSkips()
	}
	if r.teardown.isCleanedUp() {
		return NewLeakFailure(waits)
	}
	return r.newDeadlock(waits, ticking)
}

// IsAsleep reports whether t is in a wait that the passing of time alone ends. It is slow.
func (r *Run) IsAsleep(t *Task) bool {
	r.backend.Enter()
	defer r.backend.Leave()
	return t.state == Blocked && (!t.deadline.IsZero() || isAsleep(r.backend.DescribeWaits(), t))
}

// isAsleep reports whether the waits show t in a wait that the passing of time alone ends.
func isAsleep(waits []record.Wait, t *Task) bool {
	return slices.ContainsFunc(waits, func(w record.Wait) bool { return w.Asleep && w.Task.TaskID == t.id })
}
