package record

import "time"

// A Timer describes a pending timer of the program.
type Timer struct {
	// When is the time at which it is due, and ArmedAt the time at which it was last
	// set. For a ticker, ArmedAt is When minus its period.
	When, ArmedAt time.Time
	// CallPath is a hash of the call stack that set it. It is valid in this process only.
	CallPath uint64
	// Site is a return address in the innermost caller outside packages runtime, time and context.
	Site uintptr
}

// Duration returns the time for which the timer was set.
func (t Timer) Duration() time.Duration { return t.When.Sub(t.ArmedAt) }
