package zoo

import (
	"context"
	"time"

	"github.com/benbjohnson/clock"
)

// A Cron runs a job once in each period of the wall clock.
type Cron struct {
	Clock clock.Clock
	Every time.Duration
	Job   func()
}

// Run plans each run from the last planned one. After the clock has jumped forward,
// every slot in between is due at once.
func (c Cron) Run(ctx context.Context) error {
	return c.loop(ctx, func(planned, _ time.Time) time.Time { return planned.Add(c.Every) })
}

// RunFixed plans from the present.
func (c Cron) RunFixed(ctx context.Context) error {
	return c.loop(ctx, func(_, now time.Time) time.Time { return now.Add(c.Every) })
}

func (c Cron) loop(ctx context.Context, next func(planned, now time.Time) time.Time) error {
	for planned := c.Clock.Now(); ; c.Job() {
		now := c.Clock.Now()
		planned = next(planned, now)
		if err := Sleep(ctx, planned.Sub(now)); err != nil {
			return err
		}
	}
}
