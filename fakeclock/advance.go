package fakeclock

import "time"

// Advance moves time forward by d, for every process. Timers fire in order on the
// way, and the run settles after each.
func (c *Clock) Advance(d time.Duration) { c.sim.Advance(d) }

// AdvanceTo moves time forward until this clock reads t.
func (c *Clock) AdvanceTo(t time.Time) { c.sim.Advance(c.Until(t)) }

// lookAhead is how far AdvanceToNext goes when it knows of no timer.
const lookAhead = time.Hour

// AdvanceToNext moves time to the next timer, and reports whether there was one.
// That is the next instant at which a task wakes, a deadline of a fake falls, or
// a timer or ticker of this clock was first set to fire: Stop and Reset cannot be
// seen. If there is none, an hour passes.
func (c *Clock) AdvanceToNext() bool {
	c.sim.Settle()
	call := c.process.Peek(name)
	for _, ticks := range c.tickers {
		c.expect(ticks.period - time.Since(ticks.start)%ticks.period)
	}
	call.End()
	next, known := c.sim.NextDeadline()
	if !known {
		next = time.Now().Add(lookAhead)
	}
	return c.sim.AdvanceToWake(time.Until(next)) || known
}
