package fakeclock

import (
	"context"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

const name = "clock"

// A Clock is one process's view of the time.
type Clock struct {
	*timeline
	process *sched.Process
	host    *host
}

var _ clock.Clock = (*Clock)(nil)

// timeline is what all the clocks of a run share.
type timeline struct {
	sim     *sim.Sim
	real    clock.Clock // on bubble time, since it is used in a bubble
	hosts   []*host
	tickers []schedule
	timers  int        // made by AfterFunc so far
	due     []callback // have fired, and not begun
	skew    time.Duration
	jumps   time.Duration
}

// A schedule is the instants of a ticker.
type schedule struct {
	start  time.Time
	period time.Duration
}

// New returns the clock of the root process, which a model should read. Make one
// for each run.
func New(s *sim.Sim, options ...Option) *Clock {
	t := &timeline{sim: s, real: clock.New()}
	for _, option := range options {
		option(t)
	}
	s.UseTime()
	t.addJumps()
	root := s.Root().Sched()
	return &Clock{timeline: t, process: root, host: t.hostOf(root.Name())}
}

// For returns the clock of a process. Its offset outlasts restarts.
func (c *Clock) For(p *sim.Process) *Clock {
	call := p.Sched().Peek(name)
	defer call.End()
	known := len(c.hosts)
	h := c.hostOf(p.Name())
	if len(c.hosts) > known {
		c.chooseSkew(call, h)
	}
	return &Clock{timeline: c.timeline, process: p.Sched(), host: h}
}

// Now returns the process's time.
func (c *Clock) Now() time.Time { return time.Now().Add(c.offset()) }

func (c *Clock) offset() time.Duration {
	defer c.process.Peek(name).End()
	return c.host.offset
}

// Since returns Now less t.
func (c *Clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// Until returns t less Now.
func (c *Clock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }

// Sleep offers a point, and waits for d to pass.
func (c *Clock) Sleep(d time.Duration) {
	call := c.process.Call(sched.Op{On: name, Name: "sleep"})
	defer call.End()
	if d > 0 {
		c.expect(d)
		_ = call.Wait(context.Background(), nil, time.Now().Add(d)) // only a dropped run cuts it short
	}
}

// expect tells the search that something is due in d.
func (c *Clock) expect(d time.Duration) {
	defer c.process.Peek(name).End()
	c.sim.Deadline(time.Now().Add(d))
}

// After is [time.After].
func (c *Clock) After(d time.Duration) <-chan time.Time {
	if c.offset() == 0 && c.jumps == 0 {
		return c.Timer(d).C
	}
	fired := make(chan time.Time, 1)
	c.AfterFunc(d, func() { fired <- c.Now() })
	return fired
}

// Timer is [time.NewTimer].
func (c *Clock) Timer(d time.Duration) *clock.Timer {
	c.expect(d)
	return c.real.Timer(d)
}

// Tick is [time.Tick].
func (c *Clock) Tick(d time.Duration) <-chan time.Time {
	if d <= 0 {
		return nil
	}
	return c.Ticker(d).C
}

// Ticker is [time.NewTicker].
func (c *Clock) Ticker(d time.Duration) *clock.Ticker {
	ticker := c.real.Ticker(d)
	defer c.process.Peek(name).End()
	c.expect(d)
	c.tickers = append(c.tickers, schedule{start: time.Now(), period: d})
	return ticker
}

// WithTimeout is [context.WithTimeout].
func (c *Clock) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	c.expect(d)
	return context.WithTimeout(parent, d)
}

// WithDeadline is [context.WithDeadline], for a deadline in the process's time.
func (c *Clock) WithDeadline(parent context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	c.expect(c.Until(deadline))
	return context.WithDeadline(parent, deadline.Add(-c.offset()))
}
