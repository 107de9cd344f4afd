package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// A drain does all work that needs no time, advances the clock, and repeats until the system
// is at rest. That is when no job is running, no fake has a backlog, and the timers allow it;
// see quiescence. The checks that are due at rest then get until the horizon to hold.

// workPerItem is the work that a drain may do, beyond DrainLimit, for each item in the backlogs at its start.
const workPerItem = 100

func (s *Sim) getWorkLimit(itemCount int) int { return s.settings.drainLimit + workPerItem*itemCount }

// A drainState is one drain in progress.
type drainState struct {
	sim  *Sim
	self *engine.Task
	quiescence
	progress progressChecks

	// workCount counts the restarts, the deliveries and the rounds that follow a write, since
	// the system last had only timers to wait for. So the work that a heartbeat causes does not add up.
	workCount, workLimit int
	itemCount            int // It is the sum of the backlogs when they were last read.
	// writeCount is that of the run when the workers last began a round, and nextRound is
	// when they begin one even if the system is idle.
	writeCount int
	nextRound  time.Time
}

// drain brings the system to rest, and runs the checks that are due there.
func (s *Sim) drain() { s.runDrain(true) }

// runDrain waits for the pending timers only if awaitsTimers is set.
func (s *Sim) runDrain(awaitsTimers bool) {
	defer s.run.SetMode(s.run.SetMode(0))
	d := &drainState{sim: s, self: s.run.CurrentTask(), itemCount: s.sumBacklogs().Items, nextRound: time.Now()}
	d.workLimit, d.progress.pending = s.getWorkLimit(d.itemCount), slices.Clone(s.checks.progress)
	if s.stage != ending || s.kind != scheduleOnly { // Otherwise the time limits have run since the fault phase began.
		s.work.faultsEndedAt = time.Now()
	}
	s.work.healOutages()
	s.resumeAll()
	d.settle()
	if s.awaitsTasks() && !s.checks.isEmpty() {
		d.awaitTasks()
	}
	d.quiescence = s.newQuiescence(s.newDrainWait(), awaitsTimers)
	d.awaitRest()
	d.checkAtRest()
}

// awaitTasks lets the tasks of a test without steps end before its checks are made.
func (d *drainState) awaitTasks() {
	s := d.sim
	d.quiescence = s.newQuiescence(s.run.NewTaskWait(), false)
	if s.runUntil(d.wait, func() (time.Time, bool) { return d.doWork(), !s.awaitsTasks() }) == blocked {
		s.run.Abort(engine.NewLeakFailure(s.run.DescribeWaits()))
	}
}

// awaitRest returns when the system is at rest, or when the drain is truncated with no job running.
func (d *drainState) awaitRest() {
	s := d.sim
	result := s.runUntil(d.wait, d.pursueRest)
	if result != goalReached && d.isBusy() {
		d.abortBusy(result)
	}
	if result == truncated || d.wait.IsAtLimit() {
		s.transcript.TruncatedDrainCount++
	}
	s.timeline.observeTicks(d.wait)
}

// pursueRest is the goal of a drain.
func (d *drainState) pursueRest() (limit time.Time, reached bool) {
	s := d.sim
	limit = d.doWork()
	now, backlog := time.Now(), s.sumBacklogs()
	if backlog.Items < d.itemCount {
		d.wait.MarkProgress()
	}
	d.itemCount = backlog.Items
	restAt := d.getDeadline()
	_, idleTickCount := d.wait.GetIdleness()
	beforeHorizon := now.Sub(d.wait.Start()) < engine.Horizon
	hasWorkers := len(s.declared.workers) > 0

	switch {
	case !backlog.Next.IsZero() && (backlog.Items > 0 || idleTickCount < idleTickLimit):
		restAt = backlog.Next
	case d.isBusy():
		if restAt = (time.Time{}); hasWorkers && beforeHorizon {
			restAt = engine.NextStride(d.wait.Start())
		}
		return earliest(limit, restAt), false
	case len(d.progress.pending) > 0:
		return limit, false
	case d.shouldTruncate(idleTickCount):
		return limit, true
	case restAt.After(now):
	case backlog.Items > 0 && d.awaitsTimers && beforeHorizon && (hasWorkers || s.run.Capabilities().ControlsRuntime && s.run.MayHaveTimers()):
		restAt = earliest(engine.NextStride(d.wait.Start()), d.wait.Start().Add(engine.Horizon))
	default:
		return limit, true
	}
	d.nextRound = earliest(d.nextRound, restAt)
	return earliest(limit, restAt), false
}

// shouldTruncate reports whether the drain is to stop waiting for rest, in place of skipping ticks.
func (d *drainState) shouldTruncate(idleTickCount int) bool {
	s := d.sim
	switch budget := s.config.Budget; {
	case budget > record.FullBudget:
		if s.run.Capabilities().ControlsRuntime || idleTickCount < idleTickLimit || s.settings.rest != 0 {
			return false
		}
		s.run.MarkProvisional()
		s.transcript.TruncatedDrainCount++
		return true
	case !d.wait.IsAtLimit() || d.wait.HasSkipped():
		return false
	case budget == record.ExactBudget: // A failure after a skip could not be confirmed.
		return true
	}
	// A check that fails already does so before any skip, which saves a run with every tick.
	return s.evaluateChecks(s.checks.atRest).err != nil
}

