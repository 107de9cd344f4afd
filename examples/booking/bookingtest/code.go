package bookingtest

import (
	"context"

	"github.com/benbjohnson/clock"

	"github.com/settlesim/settle/examples/booking"
)

// Code makes the parts under test. A test of your own would call its constructors
// directly; this one also has to run with each of seven bugs planted.
type Code struct {
	NewService func(Store, clock.Clock) Service
	NewRelay   func(Store, booking.PublishFunc) Relay
	NewMailer  func(booking.SendFunc) *booking.Mailer
}

// A Service is a [booking.Service], or a faulty one.
type Service interface {
	Get(ctx context.Context, id string) (booking.Booking, error)
	Create(ctx context.Context, id string) error
	Confirm(ctx context.Context, id, key string) error
	Cancel(ctx context.Context, id string) error
	Expire(ctx context.Context, id string) error
}

// A Relay is a [booking.Relay], or a faulty one.
type Relay interface {
	RunOnce(context.Context) error
}

// Correct returns the production code.
func Correct() Code {
	return Code{
		NewService: func(store Store, clock clock.Clock) Service { return booking.NewService(store, clock) },
		NewRelay:   func(store Store, publish booking.PublishFunc) Relay { return booking.NewRelay(store, publish) },
		NewMailer:  booking.NewMailer,
	}
}
