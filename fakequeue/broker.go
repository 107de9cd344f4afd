package fakequeue

import (
	"fmt"
	"time"
)

// A broker holds the rules in which brokers differ. The values are constants.
type broker struct {
	title    string
	features feature
	// lateAcks says what an ack does once its lease has ended.
	lateAcks ackRule
	// returns says where a message goes whose delivery has failed.
	returns returnRule

	maxLease time.Duration // counted from the delivery; 0 is no limit, as for the others
	maxDelay time.Duration
	maxWait  time.Duration
	maxBatch int
	// leaseGrain is how often it looks for leases that have run out; 0 is always.
	leaseGrain time.Duration
}

// A feature is something that only some brokers have or do.
type feature uint32

const (
	leases        feature = 1 << iota // it keeps track of each message
	extensions                        // of a lease
	chosenLeases                      // a consumer says for how long
	delayedNacks                      // a nack may ask for a delay
	nackSetsLease                     // and that is nothing but an extension
	rejections                        // a consumer can reject a message permanently
	delayedPublishes
	dedupIDs
	dedupWindows // that the user chooses
	fanOut
	history      // a subscription can start from the first message
	orderByKey   // a key's messages go out one after the other
	keyRequired  // and a dedup id, on every message
	orderOverall // first deliveries follow the order of publication
	channels     // the deliveries to one process stand and fall together
	confirmedAcks
	backOffs
	pendingLimits
	// spentWaits keeps a message pending after a nack of its last attempt, until its
	// turn comes or the nack's delay ends.
	spentWaits
	queueDelays
	deadLetterQueues
	deadLettersKeepAge
	groups // of consumers, with offsets
	// headUnblocksKey delivers the first open message of a key even while later ones are leased.
	headUnblocksKey
)

func (f feature) has(g feature) bool { return f&g != 0 }

type ackRule uint8

const (
	untilRedelivery ackRule = iota // it counts until the next delivery, and then fails
	whileLeased                    // it fails
	maybeStale                     // it succeeds, and after the next delivery may do nothing; a late nack or extension counts
	whilePending                   // it counts, and so do a late nack and a late extension
)

type returnRule uint8

const (
	toItsPlace returnRule = iota
	// toTheFront puts it before the undelivered messages, and behind those that returned earlier.
	toTheFront
	// toTheFrontIfLimited is toTheFront, except that a nack sends it to the back if there is
	// no limit on attempts.
	toTheFrontIfLimited
)

const defaultLease = 30 * time.Second

var (
	generic = broker{
		title: "the default broker",
		features: leases | extensions | chosenLeases | delayedNacks | rejections | delayedPublishes | dedupIDs | dedupWindows |
			fanOut | history | orderByKey | queueDelays | deadLetterQueues,
	}
	defaultRetryDelays = []time.Duration{time.Second}
)

func defaults() config {
	return config{
		broker: &generic, lease: defaultLease, retryDelays: defaultRetryDelays, dedupWindow: 5 * time.Minute,
		faults: faultsOf(1<<duplicate | 1<<reorder),
	}
}

// faultsOf returns the faults of any broker, with these on by default as well.
func faultsOf(own faultSet) faults {
	own |= 1<<delay | 1<<reroute
	return faults{byDefault: own, possible: own | publishFaults | 1<<ackLost}
}

func (b *broker) reject(format string, args ...any) error {
	return fmt.Errorf("%w by %s: %s", ErrRejected, b.title, fmt.Sprintf(format, args...))
}
