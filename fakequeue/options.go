package fakequeue

import (
	"fmt"
	"slices"
	"time"

	"github.com/settlesim/settle/sim"
)

// An Option adjusts a queue or a subscription. A subscription starts from the
// options of its queue. One that the broker does not have is a misuse.
type Option func(*config)

// config is a broker's rules, and what the user chose within them.
type config struct {
	*broker
	faults
	lease       time.Duration
	retryDelays []time.Duration
	backOff     []time.Duration
	maxAttempts int // 0 is no limit, as for the next four
	maxPending  int
	prefetch    int
	dedupWindow time.Duration
	retention   time.Duration
	queueDelay  time.Duration
	fromStart   bool

	// Of a Kafka group.
	sessionTimeout, maxPollInterval, autoCommit time.Duration
	fromLatest, blockRebalance                  bool

	subscription bool // the options are those of Subscribe or Group
	applied      int
	problem      string
}

// apply ends the run if the options do not make sense.
func (c *config) apply(s *sim.Sim, name string, options []Option) {
	c.require(name != "", "it needs a name")
	for _, option := range options {
		option(c)
		c.applied++
	}
	if c.maxAttempts > 0 && len(c.backOff) > c.maxAttempts {
		c.require(false, fmt.Sprintf("BackOff has %d leases, and JetStream refuses more than DeadLetterAfter=%d", len(c.backOff), c.maxAttempts))
	}
	if c.problem != "" {
		s.Misusef("fakequeue: %q: %s", name, c.problem)
	}
}

func (c *config) require(ok bool, problem string) {
	if !ok && c.problem == "" {
		c.problem = problem
	}
}

func (c *config) needs(f feature, option string) {
	if !c.features.has(f) {
		c.require(false, c.title+" does not have the option "+option)
	}
}

// Lease sets how long a consumer holds a message: the visibility timeout, or the
// ack wait. The default is 30 seconds.
func Lease(d time.Duration) Option {
	return func(c *config) {
		c.needs(leases, "Lease")
		c.require(d > 0, "Lease must be positive")
		c.require(c.maxLease == 0 || d <= c.maxLease, "Lease is longer than the broker allows")
		c.lease = d
	}
}

// RetryDelay sets how long a message waits after its handler has returned an
// error: the first delay after the first attempt, and so on, with the last one
// repeating. The default is a second. See [Subscription.Consume].
func RetryDelay(delays ...time.Duration) Option {
	return func(c *config) {
		c.needs(delayedNacks, "RetryDelay")
		c.require(len(delays) > 0 && slices.Min(delays) >= 0, "RetryDelay needs at least one delay, and none below zero")
		c.retryDelays = slices.Clone(delays)
	}
}

// DeadLetterAfter makes a message a dead letter once that many deliveries have
// ended without an ack. By default it is delivered for ever. See
// [Subscription.DeadLetters].
func DeadLetterAfter(attempts int) Option {
	return func(c *config) {
		c.needs(leases, "DeadLetterAfter")
		c.require(attempts > 0, "DeadLetterAfter must be at least 1")
		c.maxAttempts = attempts
	}
}

// Retention drops a message that is not acked within d of its publication. By
// default it is kept for ever, whatever the broker. One that a RabbitMQ channel
// holds is dropped only if it comes back.
func Retention(d time.Duration) Option {
	return func(c *config) {
		c.needs(leases, "Retention")
		c.require(d > 0, "Retention must be positive")
		c.retention = d
	}
}

// DedupWindow sets for how long a [DedupID] is remembered. The default is five
// minutes.
func DedupWindow(d time.Duration) Option {
	return func(c *config) {
		c.needs(dedupWindows, "DedupWindow")
		c.require(!c.subscription, "DedupWindow is an option of the queue, not of a subscription")
		c.require(d > 0, "DedupWindow must be positive")
		c.dedupWindow = d
	}
}

// FromStart gives a new subscription the messages that were published before it
// was made.
func FromStart() Option {
	return func(c *config) {
		c.needs(history, "FromStart")
		c.fromStart = true
	}
}

// nth returns the duration for an attempt, from a list whose last entry repeats.
func nth(durations []time.Duration, attempt int) time.Duration {
	if len(durations) == 0 {
		return 0
	}
	return durations[min(attempt, len(durations))-1]
}
