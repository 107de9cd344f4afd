package zoo_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func poison(s *sim.Sim, fixed bool) {
	usage := fakequeue.New[int](s, "usage")
	dead := fakequeue.New[int](s, "dead letters")
	meter := outbox.NewEffects[int](s, "meter")
	s.Process("consumer", func(p *sim.Process) {
		guard := zoo.PoisonQueue[int]{Divert: publishTo(dead.For(p)), Next: func(ctx context.Context, amount int) error {
			if amount < 0 {
				return errors.New("negative amount")
			}
			return meter.For(p).Do(ctx, "", amount)
		}}
		usage.For(p).Consume(twin(fixed, guard.Handle, guard.HandleFixed))
	}, sim.MayStop())

	s.Command("report", func(c *sim.Step) {
		require.NoError(c, usage.Publish(c.Context(), sim.Draw(c, "amount", rapid.IntRange(-3, 9))))
	})
	s.Invariant("only bad messages are dead letters", func() error {
		for _, amount := range dead.Published() {
			if amount >= 0 {
				return fmt.Errorf("the valid amount %d is a dead letter", amount)
			}
		}
		return nil
	})
}

func TestPoison(t *testing.T) {
	exhibit.Twins(t, poison, exhibit.Bug{
		Title:  "Shutdown dead-letters healthy messages",
		Kind:   sched.Invariant,
		Says:   "is a dead letter",
		Shrunk: []string{"deliver message usage, report, stop consumer; pause"},
	})
}
