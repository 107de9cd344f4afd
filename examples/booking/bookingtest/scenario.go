package bookingtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/settlesim/settle/examples/booking"
	"github.com/settlesim/settle/fakeclock"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sim"
)

// Scenario runs the code on the database, with the faults of the broker and of
// the mail provider on, and with every process liable to crash.
func Scenario(s *sim.Sim, db Database, code Code) {
	// The world: all that survives a crash.
	clock := fakeclock.New(s)
	events := fakequeue.New[booking.Event](s, "events", fakequeue.AllFaults())
	mail := outbox.NewEffects[booking.Mail](s, "mail", outbox.Refused(0.05), outbox.RequestLost(0.05), outbox.ReplyLost(0.05))

	// The processes: production code, built again at each restart.
	var api Service
	s.Process("api", func(p *sim.Process) {
		api = code.NewService(db(p), clock.For(p))
	}, sim.MayCrash())
	s.Process("expirer", func(p *sim.Process) {
		store, clock := db(p), clock.For(p)
		report := func(err error) { s.Logf("%v", err) }
		p.Loop("expirer", booking.NewExpirer(store, clock, code.NewService(store, clock).Expire, report).Run)
	}, sim.MayCrash(), sim.MayStop())
	s.Process("relay", func(p *sim.Process) {
		events := events.For(p)
		publish := func(ctx context.Context, e booking.Event) error {
			return events.Publish(ctx, e, fakequeue.Key(e.BookingID))
		}
		p.Worker("relay", code.NewRelay(db(p), publish).RunOnce)
	}, sim.MayCrash())
	s.Process("mailer", func(p *sim.Process) {
		events.For(p).Consume(code.NewMailer(mail.For(p).Do).Handle)
	}, sim.MayCrash())

	// The commands. Few ids and keys make them collide.
	model, ids := NewModel(), []string{"b1", "b2", "b3"}
	anyID, anyKey := rapid.SampledFrom(ids), rapid.SampledFrom([]string{"k1", "k2"})
	s.Command("create", func(c *sim.Step) {
		id := sim.Draw(c, "id", anyID)
		s.Deadline(clock.Now().Add(booking.Hold))
		request(c, model, id, Create(), func() error { return api.Create(c.Context(), id) })
	}, sim.In("api"), sim.Key("id"), sim.Weight(3))
	s.Command("confirm", func(c *sim.Step) {
		which := anyID
		if late := slices.IndexFunc(ids, model.Lapsed); late >= 0 {
			which = rapid.Just(ids[late]) // a rare moment, so make the most of it
		}
		id, key := sim.Draw(c, "id", which), sim.Draw(c, "key", anyKey)
		request(c, model, id, Confirm(key), func() error { return api.Confirm(c.Context(), id, key) })
	}, sim.In("api"), sim.Key("id"), sim.Weight(3))
	s.Command("cancel", func(c *sim.Step) {
		id := sim.Draw(c, "id", anyID)
		request(c, model, id, Cancel, func() error { return api.Cancel(c.Context(), id) })
	}, sim.In("api"), sim.Key("id"))

	// The checks.
	see := observer{s, db(s.Root())}
	s.Compare("replies and bookings match the model", func() error {
		for _, id := range ids {
			b := see.booking(id)
			model.Observe(id, string(b.Status), b.ConfirmKey, b.HeldUntil)
		}
		return model.Err()
	})
	outbox.Verify(s, outbox.Flow[booking.Event, booking.Event]{
		Committed: see.events,
		Published: events.Published,
		ID:        func(e booking.Event) booking.Event { return e },
		Key:       func(e booking.Event) string { return e.BookingID },
	})
	s.AtRest("one mail for each confirmation", func() error {
		var want []booking.Mail
		for _, id := range ids {
			if model.WasConfirmed(id) {
				want = append(want, booking.Mail{BookingID: id})
			}
		}
		return outbox.Once(want, mail.Done())
	})
	s.Eventually("lapsed holds are cancelled", time.Minute, func() error {
		for _, id := range ids {
			if model.Lapsed(id) && see.booking(id).Status == booking.Pending {
				return fmt.Errorf("%s is still pending", id)
			}
		}
		return nil
	})
	s.Sometimes("the provider is asked twice for one mail", func() bool { return mail.Requests() > len(mail.Done()) })
}

// request makes one call on the service, and tells the model what came of it.
func request(c *sim.Step, model *Model, id string, rule Rule, call func() error) {
	c.OnCrash(func() { model.Unknown(id, rule) })
	if err := call(); err == nil || errors.Is(err, booking.ErrRejected) {
		model.Replied(id, rule, err)
	} else {
		model.Unknown(id, rule)
	}
}

// An observer reads the database for checks, which meet no faults.
type observer struct {
	s     *sim.Sim
	store Store
}

func (o observer) booking(id string) booking.Booking {
	b, err := o.store.Booking(o.s.Context(), id)
	if err != nil && !errors.Is(err, booking.ErrNotFound) {
		o.s.Fatalf("read booking %s: %v", id, err)
	}
	return b
}

func (o observer) events() []booking.Event {
	rows, err := o.store.After(o.s.Context(), 0)
	if err != nil {
		o.s.Fatalf("read the outbox: %v", err)
	}
	events := make([]booking.Event, len(rows))
	for i, row := range rows {
		events[i] = row.Event
	}
	return events
}
