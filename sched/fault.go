package sched

import (
	"fmt"
	"time"

	"github.com/settlesim/settle/internal/engine"
)

// A Fault is one way in which a fake can misbehave.
type Fault struct {
	Name string
	// Odds is the probability of the fault at each injection point, in a run that has it on.
	// With zero it is injected only when the test asks for it by name.
	Odds float64
	// Default marks a fault that is on although the user has not asked for it. A scenario
	// that takes all its steps manually does not get those.
	Default bool
}

// Validate returns an error unless the probability is from 0 to 1.
func (f Fault) Validate() error {
	if !(f.Odds >= 0 && f.Odds <= 1) {
		return fmt.Errorf("the probability of %q is %v; it must be from 0 to 1", f.Name, f.Odds)
	}
	return nil
}

// A Delay is a fault that has a duration.
type Delay struct {
	Fault
	Most time.Duration // Most is the maximum duration.
}

// Validate returns an error unless the probability is from 0 to 1 and Most is positive.
func (d Delay) Validate() error {
	if d.Most <= 0 {
		return fmt.Errorf("the longest delay of %q is %v; it must be positive", d.Name, d.Most)
	}
	return d.Fault.Validate()
}

// Choose returns a number below optionCount: 0 for the default, such as the oldest
// message, or another if f is injected. No fault is injected during a drain or a check.
func (c Call) Choose(f Fault, optionCount int) int {
	return engine.Call(c).ChooseFault(f.Name, f.Odds, f.Default, optionCount)
}

// Fault reports whether f is injected now.
func (c Call) Fault(f Fault) bool { return c.Choose(f, 2) == 1 }

// delayOptionCount is the number of durations that a delay can have.
const delayOptionCount = 6

// Delay returns zero or, if d is injected, its duration: Most, half of that, a quarter and
// so on. One that the test asked for by name has the duration Most.
func (c Call) Delay(d Delay) time.Duration {
	option := c.Choose(d.Fault, delayOptionCount+1)
	if option == 0 {
		return 0
	}
	duration := max(d.Most>>(option-1), 1)
	c.Detail(func() string { return "(" + duration.String() + ")" })
	c.Lasts(duration)
	return duration
}

// Lasts declares that the fault which has just been injected stays active for the duration.
// The time limit of a progress check starts after that. [Call.Delay] calls it.
func (c Call) Lasts(duration time.Duration) { engine.Call(c).SetFaultDuration(duration) }
