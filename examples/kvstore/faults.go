package kvstore

import (
	"errors"
	"time"

	"github.com/settlesim/settle/sched"
)

// The errors that faults cause.
var (
	// ErrRefused means that the operation did not happen.
	ErrRefused = errors.New("kvstore: connection refused")
	// ErrTimeout means that the operation has happened, or still will.
	ErrTimeout = errors.New("kvstore: timed out waiting for the reply")
)

// An Option turns on a fault. Odds are how likely it is at each chance, from 0 to 1.
type Option func(*faults)

// Refused makes operations fail with [ErrRefused], to no effect.
func Refused(odds float64) Option { return func(f *faults) { f.refused.Odds = odds } }

// ReplyLost makes operations take effect and then fail with [ErrTimeout].
func ReplyLost(odds float64) Option { return func(f *faults) { f.replyLost.Odds = odds } }

// Latency holds up requests and replies, each by at most the given time.
func Latency(odds float64, most time.Duration) Option {
	return func(f *faults) { f.latency.Odds, f.latency.Most = odds, most }
}

// LateWrite makes writes fail with [ErrTimeout], and take effect at most the given
// time later, even if the writer has crashed by then.
func LateWrite(odds float64, most time.Duration) Option {
	return func(f *faults) { f.lateWrite.Odds, f.lateWrite.Most = odds, most }
}

type faults struct {
	refused, replyLost sched.Fault
	latency, lateWrite sched.Delay
}

func newFaults(options []Option) (faults, error) {
	f := faults{
		refused:   sched.Fault{Name: "refused"},
		replyLost: sched.Fault{Name: "reply lost"},
		latency:   sched.Delay{Fault: sched.Fault{Name: "latency"}, Most: time.Second},
		lateWrite: sched.Delay{Fault: sched.Fault{Name: "late write"}, Most: time.Second},
	}
	for _, option := range options {
		option(&f)
	}
	return f, errors.Join(f.refused.Validate(), f.replyLost.Validate(), f.latency.Validate(), f.lateWrite.Validate())
}
