// Package kvstore is a fake key-value store with expiry, in the manner of Redis
// or memcached. It is the example of docs/fakes.md, and uses only the public API
// of sim and sched.
//
// Its operations, for [sim.Sim.PauseAt], are "get", "set", "delete",
// "compare-and-set", "set-if-absent" and "compare-and-delete". Each is atomic.
//
// Its faults, for [sim.Sim.Inject], are "refused", "reply lost", "latency" and
// "late write". Each is off unless the option of that name turns it on.
//
// Values are stored as they are given, so use types that hold no pointer.
package kvstore
