// Package simwatermill is a Watermill Pub/Sub on [fakequeue].
//
// Each topic is a queue of that name, made at its first use. Subscribers without a
// consumer group compete for the queue's own messages. Each group is a subscription
// named "topic/group". Those are the names for [sim.Sim.Deliver],
// [sim.Sim.PauseAt] and [sim.Sim.Inject].
//
// A subscription passes on one message at a time, and waits for its Ack or Nack. It
// does not extend the lease meanwhile. Closing it nacks the message that it holds.
//
// # Limits
//
// Watermill's router starts goroutines and holds locks of its own, so run a test
// that has one under full control. A published message's context governs the
// publish, and does not reach the subscriber.
package simwatermill
