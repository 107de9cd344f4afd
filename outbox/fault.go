package outbox

import (
	"errors"
	"time"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// The points. The package comment lists them for users.
const (
	opGet      = "get"
	opLock     = "lock" // Table.Lock and Tx.Lock
	opInsert   = "insert"
	opPut      = "put"
	opDelete   = "delete" // of a keyed row or an outbox row
	opScan     = "scan"
	opAppend   = "append"
	opSelect   = "select" // Select and OldestOpen
	opClaim    = "claim"
	opMarkSent = "mark sent"
	opPostpone = "postpone"
	opCommit   = "commit"
	opRollback = "rollback"
	opDo       = "do"
	opReply    = "reply" // after a commit or an effect, before its caller knows
)

// A statement that fails with any of these but ErrExists has rolled back its
// transaction. Test for them with [errors.Is].
var (
	ErrUnavailable = errors.New("outbox: unavailable; nothing was done")
	ErrUnknown     = errors.New("outbox: the connection was lost; the outcome is unknown")
	ErrDeadlock    = errors.New("outbox: deadlock")
	ErrExists      = errors.New("outbox: the row already exists")
	ErrTxDone      = errors.New("outbox: the transaction has already been committed or rolled back")
	ErrKeyReused   = errors.New("outbox: the idempotency key was first used for a different effect")
)

// An Option adjusts a [Store] or [Effects]. A fault's odds are how likely it is at
// each chance, from 0 to 1.
type Option func(*config)

type config struct {
	refused, requestLost, replyLost sched.Fault
	keyLifetime                     time.Duration
}

// Refused fails statements and effects with [ErrUnavailable], to no effect.
func Refused(odds float64) Option { return func(c *config) { c.refused.Odds = odds } }

// RequestLost drops an effect, or a commit that writes, and returns [ErrUnknown].
func RequestLost(odds float64) Option { return func(c *config) { c.requestLost.Odds = odds } }

// ReplyLost applies an effect, or a commit that writes, and returns [ErrUnknown].
// Use it with [RequestLost], or that error always means that all went well.
func ReplyLost(odds float64) Option { return func(c *config) { c.replyLost.Odds = odds } }

// KeyLifetime makes [Effects] forget an idempotency key that long after its first
// use, as providers do. Zero, the default, means never.
func KeyLifetime(d time.Duration) Option { return func(c *config) { c.keyLifetime = d } }

func (c *config) set(s *sim.Sim, name string, options []Option) {
	c.refused.Name, c.requestLost.Name, c.replyLost.Name = "refused", "request lost", "reply lost"
	for _, option := range options {
		option(c)
	}
	switch err := errors.Join(c.refused.Validate(), c.requestLost.Validate(), c.replyLost.Validate()); {
	case name == "":
		s.Misusef("outbox: a fake needs a name, for reports and histories")
	case err != nil:
		s.Misusef("outbox %s: %v", name, err)
	case c.keyLifetime < 0:
		s.Misusef("outbox: %q has the negative KeyLifetime %v", name, c.keyLifetime)
	}
}

func (c *config) refuses(call sched.Call) bool { return call.Fault(c.refused) }

func (c *config) losesRequest(call sched.Call) bool { return call.Fault(c.requestLost) }

// reply follows a durable change. Its point lets a crash come between the change
// and the caller's learning of it.
func (c *config) reply(call sched.Call) error {
	if call.Fault(c.replyLost) {
		return ErrUnknown
	}
	call.Point(opReply)
	return nil
}

// failed records an error that no fault explains, and returns it.
func failed(call sched.Call, op string, err error) error {
	call.Eventf(op)
	call.Detail(func() string { return "fails: " + err.Error() })
	return err
}
