package engine

import (
	"slices"
	"time"

	"github.com/settlesim/settle/internal/record"
)

// A Run is one execution of a program. Any goroutine of the run may call its methods.
type Run struct {
	// Network holds the sockets of the run, for package socket. The engine does not use it.
	Network any
	// BeforeIdle, if set, is called when no task can run, before the run counts as settled. It may wake tasks.
	BeforeIdle func()

	engine *Engine
	config Config
	limits record.Limits
	// pollThreshold is the number of scheduling points after which a task counts as polling.
	pollThreshold int
	backend       Backend
	runtime       Runtime // It is nil unless the backend controls the runtime.
	main          func(*Run)
	outcome       record.Outcome

	step      int
	processes []*Process // The root process is the first.

	tasks        taskTable
	alternatives alternatives
	deviations   deviations
	clock        clock
	log          eventLog
	writes       writeLog
	atomic       atomicSection
	failure      failureState
	teardown     teardown
}

// buffers holds the memory that a run leaves to the next.
type buffers struct {
	entries    []entry
	deviations []record.Deviation
	opCounts   [][]opCount
}

func newRun(e *Engine, config Config, main func(*Run)) *Run {
	r := &Run{engine: e, config: config, limits: config.resolveLimits(), main: main}
	r.pollThreshold = config.getPollThreshold(r.limits.Points)
	r.tasks = taskTable{strategy: config.Strategy, clock: &r.clock, instanceCounts: map[string]int{}, freeCounts: e.buffers.opCounts}
	r.deviations = deviations{
		plan: newPlan(config.Plan), chooser: config.Chooser, mode: AllowFaults | AllowStalls,
		stallBudget: config.MaxStall, taken: e.buffers.deviations,
	}
	r.log = eventLog{enabled: config.Recording != NoEvents, tracing: config.Recording == TracedEvents, entries: e.buffers.entries}
	e.buffers = buffers{}
	r.addProcess(record.RootProcess)
	return r
}

// control resumes one task after another until the run is over.
func (r *Run) control() {
	r.clock.start = time.Now()
	r.clock.now = r.clock.start
	r.tasks.main = r.spawn(r.Root(), record.MainTask, func() { r.main(r) })
	for {
		r.backend.Collect()
		if r.BeforeIdle != nil && r.isIdle() {
			r.BeforeIdle()
			r.backend.Collect()
		}
		r.stepTeardown()
		if t := r.decide(); t != nil {
			r.backend.Resume(t)
		} else if !r.needsTeardownStep() && !r.passTime() {
			return
		}
	}
}

// isIdle reports whether every task is blocked, apart from those that an atomic section keeps suspended.
func (r *Run) isIdle() bool {
	tasks := &r.tasks
	return tasks.current == nil && tasks.ready.length == 0 && (r.atomic.depth > 0 || len(tasks.stalled)+tasks.paused.length == 0)
}

// collectOutcome copies what the run has recorded out of the buffers, and returns those to the engine.
func (r *Run) collectOutcome() record.Outcome {
	outcome, failed := r.outcome, r.outcome.Failure != nil
	outcome.Provisional = outcome.Provisional || failed && r.config.Budget >= record.ShrinkBudget && isLimitDependent(outcome.Failure.Kind)
	hasEvents := r.config.Recording >= AllEvents || r.config.Recording == EventsOnFailure && failed
	if hasEvents {
		outcome.Events = r.log.listEvents()
	}
	if (hasEvents || failed) && len(r.deviations.taken) > 0 {
		outcome.Deviations = slices.Clone(r.deviations.taken)
	}
	if !r.teardown.abandoned { // The goroutines of an abandoned run may still use its buffers.
		clear(r.log.entries)
		r.engine.buffers = buffers{r.log.entries[:0], r.deviations.taken[:0], r.tasks.freeCounts}
		r.log.entries, r.deviations.taken, r.tasks.freeCounts = nil, nil, nil
	}
	return outcome
}

func (r *Run) spawn(p *Process, name string, body func()) *Task {
	t := &Task{process: p, body: body}
	r.register(t, name)
	r.backend.Start(t)
	r.tasks.wake(t)
	return t
}

func (r *Run) register(t *Task, name string) {
	r.tasks.add(t, name, r.step)
	if byID := r.deviations.plan.tasks; byID != nil {
		byID[t.id] = t
	}
}

// Root returns the process of the first task. It never crashes.
func (r *Run) Root() *Process { return r.processes[0] }

// Capabilities says what the run's backend can do.
func (r *Run) Capabilities() record.Capabilities { return r.engine.capabilities }

// Budget returns the budget of the run.
func (r *Run) Budget() record.Budget { return r.config.Budget }

// MarkProvisional notes that the budget has made the run skip work that a greater one would do.
func (r *Run) MarkProvisional() {
	r.backend.Enter()
	defer r.backend.Leave()
	r.markProvisional()
}

func (r *Run) markProvisional() {
	r.outcome.Provisional = r.outcome.Provisional || !r.isDecided() && r.config.Budget != record.ExactBudget
}

// Yield offers a scheduling point.
func (r *Run) Yield() { r.backend.Yield() }

// BeginStep anchors the deviations and tasks that follow to the step with this id, and
// sets the mode. A run starts in step 0. The name goes into the digest.
func (r *Run) BeginStep(id int, name string, mode Mode) {
	r.backend.Enter()
	defer r.backend.Leave()
	r.step, r.deviations.mode = id, mode
	clear(r.tasks.instanceCounts)
	r.writes.resetHeartbeats(r.clock.tickCount)
	r.recordEvent(entry{kind: record.StepEvent, format: name})
}

// CurrentTask returns the calling task, or nil if the backend does not know the caller
// without a scheduling point. See [Call.Task].
func (r *Run) CurrentTask() *Task {
	defer r.backend.Leave()
	return r.backend.Enter()
}

// ListTasks returns the tasks that have not ended or crashed, the oldest first.
func (r *Run) ListTasks() []*Task {
	r.backend.Enter()
	defer r.backend.Leave()
	return r.tasks.selectLive(func(t *Task) bool { return !t.dead })
}

// AppendPaused appends the paused tasks to tasks, in the order in which they were paused.
func (r *Run) AppendPaused(tasks []*Task) []*Task {
	r.backend.Enter()
	defer r.backend.Leave()
	for t := r.tasks.paused.head; t != nil; t = t.next {
		tasks = append(tasks, t)
	}
	return tasks
}

// HasPausedTasks reports whether any task is paused.
func (r *Run) HasPausedTasks() bool {
	r.backend.Enter()
	defer r.backend.Leave()
	return r.tasks.paused.length > 0
}

// HasOtherTasks reports whether a task besides the caller is known not to have ended.
func (r *Run) HasOtherTasks() bool {
	r.backend.Enter()
	defer r.backend.Leave()
	return r.tasks.trackedCount > 1
}

// IsOnlyRunnable reports whether no task besides the caller could run now.
func (r *Run) IsOnlyRunnable() bool {
	t := r.backend.Enter()
	defer r.backend.Leave()
	if t != nil {
		r.backend.Claim(t) // The backend then reports the tasks that have woken.
	}
	return r.tasks.ready.length+len(r.tasks.stalled) == 0
}

// DescribeWaits says where the tasks are that have not ended. It is slow.
func (r *Run) DescribeWaits() []record.Wait {
	r.backend.Enter()
	defer r.backend.Leave()
	return r.backend.DescribeWaits()
}
