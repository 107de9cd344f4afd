package fakequeue

import (
	"slices"
	"time"
)

// A profile is an option that gives a queue the rules of one real broker. It must
// come first. docs/brokers.md lists each rule with its source.

const sqsFeatures = leases | extensions | chosenLeases | delayedNacks | nackSetsLease | deadLetterQueues | queueDelays

var (
	sqsStandard = broker{
		title: "SQS standard", features: sqsFeatures | delayedPublishes | deadLettersKeepAge, lateAcks: maybeStale,
		maxLease: 12 * time.Hour, maxDelay: 15 * time.Minute, maxWait: 20 * time.Second, maxBatch: 10,
	}
	sqsFIFO = broker{
		title: "SQS FIFO", features: sqsFeatures | orderByKey | keyRequired | dedupIDs | confirmedAcks | headUnblocksKey, lateAcks: whileLeased,
		maxLease: 12 * time.Hour, maxDelay: 15 * time.Minute, maxWait: 20 * time.Second, maxBatch: 10,
	}
	jetStream = broker{
		title: "JetStream", lateAcks: whilePending, returns: toTheFront,
		features: leases | extensions | delayedNacks | rejections | dedupIDs | dedupWindows | fanOut | history |
			orderOverall | backOffs | pendingLimits | spentWaits,
	}
	rabbitMQQuorum = broker{
		title: "RabbitMQ quorum", lateAcks: whileLeased, returns: toTheFrontIfLimited, leaseGrain: time.Minute,
		features: leases | rejections | deadLetterQueues | fanOut | orderOverall | channels,
	}
)

func (c *config) become(b *broker, own faultSet) {
	c.require(c.applied == 0 && !c.subscription && c.broker == &generic, "a profile must be the first option of New")
	c.broker, c.faults = b, faultsOf(own)
}

// SQSStandard is the profile of an Amazon SQS standard queue. A [Key] orders
// nothing, a poll may miss messages, and the ack of an earlier delivery succeeds
// but may not end the message. A nack with a delay only moves the end of the lease,
// and a nack or an extension counts for as long as the message is not acked.
func SQSStandard() Option {
	return func(c *config) {
		c.become(&sqsStandard, 1<<duplicate|1<<reorder|1<<emptyPoll|1<<staleAckIgnored|1<<partialBatch)
	}
}

// SQSFIFO is the profile of an Amazon SQS FIFO queue. Each message needs a [Key],
// which is its group, and a [DedupID]. There are no duplicates, and an ack fails
// once the lease has run out.
func SQSFIFO() Option {
	return func(c *config) { c.become(&sqsFIFO, 1<<reorder|1<<partialBatch) }
}

// JetStream is the profile of a NATS JetStream stream with durable pull consumers
// and explicit acks. Each subscription is a consumer that starts from the first
// message. Redeliveries go before new messages, and a [Key] orders nothing. A late
// ack, nack, extension or rejection counts for as long as the message is pending.
// Acks are asynchronous, so [AckLost] is on by default.
func JetStream() Option {
	return func(c *config) {
		c.become(&jetStream, 1<<ackLost)
		c.dedupWindow, c.maxPending, c.fromStart = 2*time.Minute, 1000, true
	}
}

// RabbitMQQuorum is the profile of a RabbitMQ 4.2 quorum queue. Each process has
// one channel to a subscription. A crash, a timeout, a second ack of one delivery
// or a lost connection closes it, and gives back all that it held; the next
// receive opens another. [AckLost] is the lost connection, and is on by default.
// The lease is 30 minutes, and the [DeliveryLimit] is 20.
func RabbitMQQuorum() Option {
	return func(c *config) {
		c.become(&rabbitMQQuorum, 1<<ackLost)
		c.lease, c.retryDelays, c.maxAttempts, c.prefetch = 30*time.Minute, nil, 21, maxPrefetch
	}
}

// BackOff gives JetStream's deliveries these leases in turn, in place of [Lease].
// The last one repeats. There cannot be more of them than [DeadLetterAfter] allows deliveries.
func BackOff(leases ...time.Duration) Option {
	return func(c *config) {
		c.needs(backOffs, "BackOff")
		c.require(len(leases) > 0 && slices.Min(leases) > 0, "BackOff needs at least one lease, and all positive")
		c.backOff = slices.Clone(leases)
	}
}

// MaxAckPending stops JetStream's first deliveries while n messages await an ack.
// The default is 1,000, and 1 gives strict order.
func MaxAckPending(n int) Option {
	return func(c *config) {
		c.needs(pendingLimits, "MaxAckPending")
		c.require(n > 0, "MaxAckPending must be at least 1")
		c.maxPending = n
	}
}

const maxPrefetch = 2000

// Prefetch sets how many deliveries a RabbitMQ channel may hold. Zero, the
// default, means the cap of 2,000. It does not limit a poll.
func Prefetch(n int) Option {
	return func(c *config) {
		c.needs(channels, "Prefetch")
		c.require(n >= 0, "Prefetch cannot be negative")
		if c.prefetch = n; n == 0 {
			c.prefetch = maxPrefetch
		}
	}
}

// DeliveryLimit is [DeadLetterAfter] as RabbitMQ counts: a message is delivered
// n+1 times. With -1 there is no limit, and a message that is nacked goes to the
// end of the queue.
func DeliveryLimit(n int) Option {
	return func(c *config) {
		c.needs(channels, "DeliveryLimit")
		c.require(n >= -1, "DeliveryLimit must be at least -1")
		c.maxAttempts = n + 1
	}
}

// QueueDelay holds back each message that has no [After] of its own, as SQS's
// DelaySeconds does.
func QueueDelay(d time.Duration) Option {
	return func(c *config) {
		c.needs(queueDelays, "QueueDelay")
		c.require(!c.subscription, "QueueDelay is an option of the queue, not of a subscription")
		c.require(d >= 0 && (c.maxDelay == 0 || d <= c.maxDelay), "QueueDelay is negative, or longer than the broker allows")
		c.queueDelay = d
	}
}
