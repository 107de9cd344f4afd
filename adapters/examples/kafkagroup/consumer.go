// Package kafkagroup is a member of a Kafka consumer group, built on franz-go. It saves
// each record of the topic "orders" at least once.
//
// It imports nothing of Settle. Its test runs two members against kfake, and crashes them.
package kafkagroup

import (
	"context"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Topic is the topic that the group consumes.
const Topic = "orders"

// A Consumer is one member of the group "billing".
type Consumer struct {
	// Broker is the address of the seed broker.
	Broker string
	// Save stores an order durably. It must be idempotent.
	Save func(order string)
	// CommitsBeforeSave turns on the seeded bug: Run commits the offsets of a batch
	// before it saves the records, so the next owner of the partition skips them.
	CommitsBeforeSave bool
}

// Run consumes until ctx ends, and then leaves the group.
func (c *Consumer) Run(ctx context.Context) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(c.Broker),
		kgo.ConsumerGroup("billing"),
		kgo.ConsumeTopics(Topic),
		kgo.ServerSideBalancer(),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.FetchMaxWait(30*time.Second),
		kgo.DisableClientMetrics(),
	)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil && ctx.Err() == nil {
			slog.Warn("fetch failed", "error", err)
		}
		if c.CommitsBeforeSave {
			commitOffsets(ctx, client)
		}
		for record := range fetches.RecordsAll() {
			c.Save(string(record.Value))
		}
		commitOffsets(ctx, client)
		client.AllowRebalance()
	}
	return nil
}

// commitOffsets only logs an error, because a failed commit causes at most a redelivery.
func commitOffsets(ctx context.Context, client *kgo.Client) {
	if err := client.CommitUncommittedOffsets(ctx); err != nil {
		slog.Warn("offset commit failed", "error", err)
	}
}
