package booking

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// Hold is how long a pending booking is safe from expiry.
const Hold = 2 * time.Minute

// A Status is a stage in the life of a booking.
type Status string

// The stages.
const (
	Missing   Status = ""
	Pending   Status = "pending"
	Confirmed Status = "confirmed"
	Cancelled Status = "cancelled"
)

// A Booking is one row of the bookings table.
type Booking struct {
	ID         string
	Status     Status
	Version    int64     // counts its changes, from 1
	HeldUntil  time.Time // matters only while it is pending
	ConfirmKey string    // the idempotency key of its confirmation, if it had one
}

// Lapsed reports whether the booking may be expired.
func (b Booking) Lapsed(now time.Time) bool { return b.Status == Pending && !now.Before(b.HeldUntil) }

func (b Booking) String() string { return fmt.Sprintf("%s v%d", b.Status, b.Version) }

// ErrRejected is wrapped by each error that refuses a request: nothing has
// changed. After any other error the request may or may not have taken effect.
var ErrRejected = errors.New("rejected")

// The reasons for a rejection.
var (
	ErrMalformed  = fmt.Errorf("%w: an id or a key must be 1 to %d bytes of text", ErrRejected, maxName)
	ErrNotFound   = fmt.Errorf("%w: no such booking", ErrRejected)
	ErrExists     = fmt.Errorf("%w: the booking exists", ErrRejected)
	ErrNotPending = fmt.Errorf("%w: the booking is not pending", ErrRejected)
	ErrCancelled  = fmt.Errorf("%w: the booking is already cancelled", ErrRejected)
)

const maxName = 128

// wellFormed reports whether an id or a key survives JSON and a SQL text column.
func wellFormed(name string) bool {
	return name != "" && len(name) <= maxName && utf8.ValidString(name) && !strings.Contains(name, "\x00")
}
