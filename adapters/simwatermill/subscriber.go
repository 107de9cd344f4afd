package simwatermill

import (
	"context"
	"errors"
	"maps"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/settlesim/settle/fakequeue"
)

// A Subscriber is a [message.Subscriber].
type Subscriber struct {
	broker *Broker
	group  string
	closed bool
	pumps  []*pump
}

var (
	_ message.Subscriber           = (*Subscriber)(nil)
	_ message.SubscribeInitializer = (*Subscriber)(nil)
)

// Subscriber returns a new subscriber of the handle's process, in a consumer
// group. The group may be empty.
func (b *Broker) Subscriber(group string) *Subscriber {
	s := &Subscriber{broker: b, group: group}
	b.process.Sched().OnCrash(func() {
		for _, p := range s.pumps {
			p.cancel() // under plain control, a task has to wake to be ended
		}
	})
	return s
}

// SubscribeInitialize makes the topic and the group's subscription.
func (s *Subscriber) SubscribeInitialize(topic string) error {
	if err := s.broker.usable(topic, &s.closed); err != nil {
		return err
	}
	s.broker.Group(topic, s.group)
	return nil
}

// Subscribe returns the topic's messages, until ctx ends or the subscriber is
// closed. Then it closes the channel.
func (s *Subscriber) Subscribe(ctx context.Context, topic string) (<-chan *message.Message, error) {
	ctx, cancel := context.WithCancel(ctx)
	p := &pump{broker: s.broker, cancel: cancel, out: make(chan *message.Message), done: make(chan struct{})}
	if err := s.add(p, topic); err != nil {
		cancel()
		return nil, err
	}
	s.broker.process.Go(p.from.Name(), func() { p.run(ctx) })
	return p.out, nil
}

func (s *Subscriber) add(p *pump, topic string) error {
	defer s.broker.lock().End()
	if err := s.broker.usable(topic, &s.closed); err != nil {
		return err
	}
	p.from = s.broker.Group(topic, s.group)
	s.pumps = append(s.pumps, p)
	return nil
}

// Close ends the subscriptions, and returns once their channels are closed.
func (s *Subscriber) Close() error {
	call := s.broker.lock()
	s.closed = true
	pumps := s.pumps
	call.End()
	for _, p := range pumps {
		p.cancel()
	}
	for _, p := range pumps {
		<-p.done
	}
	return nil
}

// A pump is the task that passes a subscription's deliveries to a channel.
type pump struct {
	broker *Broker
	from   *fakequeue.Subscription[Message]
	cancel context.CancelFunc
	out    chan *message.Message
	done   chan struct{}
}

func (p *pump) run(ctx context.Context) {
	defer close(p.done)
	defer close(p.out)
	defer p.cancel()
	for {
		d, err := p.from.Receive(ctx)
		if err != nil {
			return
		}
		// The broker is told even while the subscription closes. If the lease is lost,
		// the message comes again, and the trace says why.
		if p.offer(ctx, d.Payload) {
			err = d.Ack(context.Background())
		} else {
			err = d.Nack(context.Background(), p.broker.config.NackDelay)
		}
		if errors.Is(err, fakequeue.ErrRejected) {
			p.broker.process.Sim().Misusef("simwatermill: NackDelay does not suit the queue: %v", err)
		}
	}
}

// offer passes a message on, and reports whether it was acked.
func (p *pump) offer(ctx context.Context, stored Message) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := message.NewMessageWithContext(ctx, stored.UUID, stored.Payload)
	maps.Copy(m.Metadata, stored.Metadata)
	select {
	case p.out <- m:
	case <-ctx.Done():
		return false
	}
	select {
	case <-m.Acked():
	case <-m.Nacked():
	case <-ctx.Done():
	}
	select {
	case <-m.Acked(): // even if the subscription is closing too
		return true
	default:
		return false
	}
}
