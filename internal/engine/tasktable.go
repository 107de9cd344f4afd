package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/record"
)

// A taskTable holds the tasks of a run by state, and tells the strategy which are runnable.
type taskTable struct {
	strategy record.Strategy
	clock    *clock

	main    *Task
	current *Task // It is running.
	last    *Task // It ran most recently.
	live    []*Task

	ready    taskList
	paused   taskList
	stalled  []*Task
	polling  []*Task
	settling []*Task // The last one resumes first.
	dying    []*Task // Each must be resumed once more, so that it ends.

	pollersAreDue  bool // Something has happened since the polling tasks last ran.
	skipCount      int  // This counts the decisions that the oldest ready task has lost.
	trackedCount   int  // This counts the live tasks whose exit the backend reports.
	createdCount   int
	instanceCounts map[string]int // This counts the tasks that have started during this step, by name.
	freeCounts     [][]opCount    // Ended tasks leave these buffers to new ones.
}

// add names a new task, which starts during the given step.
func (tt *taskTable) add(t *Task, name string, step int) {
	tt.createdCount++
	t.candidate.Serial = tt.createdCount
	t.id = record.TaskID{Name: name, Step: step, Instance: tt.instanceCounts[name]}
	tt.instanceCounts[name] = t.id.Instance + 1
	if n := len(tt.freeCounts); n > 0 {
		t.occurrences.fakeOps, tt.freeCounts = tt.freeCounts[n-1], tt.freeCounts[:n-1]
	}
	t.occurrences.step = step
	t.dead = t.process.dead
	t.lastTick = tt.clock.tickCount
	t.liveIndex = len(tt.live)
	tt.live = append(tt.live, t)
	if !t.exitUntracked {
		tt.trackedCount++
	}
}

// wake queues a task that can run again, to continue or to end.
func (tt *taskTable) wake(t *Task) {
	t.busyPointCount, t.hasPolled = 0, false
	if t.dead {
		tt.setState(t, Blocked)
		tt.dying = append(tt.dying, t)
		return
	}
	tt.setState(t, Ready)
}

// block notes that t waits for something other than the scheduler, whatever its state was.
func (tt *taskTable) block(t *Task) {
	if t.dead {
		tt.dying = slices.DeleteFunc(tt.dying, func(other *Task) bool { return other == t })
	}
	if t.inWait && t.deadline.IsZero() {
		tt.setState(t, Waiting)
	} else {
		tt.setState(t, Blocked)
	}
}

// finish notes that t has ended.
func (tt *taskTable) finish(t *Task) {
	t.endWait()
	tt.setState(t, Ended)
	if t != tt.last { // The last task may still anchor the decision of which task follows it.
		tt.recycle(t)
	}
	moved := tt.live[len(tt.live)-1]
	tt.live[t.liveIndex], moved.liveIndex = moved, t.liveIndex
	tt.live = tt.live[:len(tt.live)-1]
	tt.trackedCount--
}

func (tt *taskTable) recycle(t *Task) {
	if counts := t.occurrences.fakeOps; counts != nil {
		tt.freeCounts, t.occurrences.fakeOps = append(tt.freeCounts, counts[:0]), nil
	}
}

// setState moves a task between the queues.
func (tt *taskTable) setState(t *Task, to State) {
	from := t.state
	t.state, t.atPoint = to, false
	switch from {
	case Ready:
		if tt.ready.head == t {
			tt.skipCount = 0
		}
		tt.ready.remove(t)
	case Running:
		tt.current = nil
	case Paused:
		tt.paused.remove(t)
	case Stalled:
		tt.stalled, t.deadline = removeTask(tt.stalled, t), time.Time{}
	case Settling:
		tt.settling, t.busyPointCount, t.hasPolled = removeTask(tt.settling, t), 0, false
	case Polling:
		tt.polling = removeTask(tt.polling, t)
	}
	switch to {
	case Ready:
		tt.ready.push(t)
	case Running:
		if tt.last != nil && tt.last.state == Ended {
			tt.recycle(tt.last)
		}
		tt.current, tt.last = t, t
		t.lastTick = tt.clock.tickCount
		tt.pollersAreDue = tt.pollersAreDue || !t.hasPolled
	case Paused:
		tt.paused.push(t)
	case Stalled:
		tt.stalled = append(tt.stalled, t)
	case Settling:
		tt.settling = append(tt.settling, t)
	case Polling:
		tt.polling = append(tt.polling, t)
	}
	if tt.strategy != nil {
		switch was, is := from == Ready || from == Running, to == Ready || to == Running; {
		case is && !was:
			tt.strategy.Add(&t.candidate)
		case was && !is:
			tt.strategy.Remove(&t.candidate)
		}
	}
}

// popDying returns the next task that must be resumed so that it ends, or nil.
func (tt *taskTable) popDying() *Task {
	for len(tt.dying) > 0 {
		t := tt.dying[0]
		if tt.dying = tt.dying[1:]; t.state != Ended {
			return t
		}
	}
	return nil
}

// selectLive returns the live tasks that satisfy keep, the oldest first.
func (tt *taskTable) selectLive(keep func(*Task) bool) []*Task {
	var tasks []*Task
	for _, t := range tt.live {
		if keep(t) {
			tasks = append(tasks, t)
		}
	}
	slices.SortFunc(tasks, func(a, b *Task) int { return cmp.Compare(a.Serial(), b.Serial()) })
	return tasks
}

func removeTask(tasks []*Task, t *Task) []*Task {
	i := slices.Index(tasks, t)
	return slices.Delete(tasks, i, i+1)
}

// A taskList holds tasks in the order in which they were added. It allocates nothing.
type taskList struct {
	head, tail *Task
	length     int
}

func (l *taskList) push(t *Task) {
	t.prev = l.tail
	if l.tail == nil {
		l.head = t
	} else {
		l.tail.next = t
	}
	l.tail = t
	l.length++
}

func (l *taskList) remove(t *Task) {
	if t.prev == nil {
		l.head = t.next
	} else {
		t.prev.next = t.next
	}
	if t.next == nil {
		l.tail = t.prev
	} else {
		t.next.prev = t.prev
	}
	t.prev, t.next = nil, nil
	l.length--
}
