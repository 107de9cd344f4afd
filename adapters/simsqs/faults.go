package simsqs

import (
	"errors"

	"github.com/settlesim/settle/sched"
)

// An Option turns on a fault of a request, which the client's own retries then
// meet. Odds are how likely it is for each request, from 0 to 1. The faults of a
// queue are options of [Service.NewQueue].
type Option func(*faults)

// Refused makes requests fail with [syscall.ECONNREFUSED], to no effect.
func Refused(odds float64) Option { return func(f *faults) { f.refused.Odds = odds } }

// Throttled answers requests with RequestThrottled, to no effect.
func Throttled(odds float64) Option { return func(f *faults) { f.throttled.Odds = odds } }

// ReplyLost makes requests take effect, and then fail with [syscall.ECONNRESET].
func ReplyLost(odds float64) Option { return func(f *faults) { f.replyLost.Odds = odds } }

type faults struct{ refused, throttled, replyLost sched.Fault }

func newFaults(options []Option) (faults, error) {
	var f faults
	f.refused.Name, f.throttled.Name, f.replyLost.Name = "refused", "throttled", "reply lost"
	for _, option := range options {
		option(&f)
	}
	return f, errors.Join(f.refused.Validate(), f.throttled.Validate(), f.replyLost.Validate())
}

// request offers the point before a request, and returns which fault strikes it.
func (s *Service) request() (refused, throttled bool) {
	call := s.process.Sched().Call(sched.Op{On: s.name, Name: "request"})
	defer call.End()
	refused = call.Fault(s.faults.refused)
	return refused, !refused && call.Fault(s.faults.throttled)
}

func (s *Service) replyLost(err error) bool {
	call := s.lock()
	defer call.End()
	if err != nil {
		call.Eventf("the request fails")
		call.Detail(func() string { return "(" + err.Error() + ")" })
		return false
	}
	return call.Fault(s.faults.replyLost)
}
