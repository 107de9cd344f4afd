package fakequeue

import (
	"errors"

	"github.com/settlesim/settle/sched"
)

var (
	// ErrUnavailable is the error of a call that a fault struck. It does not tell
	// whether the call took effect.
	ErrUnavailable = errors.New("fakequeue: the broker is unavailable")
	// ErrLeaseLost means that the consumer no longer holds the message.
	ErrLeaseLost = errors.New("fakequeue: the lease is lost")
	// ErrRejected means that the broker does not accept the call's arguments, or
	// has no such call.
	ErrRejected = errors.New("fakequeue: rejected")
)

// failed adds to the trace an error that has no event of its own.
func failed(call sched.Call, op string, err error) error {
	call.Eventf(op + " fails:")
	call.Detail(err.Error)
	return err
}