// doWork does all that needs no time. It returns when the progress checks next need it, or zero.
func (d *drainState) doWork() time.Time {
	s := d.sim
	s.reapJobs()
	for runsWorkers := d.areWorkersDue(); ; runsWorkers = s.run.WriteCount() != d.writeCount {
		didWork := d.runRound(runsWorkers)
		if !didWork && (len(s.declared.workers) == 0 || s.run.WriteCount() == d.writeCount) {
			if d.workCount > 0 && s.sumBacklogs().Next.IsZero() && !d.isBusy() {
				d.workCount = 0
			}
			return d.checkProgress()
		}
		if !didWork {
			d.chargeWork()
		}
	}
}

// areWorkersDue reports whether the workers get a round at this instant. Once the system is
// idle they get one only at chosen instants, or a worker that polls for long would always be running.
func (d *drainState) areWorkersDue() bool {
	if len(d.sim.declared.workers) == 0 {
		return false
	}
	idleSince, idleTickCount := d.wait.GetIdleness()
	now := time.Now()
	return d.sim.run.WriteCount() != d.writeCount || !d.nextRound.IsZero() && !d.nextRound.After(now) ||
		idleTickCount < idleTickLimit && now.Sub(idleSince) < d.idlePeriod
}

// runRound restarts what is down, runs each worker if runsWorkers is set, and delivers all
// that it can. It reports whether it did more than run the workers.
func (d *drainState) runRound(runsWorkers bool) (didWork bool) {
	s := d.sim
	if runsWorkers {
		d.writeCount, d.nextRound = s.run.WriteCount(), time.Time{}
	}
	for _, spec := range s.declared.processes {
		if spec.current.isDown() {
			d.chargeWork()
			s.run.Mark(history.Restart + " " + spec.name)
			s.restart(spec)
			d.settle()
			didWork = true
		}
	}
	for i := 0; i < len(s.declared.actions); i++ { // An action may declare more.
		a := s.declared.actions[i]
		if a.worker != nil && (runsWorkers || didWork) {
			d.tryAction(a)
		}
		for a.Drains && d.tryAction(a) {
			d.chargeWork()
			didWork = true
		}
	}
	return didWork
}

func (d *drainState) tryAction(a *action) (taken bool) {
	s := d.sim
	if taken = s.evaluatePrecondition(a); taken {
		s.run.Mark(a.getTitle())
		a.Do(s.newUnlistedStep(a))
		d.settle()
	}
	return taken
}

func (d *drainState) settle() {
	d.sim.run.Settle()
	d.sim.reapJobs()
	d.sim.checkInvariants()
}

// chargeWork does not return if the drain has exceeded its limit.
func (d *drainState) chargeWork() {
	if d.workCount++; d.workCount <= d.workLimit {
		return
	}
	s := d.sim
	s.run.Abort(record.Failure{Kind: record.Limit, Name: "drain", Waits: s.run.DescribeWaits(), Message: fmt.Sprintf(
		"the system does not come to rest: the drain exceeded DrainLimit=%d after %v of simulated time without faults, with backlog=%d\n"+
			"A worker that writes in every iteration, or a message that always fails, does this.\n"+
			"If the system is right to need more iterations and deliveries, raise sim.DrainLimit.",
		s.settings.drainLimit, time.Since(d.wait.Start()), s.sumBacklogs().Items)})
}

// isBusy reports whether a job or a stop has yet to end.
func (d *drainState) isBusy() bool {
	s := d.sim
	return slices.ContainsFunc(s.work.jobs, func(t *engine.Task) bool {
		status := t.Status()
		isIdleWorker := status.AwaitsInput && slices.ContainsFunc(s.declared.workers, func(w *worker) bool { return w.task == t })
		return t != d.self && status.State != engine.Settling && !isIdleWorker
	}) || slices.ContainsFunc(s.declared.processes, func(spec *processSpec) bool { return spec.current.stopping })
}

// abortBusy fails a run whose jobs or stops do not end, and does not return.
func (d *drainState) abortBusy(result waitResult) {
	s, hint := d.sim, ""
	for _, w := range s.declared.workers {
		if w.task != nil && w.task.Status().State == engine.Blocked {
			hint = fmt.Sprintf("If the worker %s is meant to keep running, declare it with Loop.", w.name)
		}
	}
	s.abortUnfinished(d.wait, result, hint, slices.DeleteFunc(s.run.ListTasks(), func(t *engine.Task) bool {
		isStopping := func(spec *processSpec) bool { return spec.current.stopping && spec.current.tasks == t.Process() }
		return t.IsUnmanaged() || !slices.Contains(s.work.jobs, t) && !slices.ContainsFunc(s.declared.processes, isStopping)
	}))
}

// abortUnfinished fails a run in which a wait has ended before the awaited tasks, and does not return.
func (s *Sim) abortUnfinished(wait *engine.Wait, result waitResult, hint string, awaited []*engine.Task) {
	f := wait.Diagnose(result == truncated, awaited)
	if hint != "" {
		f.Message += "\n(" + hint + ")"
	}
	s.run.Abort(f)
}
