package simhttp

import (
	"errors"
	"time"

	"github.com/settlesim/settle/sched"
)

// An Option turns on a fault. Its probability, from 0 to 1, applies to each request.
type Option func(*faults)

// Refused makes requests fail with [syscall.ECONNREFUSED], unhandled.
func Refused(probability float64) Option { return func(f *faults) { f.refused.Odds = probability } }

// Hung makes requests vanish: the client waits until its context ends. One that
// has no timeout is reported as a deadlock.
func Hung(probability float64) Option { return func(f *faults) { f.hung.Odds = probability } }

// ReplyLost makes requests fail with [syscall.ECONNRESET] after they were handled.
func ReplyLost(probability float64) Option { return func(f *faults) { f.replyLost.Odds = probability } }

// Duplicate has requests handled twice, as behind a proxy that retries. The two
// may overlap, and the client gets the reply to the first.
func Duplicate(probability float64) Option { return func(f *faults) { f.duplicate.Odds = probability } }

// Slow delays requests and replies, each by at most maxDelay. A slow
// request is handled even if its client has given up by then. When the fault is
// injected it takes all of maxDelay, which without Slow is a minute.
func Slow(probability float64, maxDelay time.Duration) Option {
	return func(f *faults) {
		f.slowRequest.Odds, f.slowRequest.Most = probability, maxDelay
		f.slowReply.Odds, f.slowReply.Most = probability, maxDelay
	}
}

// MayPartition adds the steps "partition" and "heal"; see [Server.Partition].
func MayPartition() Option { return func(f *faults) { f.mayPartition = true } }

type faults struct {
	refused, hung, duplicate, replyLost sched.Fault
	slowRequest, slowReply              sched.Delay
	mayPartition                        bool
}

func newFaults(options []Option) (faults, error) {
	var f faults
	f.refused.Name, f.hung.Name, f.duplicate.Name = "refused", "hung", "duplicate"
	f.slowRequest.Name, f.slowReply.Name, f.replyLost.Name = "slow request", "slow reply", "reply lost"
	f.slowRequest.Most, f.slowReply.Most = time.Minute, time.Minute
	for _, option := range options {
		option(&f)
	}
	return f, errors.Join(f.refused.Validate(), f.hung.Validate(), f.duplicate.Validate(), f.replyLost.Validate(), f.slowRequest.Validate())
}

// drawArrival returns the time at which something that is sent now arrives, given the fault slow.
func (s *service) drawArrival(call sched.Call, slow sched.Delay) time.Time {
	delay := call.Delay(slow)
	arrival := time.Now().Add(delay)
	if delay > 0 {
		s.sim.Deadline(arrival)
	}
	return arrival
}
