package simsql

import (
	"errors"
	"time"

	"github.com/settlesim/settle/sched"
)

// The errors that faults cause. Neither is [driver.ErrBadConn], at which
// database/sql would quietly try again.
var (
	// ErrRefused means that the statement had no effect.
	ErrRefused = errors.New("simsql: the database refused the statement")
	// ErrDropped means that the connection is lost. As with a real one, the caller
	// cannot tell whether its statement has taken effect, or still will.
	ErrDropped = errors.New("simsql: the connection was lost")
)

// An Option turns on a fault. Odds are how likely it is at each chance, from 0 to 1.
type Option func(*faults)

// Refused makes statements fail with [ErrRefused]. A transaction is left as any
// failed statement leaves it, which on PostgreSQL is aborted. A refused commit
// rolls back.
func Refused(odds float64) Option { return func(f *faults) { f.refused.Odds = odds } }

// Dropped loses the connection before a statement, which fails with [ErrDropped].
// Its transaction rolls back, and its locks are released.
func Dropped(odds float64) Option { return func(f *faults) { f.dropped.Odds = odds } }

// ReplyLost has a commit, or a write outside a transaction, take effect and then
// fail with [ErrDropped].
func ReplyLost(odds float64) Option { return func(f *faults) { f.replyLost.Odds = odds } }

// LateWrite has a commit, or a write outside a transaction, fail with [ErrDropped]
// and take effect at most the given time later, even if its process has crashed
// by then. A transaction keeps its locks in the meantime.
func LateWrite(odds float64, most time.Duration) Option {
	return func(f *faults) { f.lateWrite.Odds, f.lateWrite.Most = odds, most }
}

// Latency holds up statements, each by at most the given time.
func Latency(odds float64, most time.Duration) Option {
	return func(f *faults) { f.latency.Odds, f.latency.Most = odds, most }
}

type faults struct {
	refused, dropped, replyLost sched.Fault
	latency, lateWrite          sched.Delay
}

func newFaults(options []Option) (faults, error) {
	var f faults
	f.refused.Name, f.dropped.Name, f.replyLost.Name = "refused", "dropped", "reply lost"
	f.latency.Name, f.lateWrite.Name, f.latency.Most, f.lateWrite.Most = "latency", "late write", time.Second, time.Second
	for _, option := range options {
		option(&f)
	}
	return f, errors.Join(f.refused.Validate(), f.dropped.Validate(), f.replyLost.Validate(), f.latency.Validate(), f.lateWrite.Validate())
}

// strikes asks for a fault, and shows the statement that it hits.
func (r *Request) strikes(f sched.Fault) bool {
	struck := r.call.Fault(f)
	if struck {
		r.call.Detail(func() string { return "at " + r.String() })
	}
	return struck
}

// delayed asks for a delay, and returns its end.
func (r *Request) delayed(d sched.Delay) (until time.Time, struck bool) {
	by := r.call.Delay(d)
	if by == 0 {
		return until, false
	}
	r.call.Detail(func() string { return "at " + r.String() })
	return time.Now().Add(by), true
}

func (r *Request) sleep(until time.Time) error { return r.wait(func() bool { return false }, until) }

// postpone hands the connection's session to a task that no crash can end, which
// runs the statement later.
func (c *conn) postpone(st Statement, until time.Time) {
	st.Args = sched.Copy(st.Args) // the caller is free to change them once it has an answer
	w, orphan := c.pool.world, *c
	c.session, c.broken = nil, true
	w.sim.Root().Job("late write", func() {
		r := &Request{Statement: st, world: w, ctx: w.root.Context()}
		r.call = w.root.Call(sched.Op{On: w.name, Name: "late write"})
		defer r.call.End()
		if r.sleep(until) == nil {
			_, _ = orphan.run(r) // nobody is listening
		}
		orphan.drop()
	})
}
