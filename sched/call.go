package sched

import (
	"context"
	"time"

	"github.com/settlesim/settle/internal/engine"
)

// A Call is one operation on a fake. From its start to [Call.End], except while it waits,
// no other goroutine is in a call on any fake of the run.
type Call engine.Call

// End ends the call. It is safe to defer.
func (c Call) End() { engine.Call(c).End() }

// Task returns the task that makes the call. In a Peek it may be nil.
func (c Call) Task() *Task { return (*Task)(engine.Call(c).Task()) }

// Point offers another scheduling point in the middle of a call. Other tasks may use the fake meanwhile.
func (c Call) Point(name string) { engine.Call(c).OfferPoint(name) }

// Changed records a durable write that may give some task work, such as a commit, a
// publish or an ack. A drain continues until the writes stop. A poll that finds nothing is no write.
func (c Call) Changed() { engine.Call(c).RecordWrite() }

// Wait lets other tasks run until s is woken, the deadline passes or ctx ends, and returns
// the error of ctx, if any. The signal may be nil and the deadline zero. Call it in a loop
// that tests the condition again. It needs a call that [Process.Call] began.
func (c Call) Wait(ctx context.Context, s *Signal, deadline time.Time) error {
	return engine.Call(c).Wait(ctx, (*engine.Signal)(s), deadline)
}

// A Signal wakes the calls that wait on it. The zero value is ready to use.
//
// Its field ForWork says that to wait on it is to wait for input, as a receive from an
// empty queue does. A worker that waits so does not keep a drain from ending.
type Signal engine.Signal

// Waiters returns the number of calls that wait on s. Use it inside a call.
func (s *Signal) Waiters() int { return (*engine.Signal)(s).WaiterCount() }

// Wake ends the wait of every call that waits on s. Use it inside a call, or in a function
// given to [Process.OnCrash].
func (s *Signal) Wake() { (*engine.Signal)(s).Wake() }

// Eventf records what the call did, as in Eventf("ack message %d", id). The format must be
// a constant, with at most three numbers, and both go into the digest. It is cheap, since
// nothing is formatted unless the event is shown. See [Call.Detail] for text.
func (c Call) Eventf(format string, numbers ...int) { engine.Call(c).Eventf(format, numbers...) }

// Detail adds text to the event that the call has just recorded. It calls text only in the
// run that is made for a report. The text is not in the digest.
func (c Call) Detail(text func() string) { engine.Call(c).AddDetail(text) }

// AddToDigest adds a result that no event shows to the digest of the run.
func (c Call) AddToDigest(value uint64) { engine.Call(c).Run().AddToDigest(value) }

// A Link is the number of an event, from 1. The zero value refers to no event.
type Link int32

// Sends returns a link to the event that the call has just recorded. Keep it with the
// message, row or request, for [Call.Receives]. It is zero unless the run is made for a report.
func (c Call) Sends() Link { return Link(engine.Call(c).GetEventNumber()) }

// Receives notes that the event which the call has just recorded receives what an earlier
// event sent. A timeline draws an arrow between the two. An event may receive many links,
// and a link may be received many times.
func (c Call) Receives(from Link) { engine.Call(c).AddCause(int(from)) }
