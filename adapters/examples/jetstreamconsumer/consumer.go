// Package jetstreamconsumer is a durable JetStream consumer, built on nats.go. It credits
// each payment of the stream "payments" exactly once.
//
// It imports nothing of Settle. Its test runs it against nats-server, and crashes it.
package jetstreamconsumer

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Stream is the name of the stream, and its only subject.
const Stream = "payments"

// A Consumer reads through the durable consumer "ledger".
type Consumer struct {
	// URL is the address of the server.
	URL string
	// Credit records a payment durably, unless it has recorded idempotencyKey before.
	Credit func(idempotencyKey uint64, payment string)
	// UsesConsumerSequence turns on the seeded bug: the idempotency key is the consumer
	// sequence number, which differs for each delivery, instead of the stream sequence number.
	UsesConsumerSequence bool
}

// Run consumes until ctx ends. It reconnects a second after an error.
func (c *Consumer) Run(ctx context.Context) error {
	for {
		err := c.consumeMessages(ctx)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
			slog.Warn("reconnecting", "error", err)
		}
	}
}

func (c *Consumer) consumeMessages(ctx context.Context) error {
	connection, err := nats.Connect(c.URL)
	if err != nil {
		return err
	}
	defer connection.Close()
	client, err := jetstream.New(connection)
	if err != nil {
		return err
	}
	consumer, err := client.CreateOrUpdateConsumer(ctx, Stream, jetstream.ConsumerConfig{Durable: "ledger", AckWait: 10 * time.Second})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		if err := c.handleMessage(message); err != nil {
			return err
		}
	}
}

func (c *Consumer) handleMessage(message jetstream.Msg) error {
	metadata, err := message.Metadata()
	if err != nil {
		return fmt.Errorf("read message metadata: %w", err)
	}
	idempotencyKey := metadata.Sequence.Stream
	if c.UsesConsumerSequence {
		idempotencyKey = metadata.Sequence.Consumer
	}
	c.Credit(idempotencyKey, string(message.Data()))
	return message.Ack()
}
