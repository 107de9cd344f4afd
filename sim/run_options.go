package sim

import (
	"cmp"
	"time"
)

// defaultDrainLimit is the default of [DrainLimit].
const defaultDrainLimit = 10_000

// runSettings holds the options that a run reads itself. The others reach it through the executor.
type runSettings struct {
	rest          time.Duration // It is 0 unless the user has set it.
	drainLimit    int
	drainEachStep bool
	boundsPauses  bool // Stall also bounds the time that passes while a task is paused.
}

func (s *runSettings) getRest() time.Duration { return cmp.Or(s.rest, minIdlePeriod) }

// DrainEachStep drains after every step, so that [Sim.AtRest] checks see the effects of each
// command by itself. No task is paused, and fewer faults are injected.
func DrainEachStep() Option { return func(s *settings) { s.drainEachStep = true } }

// Rest makes a drain wait for this much simulated time without a durable write, in place of
// waiting for the pending timers.
func Rest(duration time.Duration) Option {
	return atLeast(1, "Rest", duration, func(s *settings) { s.rest = duration })
}

// Stall sets how much simulated time, in all, may pass in a run while a runnable task is
// suspended, as on a loaded machine. Zero is none. In a test without steps the default is a
// second. In a test with steps it bounds the advances over a paused task, which by default
// have no bound: use it for a guarantee that holds only while no process freezes for long.
func Stall(total time.Duration) Option {
	return atLeast(0, "Stall", total, func(s *settings) { s.MaxStall, s.boundsPauses = total, true })
}

// DrainLimit sets how many worker iterations, deliveries and timer wakeups a drain may take,
// besides 100 for each item of backlog that it starts with. The default is 10,000.
func DrainLimit(n int) Option {
	return atLeast(1, "DrainLimit", n, func(s *settings) { s.drainLimit = n })
}

// PointLimit sets how many scheduling points tasks may pass without settling. The default is 5,000,000.
func PointLimit(n int) Option {
	return atLeast(1, "PointLimit", n, func(s *settings) { s.Limits.Points = n })
}

// TickLimit sets how often timers may wake tasks while the run waits for the scenario
// function, or for the last tasks, to end. The default is 200,000.
func TickLimit(n int) Option {
	return atLeast(1, "TickLimit", n, func(s *settings) { s.Limits.Ticks = n })
}

// Patience sets the watchdog's timeout: how long a task may compute, or wait for I/O, between
// two scheduling points. The default is 5 seconds for a wait. For computation under full
// control it is 30 seconds of CPU time, and four times that with the race detector.
func Patience(timeout time.Duration) Option {
	return atLeast(time.Millisecond, "Patience", timeout, func(s *settings) { s.Limits.WatchdogTimeout = timeout })
}
