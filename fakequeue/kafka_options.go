package fakequeue

import "time"

// SessionTimeout sets how long a Kafka group keeps a member whose process has
// crashed. The default is 45 seconds.
func SessionTimeout(d time.Duration) Option {
	return func(c *config) {
		c.needs(groups, "SessionTimeout")
		c.require(d >= 6*time.Second && d <= 30*time.Minute, "SessionTimeout must be from 6 seconds to 30 minutes")
		c.sessionTimeout = d
	}
}

// MaxPollInterval sets how long a member may go without a poll before it is
// dropped from its group. The default is five minutes.
func MaxPollInterval(d time.Duration) Option {
	return func(c *config) {
		c.needs(groups, "MaxPollInterval")
		c.require(d > 0, "MaxPollInterval must be positive")
		c.maxPollInterval = d
	}
}

// AutoCommit has a member commit all that its earlier polls returned: when it
// closes, and in a poll, waiting or not, once the interval has passed since it
// last did.
func AutoCommit(interval time.Duration) Option {
	return func(c *config) {
		c.needs(groups, "AutoCommit")
		c.require(interval > 0, "AutoCommit needs a positive interval")
		c.autoCommit = interval
	}
}

// FromLatest has a group skip the existing records of a partition for which it
// has no valid offset, as the Java client does. By default it reads them.
func FromLatest() Option {
	return func(c *config) {
		c.needs(groups, "FromLatest")
		c.fromLatest = true
	}
}

// BlockRebalance has a rebalance wait until each member that holds records polls
// again, as with the Java client. By default members rejoin in the background, and
// can lose a partition while they work on its records.
func BlockRebalance() Option {
	return func(c *config) {
		c.needs(groups, "BlockRebalance")
		c.blockRebalance = true
	}
}
