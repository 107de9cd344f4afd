// Package fakequeue is an in-memory message broker for simulations. A [Queue]
// delivers at least once, and by default does all that such a broker may do: it
// duplicates, delays and reorders. It never loses a message that it has stored,
// unless an option says so.
//
// # Terms
//
// A message is a payload that was published, with an id that counts from 1. A
// subscription gets every message, and shares it out among competing consumers.
// A queue is its own first subscription.
//
// A delivery hands a message to one consumer under a lease. An ack ends the
// message. After a nack, or when the lease runs out, the message is delivered
// again, and never at the same instant. A duplicate is one extra delivery: it
// comes once, and its fate does not affect the message's.
//
// Messages that share a [Key] are delivered in the order of their publication.
// The next one waits until the one before, and any duplicate of it, is done.
//
// # Steps
//
// Each subscription adds the step "deliver message". In a test with steps, only
// that step starts a handler or ends a task's wait for a message. A poll takes
// what is there at once, and so does the scenario function. In a test without
// steps, messages flow freely.
//
// The points, for [sim.Sim.PauseAt], are "publish" on the queue's name, and
// "receive", "ack", "nack", "extend" and "reject" on the subscription's.
//
// # Faults
//
// Each has an option, such as [Duplicate], that sets its odds at each chance, from
// 0, which is off, to 1. The search scales the odds from run to run, so even 1 is
// no certainty. Options apply in order. A fault that was asked for strikes in
// hand-written scenarios too.
//
// A fault's name, for [sim.Sim.Inject], is the option's in small letters:
// "duplicate", "ack lost". The faults of a publish go by the queue's name, and the
// others by the subscription's.
//
// # Limits
//
// The broker itself never crashes, and has no limit on size. A payload is copied
// with all that it points to, except for functions, channels, errors, contexts
// and values whose identity matters, such as a *time.Location.
package fakequeue
