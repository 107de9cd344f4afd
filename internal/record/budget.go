package record

import "time"

// A Budget says how much work a run may spend on what seldom matters, such as the
// ticks of an idle ticker. A greater value is a smaller budget. A run reports in
// [Outcome.Provisional] whether its budget may have decided its result.
type Budget int8

// The budgets, from the greatest.
const (
	// ExactBudget delivers every tick. It confirms a failure that is provisional under FullBudget.
	ExactBudget Budget = iota - 1
	// FullBudget applies the limits as the user set them. It is the zero value.
	FullBudget
	// SearchBudget skips idle ticks early. Most runs of a search use it.
	SearchBudget
	// ShrinkBudget also reduces the limits on scheduling points and timer wakeups.
	ShrinkBudget
	// MinimalBudget also reduces the watchdog timeout, so a task that is only slow may be abandoned.
	MinimalBudget
)

// Escalate returns the budget under which to repeat a run whose result is provisional under b.
func (b Budget) Escalate() Budget {
	if b > FullBudget {
		return FullBudget
	}
	return ExactBudget
}

// Limits bound a run. A zero field takes its default.
type Limits struct {
	// Points bounds the scheduling points that tasks may pass while the run neither
	// settles nor advances its clock.
	Points int
	// Ticks bounds the timer wakeups while the run waits for its tasks to end.
	Ticks int
	// WatchdogTimeout bounds the real time that a task may spend between two scheduling points.
	WatchdogTimeout time.Duration
}
