package engine

// heartbeatInstants is the number of different instants of one wait at which the tasks of
// one name may write before their writes count as a heartbeat, and no longer as progress.
const heartbeatInstants = 32

// A writeLog counts the durable writes of a run.
type writeLog struct {
	count         int
	progressCount int // It counts the writes that are no heartbeat.
	resetTick     int // It is clock.tickCount when the writers were last reset.
	writers       map[writerKey]writer
}

type writerKey struct{ process, task string }

type writer struct{ lastTick, instantCount int }

func (l *writeLog) resetHeartbeats(tickCount int) {
	l.resetTick = tickCount
	clear(l.writers)
}

// add counts a write of t, which may be nil.
func (l *writeLog) add(t *Task, tickCount int) {
	l.count++
	if t == nil || tickCount == l.resetTick {
		l.progressCount++
		return
	}
	key := writerKey{t.process.name, t.id.Name}
	w := l.writers[key]
	if w.lastTick != tickCount {
		if l.writers == nil {
			l.writers = map[writerKey]writer{}
		}
		w = writer{tickCount, w.instantCount + 1}
		l.writers[key] = w
	}
	if w.instantCount <= heartbeatInstants {
		l.progressCount++
	}
}

// RecordWrite notes that the call changed durable state.
func (c Call) RecordWrite() {
	r := c.process.run
	r.writes.add(c.task, r.clock.tickCount)
	if c.task != nil {
		c.task.busyPointCount = 0
	}
	c.traceWrite()
}

// WriteCount counts the calls of [Call.RecordWrite] so far.
func (r *Run) WriteCount() int {
	r.backend.Enter()
	defer r.backend.Leave()
	return r.writes.count
}
