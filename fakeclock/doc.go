// Package fakeclock gives production code a [clock.Clock] that runs on the
// simulation's time.
//
// There is one timeline, that of the run's bubble, so the clock agrees with
// packages time and context. A process's clock is an offset on it, which is zero
// unless [Skew] or [Jumps] is asked for.
//
// In a test with steps, New adds the step "advance time". Generated advances land
// just before, on and just after the deadlines of the clock's timers.
//
// # Limits
//
// Sleep is a point; reading the clock and setting a timer are not. An offset shows
// in Now, Since, Until, After and WithDeadline. The values sent by a Timer or a
// Ticker, and a context's Deadline, are in bubble time. Bubble time has no
// monotonic reading, so a jump shows in the difference of two readings too.
package fakeclock
