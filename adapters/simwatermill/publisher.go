package simwatermill

import (
	"fmt"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/settlesim/settle/fakequeue"
)

// A Publisher is a [message.Publisher].
type Publisher struct {
	broker *Broker
	closed bool
}

var _ message.Publisher = (*Publisher)(nil)

// Publisher returns a new publisher of the handle's process.
func (b *Broker) Publisher() *Publisher { return &Publisher{broker: b} }

// Publish stores the messages one by one, and stops at the first that fails.
func (p *Publisher) Publish(topic string, messages ...*message.Message) error {
	b := p.broker
	if err := b.usable(topic, &p.closed); err != nil {
		return err
	}
	q := b.Topic(topic)
	for _, m := range messages {
		var options []fakequeue.PublishOption
		if b.config.Publish != nil {
			options = b.config.Publish(topic, m)
		}
		if err := q.Publish(m.Context(), Message{UUID: m.UUID, Metadata: m.Metadata, Payload: m.Payload}, options...); err != nil {
			return fmt.Errorf("simwatermill: publish to %s: %w", topic, err)
		}
	}
	return nil
}

// Close makes later calls of Publish fail with [ErrClosed].
func (p *Publisher) Close() error {
	defer p.broker.lock().End()
	p.closed = true
	return nil
}
