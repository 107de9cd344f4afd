package zoo

import (
	"context"
	"time"
)

// A Letter is a message that waits for its next attempt.
type Letter struct {
	ID       string
	Due      time.Time
	Attempts int
}

// A Courier sends letters, and gives each a few attempts that are Delay apart.
type Courier struct {
	Letters     Table[Letter]
	Send        Handler[string]
	Poll, Delay time.Duration
	MaxAttempts int
}

// Run plans a retry from the time at which the letter was due. After downtime that
// is still in the past, so the attempts are spent at the speed of polling.
func (c Courier) Run(ctx context.Context) error {
	return c.poll(ctx, func(l Letter) time.Time { return l.Due.Add(c.Delay) })
}

// RunFixed plans a retry from now.
func (c Courier) RunFixed(ctx context.Context) error {
	return c.poll(ctx, func(Letter) time.Time { return time.Now().Add(c.Delay) })
}

func (c Courier) poll(ctx context.Context, retryAt func(Letter) time.Time) error {
	for Sleep(ctx, c.Poll) == nil {
		due, err := c.Letters.Scan(ctx, Page[Letter]{Where: func(l Letter) bool { return !l.Due.After(time.Now()) }})
		if err != nil {
			return err
		}
		for _, l := range due {
			if err := c.attempt(context.WithoutCancel(ctx), l, retryAt); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (c Courier) attempt(ctx context.Context, l Letter, retryAt func(Letter) time.Time) error {
	if l.Attempts++; c.Send(ctx, l.ID) == nil || l.Attempts == c.MaxAttempts {
		return c.Letters.Delete(ctx, l.ID)
	}
	l.Due = retryAt(l)
	return c.Letters.Put(ctx, l.ID, l)
}
