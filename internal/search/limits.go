package search

import (
	"cmp"
	"math"
	"time"

	"github.com/settlesim/settle/internal/executor"
)

const (
	// A default search ends after defaultTimeLimit, or after extendedTimeLimit if ending earlier
	// would fail it for something that no run has reached yet.
	defaultTimeLimit  = 30 * time.Second
	extendedTimeLimit = 4 * defaultTimeLimit

	// A search continues past its Deadline until it has made this many runs, or taken this long.
	minRunCount = 100
	minDuration = 10 * time.Second
)

func (e *explorer) getLastRunNumber() int { return cmp.Or(e.RunCount, math.MaxInt/2) }

// mayStart reports whether the run with that number is to be made. If the search ends early, it
// records why.
func (e *explorer) mayStart(number int) bool {
	elapsed := time.Since(e.startTime)
	switch {
	case number > e.getLastRunNumber(), e.Duration > 0 && elapsed >= e.Duration && e.result.RunCount > 0:
	case e.ctx.Err() != nil, e.isPastDeadline() && e.hasMinimumRuns():
		e.result.Interrupted = true
	case e.RunCountIsDefault && e.Bounds == nil && e.result.RunCount > 0 && elapsed >= defaultTimeLimit &&
		(elapsed >= extendedTimeLimit || !e.result.hasRunNoCommand() && e.result.listUnreached(executor.Conditions) == nil):
		e.result.TimeLimited = true
	default:
		return true
	}
	return false
}

func (e *explorer) isPastDeadline() bool { return !e.Deadline.IsZero() && time.Now().After(e.Deadline) }

func (e *explorer) hasMinimumRuns() bool {
	return e.result.RunCount >= minRunCount || e.result.RunCount > 0 && time.Since(e.startTime) >= minDuration
}
