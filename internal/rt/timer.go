package rt

import (
	"math"
	"time"
)

// GetNextTimer returns when the next timer is due. A timer with a channel counts only
// while a goroutine waits on it.
func (s *Simulation) GetNextTimer() (time.Time, bool) {
	when := s.runtime.GetNextTimer()
	return time.Unix(0, when), when != 0
}

// AdvanceClock advances the clock to the next timer and fires all that are due then.
// If there is none by limit, it advances the clock to limit.
func (s *Simulation) AdvanceClock(limit time.Time) (fired bool) {
	return s.runtime.AdvanceClock(toNanoseconds(limit))
}

// JumpClock sets the clock to the time to, unless that is in the past, and fires all
// timers that are due by then. They fire late, as if their goroutines had been
// descheduled: a ticker drops the ticks that it missed, and keeps its phase.
func (s *Simulation) JumpClock(to time.Time) { s.runtime.JumpClock(toNanoseconds(to)) }

// toNanoseconds is t.UnixNano, limited to math.MaxInt64.
func toNanoseconds(t time.Time) int64 {
	if t.Unix() >= math.MaxInt64/int64(time.Second) {
		return math.MaxInt64
	}
	return t.UnixNano()
}

// A Timer describes a pending timer.
type Timer struct {
	// When is the time at which it is due, and ArmedAt the time at which it was last
	// set. For a ticker, ArmedAt is When minus its period.
	When, ArmedAt time.Time
	// CallPath is a hash of the call stack that set it. It is valid in this process only.
	CallPath uint64
	// Site is a return address in the innermost caller outside packages runtime, time and context.
	Site uintptr
}

// timerHeapArity is the number of children of a node in the runtime's timer heap.
const timerHeapArity = 4

// VisitTimers calls visit for the timers that GetNextTimer considers, in heap order. If
// visit returns false, the subtree under that timer is skipped; no timer in it is due
// earlier. VisitTimers allocates nothing and has no effect on the run. The visit
// function must not set or stop a timer.
func (s *Simulation) VisitTimers(visit func(Timer) (visitLater bool)) {
	// A timer that was reset has a stale position in the heap, so it counts as a tree of its own.
	for index := range s.runtime.PruneModifiedTimers() {
		s.visitTimer(index, true, visit)
	}
	s.visitTimer(0, false, visit)
}

func (s *Simulation) visitTimer(index int, modified bool, visit func(Timer) bool) {
	when, armedAt, callPath, site, exists := s.runtime.GetTimer(index, modified)
	if !exists || when != 0 && !visit(Timer{time.Unix(0, when), time.Unix(0, armedAt), callPath, site}) || modified {
		return
	}
	for child := range timerHeapArity {
		s.visitTimer(index*timerHeapArity+1+child, false, visit)
	}
}
