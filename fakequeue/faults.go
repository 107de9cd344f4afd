package fakequeue

import (
	"fmt"
	"time"

	"github.com/settlesim/settle/sched"
)

// Duplicate has a delivery made a second time.
// It is on by default.
func Duplicate(odds float64) Option { return duplicate.at(odds) }

// Reorder has a later message overtake an earlier one of another key, or of none.
// It is on by default.
func Reorder(odds float64) Option { return reorder.at(odds) }

// Delay holds a new message back for a second, or a minute. In Kafka it holds
// back the partition, and is a fault of the topic.
// It is on by default.
func Delay(odds float64) Option { return delay.at(odds) }

// Reroute gives a message to another consumer than the one whose turn it is.
// It is on by default.
func Reroute(odds float64) Option { return reroute.at(odds) }

// EmptyPoll has a poll of SQS standard miss the messages that are there.
// It is on by default.
func EmptyPoll(odds float64) Option { return emptyPoll.at(odds) }

// PartialBatch has an SQS receive return fewer messages than it could.
// It is on by default.
func PartialBatch(odds float64) Option { return partialBatch.at(odds) }

// StaleAckIgnored has SQS standard ignore an earlier delivery's ack.
// It is on by default.
func StaleAckIgnored(odds float64) Option { return staleAckIgnored.at(odds) }

// Rebalance has a Kafka group rebalance just after a delivery.
// It is on by default.
func Rebalance(odds float64) Option { return rebalance.at(odds) }

// SlowRebalance has a Kafka rebalance take 4 seconds.
// It is on by default.
func SlowRebalance(odds float64) Option { return slowRebalance.at(odds) }

// PublishRefused fails a publish, and does not store the message.
// It is off by default.
func PublishRefused(odds float64) Option { return publishRefused.at(odds) }

// PublishUnconfirmed stores the message, and fails the publish.
// It is off by default.
func PublishUnconfirmed(odds float64) Option { return publishUnconfirmed.at(odds) }

// AckLost keeps an ack, or a Kafka commit, from reaching the broker.
// It is off by default, except in [JetStream] and [RabbitMQQuorum].
func AckLost(odds float64) Option { return ackLost.at(odds) }

// PublishRetried has a Kafka producer without idempotence store a record twice.
// It is off by default.
func PublishRetried(odds float64) Option { return publishRetried.at(odds) }

// OffsetGap skips a Kafka offset, as a transaction's marker does.
// It is off by default.
func OffsetGap(odds float64) Option { return offsetGap.at(odds) }

// AllFaults turns on each of the broker's faults that is off, at its usual odds:
// 0.1 for those that are off by default. The others stay as they are.
func AllFaults() Option {
	return func(c *config) {
		for f, kind := range faultKinds {
			if c.possible.has(fault(f)) && !c.byDefault.has(fault(f)) && c.odds[f] == 0 {
				c.odds[f] = kind.Odds
			}
		}
	}
}

// NoFaults turns off every fault. [sim.Sim.Inject] can still make one strike.
func NoFaults() Option { return func(c *config) { c.faults = faults{possible: c.possible} } }

func (f fault) at(odds float64) Option {
	return func(c *config) {
		kind := sched.Fault{Name: faultKinds[f].Name, Odds: odds}
		if err := kind.Validate(); err != nil {
			c.require(false, err.Error())
		}
		if !c.possible.has(f) {
			c.require(false, fmt.Sprintf("%s does not have the fault %q", c.title, kind.Name))
		}
		c.require(!c.subscription || !publishFaults.has(f), "the faults of a publish belong to the queue, not to a subscription")
		c.require(!c.subscription || f != delay || !c.features.has(groups), `the fault "delay" belongs to the topic, not to a group`)
		c.odds[f], c.byDefault = odds, c.byDefault&^(1<<f)
	}
}

// A fault indexes faultKinds.
type fault uint8

const (
	duplicate fault = iota
	reorder
	delay
	reroute
	emptyPoll
	staleAckIgnored
	publishRefused
	publishUnconfirmed
	ackLost
	rebalance
	slowRebalance
	publishRetried
	offsetGap
	partialBatch
)

var faultKinds = [...]sched.Fault{
	duplicate:          {Name: "duplicate", Odds: 0.1},
	reorder:            {Name: "reorder", Odds: 0.2},
	delay:              {Name: "delay", Odds: 0.05},
	reroute:            {Name: "reroute", Odds: 0.2},
	emptyPoll:          {Name: "empty poll", Odds: 0.1},
	staleAckIgnored:    {Name: "stale ack ignored", Odds: 0.3},
	publishRefused:     {Name: "publish refused", Odds: 0.1},
	publishUnconfirmed: {Name: "publish unconfirmed", Odds: 0.1},
	ackLost:            {Name: "ack lost", Odds: 0.1},
	rebalance:          {Name: "rebalance", Odds: 0.1},
	slowRebalance:      {Name: "slow rebalance", Odds: 0.1},
	publishRetried:     {Name: "publish retried", Odds: 0.1},
	offsetGap:          {Name: "offset gap", Odds: 0.1},
	partialBatch:       {Name: "partial batch", Odds: 0.1},
}

// delays are the choices of the fault Delay.
var delays = [...]time.Duration{0, time.Second, time.Minute}

type faultSet uint16

const publishFaults faultSet = 1<<publishRefused | 1<<publishUnconfirmed | 1<<publishRetried | 1<<offsetGap

func (s faultSet) has(f fault) bool { return s&(1<<f) != 0 }

// faults says how one broker may misbehave.
type faults struct {
	possible  faultSet // Inject can make these strike
	byDefault faultSet
	odds      [len(faultKinds)]float64 // of those that the user asked for
}

// choose returns a number below n, which is 0 unless f strikes.
func (s *faults) choose(call sched.Call, f fault, n int) int {
	if !s.possible.has(f) {
		return 0
	}
	kind := faultKinds[f]
	if kind.Default = s.byDefault.has(f); !kind.Default {
		kind.Odds = s.odds[f]
	}
	return call.Choose(kind, n)
}

// holdUp returns for how long the fault Delay holds a message back, or 0.
func (s *faults) holdUp(call sched.Call) time.Duration {
	lag := delays[s.choose(call, delay, len(delays))]
	if lag > 0 {
		call.Lasts(lag)
	}
	return lag
}

func (s *faults) strikes(call sched.Call, f fault) bool { return s.choose(call, f, 2) == 1 }
