package booking

import "context"

// A Mail tells a guest that a booking is confirmed.
type Mail struct{ BookingID string }

// A SendFunc hands a mail to the provider, which sends at most one for each key.
type SendFunc func(ctx context.Context, idempotencyKey string, m Mail) error

// A Mailer sends one mail for each confirmation.
type Mailer struct{ send SendFunc }

// NewMailer returns a mailer that sends through send.
func NewMailer(send SendFunc) *Mailer { return &Mailer{send} }

// Handle handles one delivery. An event may come any number of times, so its id
// is the provider's idempotency key. An error asks for another delivery.
func (m *Mailer) Handle(ctx context.Context, e Event) error {
	if e.Status != Confirmed {
		return nil
	}
	return m.send(ctx, e.ID.String(), Mail{BookingID: e.BookingID})
}
