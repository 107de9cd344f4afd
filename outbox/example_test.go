package outbox_test

import (
	"context"
	"fmt"

	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sim"
)

type Order struct{ Item string }

type Placed struct{ Order string }

func Example() {
	result := sim.Search(nil, func(s *sim.Sim) {
		db := outbox.New[Placed](s, "db", outbox.RequestLost(0.05), outbox.ReplyLost(0.05))
		orders := outbox.NewTable[string, Order](db, "orders")
		parcels := outbox.NewEffects[Placed](s, "parcels", outbox.RequestLost(0.05), outbox.ReplyLost(0.05))

		place := func(ctx context.Context, id string) error {
			return db.InTx(ctx, func(tx *outbox.Tx[Placed]) error {
				if err := orders.Insert(ctx, tx, id, Order{Item: "tea"}); err != nil {
					return err
				}
				_, err := tx.Append(ctx, id, Placed{Order: id})
				return err
			})
		}
		s.Command("place", func(c *sim.Step) {
			_ = place(c.Context(), fmt.Sprint("o", len(orders.All())))
		})

		s.Process("relay", func(p *sim.Process) {
			relay := outbox.NewRelay(db.For(p), func(ctx context.Context, row outbox.Row[Placed]) error {
				key := outbox.EventID(row.Key, "placed", 1).String()
				return parcels.For(p).Do(ctx, key, row.Payload)
			})
			p.Worker("relay", relay.RunOnce)
		}, sim.MayCrash())

		s.AtRest("one parcel an order", func() error { return outbox.Once(db.Committed(), parcels.Done()) })
	}, sim.Seed(1), sim.Runs(300))
	fmt.Println("failed:", result.Failure != nil)
	// Output: failed: false
}

// A lower id can appear after a higher one.
func ExampleStore_Begin() {
	sim.Search(nil, func(s *sim.Sim) {
		ctx, db := s.Context(), outbox.New[string](s, "db")
		slow, _ := db.Begin(ctx)
		_, _ = slow.Append(ctx, "a", "first")
		_, _ = db.Append(ctx, "b", "second")
		fmt.Println(db.Rows()[0].ID)
		_ = slow.Commit()
		fmt.Println(db.Rows()[0].ID)
	}, sim.Runs(1))
	// Output:
	// 2
	// 1
}

func ExampleEventID() {
	fmt.Println(outbox.EventID("b1", "confirmed", 2))
	// Output: 09a8b023-4905-5b1d-9da1-1509ea44c8ee
}
