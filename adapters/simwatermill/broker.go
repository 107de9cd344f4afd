package simwatermill

import (
	"errors"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// ErrClosed is the error of a call on a publisher or a subscriber that is closed.
var ErrClosed = errors.New("simwatermill: closed")

// A Message is what a queue stores of a Watermill message.
type Message struct {
	UUID     string
	Metadata message.Metadata
	Payload  message.Payload
}

// String returns the payload.
func (m Message) String() string { return string(m.Payload) }

// Config adjusts a broker. The zero value is an at-least-once broker with no order.
type Config struct {
	// Queue holds the options of every topic, such as a profile or faults.
	Queue []fakequeue.Option
	// Publish, if set, gives a message its key, delay or dedup id.
	Publish func(topic string, m *message.Message) []fakequeue.PublishOption
	// NackDelay is how long a nacked message waits. Zero means the queue's least.
	NackDelay time.Duration
	// GroupsSkipOld keeps from a consumer group the messages that were published
	// before its first Subscribe. The RabbitMQ profile needs it, and the JetStream
	// profile ignores it.
	GroupsSkipOld bool
}

// A Broker is one process's handle on a set of topics.
type Broker struct {
	*topics
	process *sim.Process
}

// topics is what all the handles share.
type topics struct {
	config Config
	queues map[string]*fakequeue.Queue[Message]
}

// New returns a broker with no topics, bound to the root process. It survives
// crashes.
func New(s *sim.Sim, config Config) *Broker {
	s.UseTime()
	return &Broker{topics: &topics{config: config, queues: map[string]*fakequeue.Queue[Message]{}}, process: s.Root()}
}

// For returns a handle bound to a process, so that a crash cuts off its publishers
// and subscribers.
func (b *Broker) For(p *sim.Process) *Broker { return &Broker{topics: b.topics, process: p} }

// Topic returns the queue of a topic, for inspection and for steps by hand.
func (b *Broker) Topic(name string) *fakequeue.Queue[Message] {
	defer b.lock().End()
	q := b.queues[name]
	if q == nil {
		q = fakequeue.New[Message](b.process.Sim(), name, b.config.Queue...)
		b.queues[name] = q
	}
	return q.For(b.process)
}

// Group returns the subscription of a consumer group, likewise.
func (b *Broker) Group(topic, group string) *fakequeue.Subscription[Message] {
	q := b.Topic(topic)
	switch name := topic + "/" + group; {
	case group == "":
		return &q.Subscription
	case b.config.GroupsSkipOld:
		return q.Subscribe(name)
	default:
		return q.Subscribe(name, fakequeue.FromStart())
	}
}

// lock guards the topics, and the state of publishers and subscribers.
func (b *Broker) lock() sched.Call { return b.process.Sched().Peek("") }

// usable returns why a call on a topic cannot be made, if there is a reason.
func (b *Broker) usable(topic string, closed *bool) error {
	defer b.lock().End()
	if *closed {
		return ErrClosed
	}
	if topic == "" {
		return errors.New("simwatermill: a topic needs a name")
	}
	return nil
}
