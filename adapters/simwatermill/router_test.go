package simwatermill_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/components/forwarder"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/simwatermill"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func needFullControl(t *testing.T) {
	t.Helper()
	if sched.Control() == sched.Plain {
		t.Skip("Watermill's router needs full control: run settle test")
	}
}

// shipping sends orders through Watermill's forwarder to its router.
func shipping(deduplicate bool, options ...fakequeue.Option) func(*sim.Sim) {
	return func(s *sim.Sim) {
		var placed, shipped []string
		ship := func(m *message.Message) error {
			if !deduplicate || !slices.Contains(shipped, m.UUID) {
				shipped = append(shipped, m.UUID)
			}
			return nil
		}

		broker := simwatermill.New(s, simwatermill.Config{Queue: options})
		s.Process("shipper", func(p *sim.Process) {
			router, err := message.NewRouter(message.RouterConfig{}, watermill.NopLogger{})
			require.NoError(s, err)
			router.AddConsumerHandler("ship", "orders", broker.For(p).Subscriber("shipping"), ship)
			p.Loop("router", router.Run)
		}, sim.MayCrash(), sim.MayStop())

		s.Process("forwarder", func(p *sim.Process) {
			own := broker.For(p)
			f, err := forwarder.NewForwarder(own.Subscriber(""), own.Publisher(), watermill.NopLogger{}, forwarder.Config{ForwarderTopic: "outbox"})
			require.NoError(s, err)
			p.Loop("forwarder", f.Run)
		}, sim.MayCrash(), sim.MayStop())

		publisher := forwarder.NewPublisher(broker.Publisher(), forwarder.PublisherConfig{ForwarderTopic: "outbox"})
		s.Command("order", func(*sim.Step) {
			id := strconv.Itoa(len(placed))
			placed = append(placed, id)
			for publisher.Publish("orders", message.NewMessage(id, []byte("order "+id))) != nil {
				s.Logf("trying again")
			}
		})
		s.AtRest("each order is shipped once", func() error {
			if len(shipped) != len(placed) {
				return fmt.Errorf("placed %v, shipped %v", placed, shipped)
			}
			return nil
		})
	}
}

func TestRouterAndForwarder(t *testing.T) {
	needFullControl(t)
	r := simtest.Finds(t, "invariant", shipping(false))
	require.Equal(t, []string{"order", "deliver message outbox"}, r.Failure.Steps, r.Text)
	t.Log(r.Text)

	passes := func() sim.Result {
		return simtest.Passes(t, simtest.Soak(100, 5000), shipping(true, fakequeue.AllFaults()))
	}
	first := passes()
	require.Equal(t, first.Digest, passes().Digest)
	t.Log(first.Text)
}

// A handler that fails for ever must not keep time from moving.
func TestANackLoopEndsInADeadLetter(t *testing.T) {
	needFullControl(t)
	simtest.Passes(t, 20, func(s *sim.Sim) {
		broker := simwatermill.New(s, simwatermill.Config{Queue: []fakequeue.Option{fakequeue.DeadLetterAfter(50)}})
		router, err := message.NewRouter(message.RouterConfig{}, watermill.NopLogger{})
		require.NoError(s, err)
		router.AddConsumerHandler("fail", "t", broker.Subscriber(""), func(*message.Message) error { return errors.New("no") })
		s.Loop("router", router.Run)
		require.NoError(s, broker.Publisher().Publish("t", message.NewMessage("1", nil)))
		s.Drain()
		require.Len(s, broker.Topic("t").DeadLetters(), 1)
	})
}

func TestClosingAndCrashing(t *testing.T) {
	simtest.Passes(t, 20, func(s *sim.Sim) {
		s.Advance(0)
		broker := simwatermill.New(s, simwatermill.Config{})
		var subscriber *simwatermill.Subscriber
		var messages <-chan *message.Message
		s.Process("p", func(p *sim.Process) {
			subscriber = broker.For(p).Subscriber("g")
			messages, _ = subscriber.Subscribe(context.Background(), "t")
		})
		publisher, group := broker.Publisher(), broker.Group("t", "g")
		sent := message.NewMessage("1", []byte("a"))
		require.NoError(s, publisher.Publish("t", sent))
		sent.Payload[0] = 'b'

		require.True(s, s.Deliver("t/g"))
		require.Equal(s, "a", string((<-messages).Payload))
		s.Crash("p")
		require.Equal(s, 1, group.Counts().InFlight, "a crash tells the broker nothing")
		s.Restart("p")
		s.Advance(30 * time.Second)
		require.True(s, s.Deliver("t/g"))
		held := <-messages
		require.NoError(s, subscriber.Close())
		require.Error(s, held.Context().Err())
		require.Equal(s, fakequeue.Counts{Waiting: 1, Delayed: 1}, group.Counts(), "a close nacks")

		_, err := subscriber.Subscribe(context.Background(), "t")
		require.ErrorIs(s, err, simwatermill.ErrClosed)
		require.ErrorContains(s, publisher.Publish(""), "needs a name")
		require.NoError(s, publisher.Close())
		require.ErrorIs(s, publisher.Publish("t", sent), simwatermill.ErrClosed)
	})
}

func TestANackDelayThatTheBrokerLacksIsAMisuse(t *testing.T) {
	r := simtest.Finds(t, sched.Misuse, func(s *sim.Sim) {
		broker := simwatermill.New(s, simwatermill.Config{Queue: []fakequeue.Option{fakequeue.RabbitMQQuorum()}, NackDelay: time.Second})
		messages, _ := broker.Subscriber("").Subscribe(s.Context(), "t")
		require.NoError(s, broker.Publisher().Publish("t", message.NewMessage("1", nil)))
		(<-messages).Nack()
	})
	require.Contains(t, r.Failure.Message, "a nack cannot have a delay")
}

func Example() {
	sim.Search(nil, func(s *sim.Sim) {
		broker := simwatermill.New(s, simwatermill.Config{})
		messages, _ := broker.Subscriber("mail").Subscribe(s.Context(), "orders")
		_ = broker.Publisher().Publish("orders", message.NewMessage("1", []byte("order 1")))
		(<-messages).Nack()
		again := <-messages
		fmt.Println(string(again.Payload), again.Ack())
	}, sim.Runs(1))
	// Output: order 1 true
}

// BenchmarkMessage times a message from its publish to its ack.
func BenchmarkMessage(b *testing.B) {
	b.ReportAllocs()
	r := sim.Search(nil, func(s *sim.Sim) {
		broker := simwatermill.New(s, simwatermill.Config{Queue: []fakequeue.Option{fakequeue.NoFaults()}})
		messages, _ := broker.Subscriber("").Subscribe(s.Context(), "t")
		for publisher, i := broker.Publisher(), 0; i < b.N; i++ {
			require.NoError(s, publisher.Publish("t", message.NewMessage("1", []byte("a"))))
			(<-messages).Ack()
		}
	}, sim.Runs(1))
	if r.Failure != nil {
		b.Fatal(r.Text)
	}
}
