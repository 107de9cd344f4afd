package fakequeue_test

import (
	"context"
	"fmt"
	"time"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/sim"
)

// A consumer that does not deduplicate is found out with no option set.
func Example() {
	r := sim.Search(nil, func(s *sim.Sim) {
		q := fakequeue.New[int](s, "deposits")
		sent, balance := 0, 0
		s.Process("ledger", func(p *sim.Process) {
			q.For(p).Consume(func(_ context.Context, amount int) error {
				balance += amount
				return nil
			})
		})
		s.Command("deposit", func(c *sim.Step) {
			if q.Publish(c.Context(), 10, fakequeue.Key("alice")) == nil {
				sent += 10
			}
		})
		s.AtRest("the balance is right", func() error { return sim.Diff(sent, balance) })
	}, sim.Seed(1))
	fmt.Printf("%q, %d fault\n", r.Failure.Steps, r.Failure.Faults)
	// Output: ["deposit" "deliver message deposits"], 1 fault
}

// byHand runs a scenario that takes its own steps, once.
func byHand(scenario func(*sim.Sim)) {
	r := sim.Search(nil, func(s *sim.Sim) {
		s.Advance(0)
		scenario(s)
	}, sim.Runs(1))
	if r.Failure != nil {
		fmt.Println(r.Text)
	}
}

func ExampleSubscription_Poll() {
	byHand(func(s *sim.Sim) {
		q := fakequeue.New[string](s, "jobs", fakequeue.Lease(time.Minute))
		_ = q.Publish(ctx, "resize")
		slow, _ := q.Poll(ctx)
		s.Advance(time.Minute)
		again, _ := q.Poll(ctx)
		fmt.Println(again.Payload, again.Attempt)
		fmt.Println(slow.Ack(ctx))
	})
	// Output:
	// resize 2
	// fakequeue: the lease is lost: message 1 of jobs
}

func ExampleQueue_Subscribe() {
	byHand(func(s *sim.Sim) {
		q := fakequeue.New[string](s, "events")
		q.Subscribe("audit").Consume(func(_ context.Context, event string) error {
			fmt.Println("audit:", event)
			return nil
		})
		mail := q.Subscribe("mail", fakequeue.DeadLetterAfter(3))
		mail.Consume(func(context.Context, string) error { return errBusy })
		_ = q.Publish(ctx, "booked")
		q.Drain()
		fmt.Println("dead:", mail.DeadLetters()[0].Payload)
	})
	// Output:
	// audit: booked
	// dead: booked
}

func ExampleJetStream() {
	byHand(func(s *sim.Sim) {
		q := fakequeue.New[string](s, "orders", fakequeue.JetStream(), fakequeue.MaxAckPending(1))
		_ = q.Publish(ctx, "first")
		_ = q.Publish(ctx, "second")
		batch, _ := q.Fetch(ctx, fakequeue.Batch{Max: 10})
		fmt.Println(len(batch), batch[0].Payload)
	})
	// Output: 1 first
}

func ExampleNewKafka() {
	byHand(func(s *sim.Sim) {
		topic := fakequeue.NewKafka[string](s, "orders", 3)
		_ = topic.Publish(ctx, "placed", fakequeue.Key("order 1"))
		_ = topic.Publish(ctx, "paid", fakequeue.Key("order 1"))

		member := topic.Group("billing").Join()
		records, _ := member.Poll(ctx)
		_ = member.Commit(ctx, records[0].Done())
		_ = member.Close()

		records, _ = topic.Group("billing").Join().Poll(ctx)
		fmt.Println(records[0].Payload) // what was polled and not committed comes again
	})
	// Output: paid
}
