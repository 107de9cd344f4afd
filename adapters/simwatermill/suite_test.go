package simwatermill_test

import (
	"io"
	"log"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/tests"

	"github.com/settlesim/settle/adapters/simwatermill"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard) // Watermill's suite logs each batch
	sim.Main(m)
}

// Watermill's own suite, one test to a search, since its runner starts parallel
// subtests and a bubble cannot. Two of its tests do not apply: TestReconnect
// restarts a server, and TestNewSubscriberReceivesOldMessages wants acked messages
// to be delivered again.
func TestWatermillsSuite(t *testing.T) {
	type test = func(*testing.T, tests.TestContext, tests.PubSubConstructor)
	oneKey := func(string, *message.Message) []fakequeue.PublishOption {
		return []fakequeue.PublishOption{fakequeue.Key("all")}
	}
	for _, c := range []struct {
		name    string
		run     test
		ordered bool
	}{
		{"PublishSubscribe", tests.TestPublishSubscribe, false},
		{"ConcurrentSubscribe", tests.TestConcurrentSubscribe, false},
		{"ConcurrentSubscribeMultipleTopics", tests.TestConcurrentSubscribeMultipleTopics, false},
		{"ResendOnError", tests.TestResendOnError, false},
		{"NoAck", tests.TestNoAck, true},
		{"ContinueAfterSubscribeClose", tests.TestContinueAfterSubscribeClose, false},
		{"ConcurrentClose", tests.TestConcurrentClose, false},
		{"ContinueAfterErrors", tests.TestContinueAfterErrors, false},
		{"PublishSubscribeInOrder", tests.TestPublishSubscribeInOrder, true},
		{"PublisherClose", tests.TestPublisherClose, false},
		{"Topic", tests.TestTopic, false},
		{"MessageCtx", tests.TestMessageCtx, false},
		{"SubscribeCtx", tests.TestSubscribeCtx, false},
		{"ConsumerGroups", nil, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The suite gives up after 15 seconds, and a delay can be a minute.
			config := simwatermill.Config{Queue: []fakequeue.Option{fakequeue.Delay(0)}}
			if c.ordered {
				config.Publish = oneKey
			}
			if c.name == "ConcurrentSubscribe" || c.name == "PublishSubscribeInOrder" {
				// The suite merges subscribers there with goroutines that leak if a
				// duplicate comes after the last message.
				config.Queue = append(config.Queue, fakequeue.Duplicate(0))
			}
			context := tests.TestContext{TestID: "1", Features: tests.Features{
				ConsumerGroups: true, Persistent: true, GuaranteedOrder: c.ordered, ForceShort: simtest.Soak(1, 0) == 1,
			}}
			simtest.Passes(t, 5, func(s *sim.Sim) {
				broker := simwatermill.New(s, config)
				inGroup := func(_ *testing.T, group string) (message.Publisher, message.Subscriber) {
					subscriber := broker.Subscriber(group)
					s.Cleanup(func() { _ = subscriber.Close() })
					return broker.Publisher(), subscriber
				}
				if c.run == nil {
					tests.TestConsumerGroups(t, context, inGroup)
				} else {
					c.run(t, context, func(t *testing.T) (message.Publisher, message.Subscriber) { return inGroup(t, "") })
				}
			}, sim.Stall(0))
		})
	}
}
