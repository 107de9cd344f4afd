package booking_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/examples/booking"
	"github.com/settlesim/settle/examples/booking/bookingtest"
	"github.com/settlesim/settle/fakeclock"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sim"
)

// A scenario written by hand takes the same steps that a search generates.
func TestRelayCrashMailsOnce(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) {
		db := bookingtest.Memory(s)
		events := fakequeue.New[booking.Event](s, "events")
		mail := outbox.NewEffects[booking.Mail](s, "mail")
		api := booking.NewService(db(s.Root()), fakeclock.New(s))
		events.Consume(booking.NewMailer(mail.Do).Handle)
		s.Process("relay", func(p *sim.Process) {
			publish := func(ctx context.Context, e booking.Event) error { return events.For(p).Publish(ctx, e) }
			p.Worker("relay", booking.NewRelay(db(p), publish).RunOnce)
		})

		require.NoError(s, api.Create(s.Context(), "b1"))
		s.RunWorker("relay")
		require.NoError(s, api.Confirm(s.Context(), "b1", "k1"))

		// The relay publishes the confirmation, and dies before it can mark the row.
		s.PauseAt("db", "mark sent")
		s.RunWorker("relay")
		s.Crash("relay")
		s.Restart("relay")
		s.Drain()

		require.Len(s, events.Published(), 3)
		require.Equal(s, 2, mail.Requests())
		require.Equal(s, []booking.Mail{{BookingID: "b1"}}, mail.Done())
	}, sim.Runs(20))
}

func TestHoldExpires(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) {
		ctx, store, clock := s.Context(), bookingtest.Memory(s)(s.Root()), fakeclock.New(s)
		api := booking.NewService(store, clock)
		s.Loop("expirer", booking.NewExpirer(store, clock, api.Expire, func(err error) { s.Errorf("%v", err) }).Run)
		status := func(id string) booking.Status {
			b, err := api.Get(ctx, id)
			require.NoError(s, err)
			return b.Status
		}

		require.NoError(s, api.Create(ctx, "slow"))
		require.NoError(s, api.Create(ctx, "just in time"))
		s.Advance(booking.Hold - time.Second)
		require.Equal(s, booking.Pending, status("slow"))

		// The expirer sees two lapsed holds, and one is confirmed before it acts.
		s.PauseAt("db", "lock")
		s.Advance(time.Second)
		require.NoError(s, api.Confirm(ctx, "just in time", "k1"))
		s.Resume()

		require.Equal(s, booking.Cancelled, status("slow"))
		require.Equal(s, booking.Confirmed, status("just in time"))
	}, sim.Runs(20))
}

func TestRejectionsChangeNothing(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) {
		ctx, store := s.Context(), bookingtest.Memory(s)(s.Root())
		api := booking.NewService(store, fakeclock.New(s))
		for _, id := range []string{"pending", "confirmed", "cancelled"} {
			require.NoError(s, api.Create(ctx, id))
		}
		require.NoError(s, api.Confirm(ctx, "confirmed", "k1"))
		require.NoError(s, api.Cancel(ctx, "cancelled"))

		rejects := func(name, id string, want error, call func(ctx context.Context, id string) error) {
			state := func() []any {
				b, _ := store.Booking(ctx, id)
				rows, _ := store.After(ctx, 0)
				return []any{b, rows}
			}
			s.Command(name, func(c *sim.Step) { sim.Rejected(c, want, state, func() error { return call(ctx, id) }) })
		}
		confirm := func(ctx context.Context, id string) error { return api.Confirm(ctx, id, "k2") }
		rejects("create twice", "pending", booking.ErrExists, api.Create)
		rejects("create with no id", "", booking.ErrMalformed, api.Create)
		rejects("create with a long id", strings.Repeat("x", 129), booking.ErrMalformed, api.Create)
		rejects("cancel with a binary id", "\xff", booking.ErrMalformed, api.Cancel)
		rejects("confirm what is missing", "missing", booking.ErrNotFound, confirm)
		rejects("confirm with another key", "confirmed", booking.ErrNotPending, confirm)
		rejects("confirm what is cancelled", "cancelled", booking.ErrNotPending, confirm)
		rejects("cancel what is missing", "missing", booking.ErrNotFound, api.Cancel)
		rejects("cancel twice", "cancelled", booking.ErrCancelled, api.Cancel)
	}, sim.Runs(100))
}
