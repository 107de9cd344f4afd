// Package outbox simulates a database that holds a service's own rows and its
// outbox rows, and the outside world that the events finally reach.
//
// A [Store] has transactions and one outbox. A [Table] holds keyed rows in it.
// [Relay] is a correct relay, [Effects] records mails and charges, and [Verify]
// declares what every outbox promises. The checks take functions and slices, so
// they work with any store.
//
// # Terms
//
// A row of the outbox is unsent from its commit until it is marked sent or
// deleted. It is due unless a lease or a postponement on it is still running.
// Its key names the stream, usually an aggregate, within which order matters.
//
// # Transactions
//
// Transactions behave as PostgreSQL's do at READ COMMITTED. Each statement sees
// what has been committed, and its own transaction's writes. A query that waits
// does not see the outbox rows that are added meanwhile. A write locks its row
// until the transaction ends, and waits for another's lock. The statement that
// would close a circle of such waits fails with [ErrDeadlock], and its transaction
// is rolled back. A statement on the Store itself is a transaction of its own.
//
// An outbox row draws its id when it is appended and appears when it is
// committed, so a lower id can appear after a higher one, or never.
//
// A crash rolls back the transactions that were begun through the crashed
// process's handle; see [Store.For]. Values are copied on the way in and out.
//
// # Points and faults
//
// Every statement is a point, and so are the commit and the rollback of a
// transaction that holds locks, and the commit of an Append on the Store itself.
// Their names, for [sim.Sim.PauseAt], are "get", "lock", "insert", "put", "delete",
// "scan", "append", "select", "claim", "mark sent", "postpone", "commit" and
// "rollback", and "do" for an effect. The point "reply" follows a commit or an
// effect, before its caller knows.
//
// The faults, for [sim.Sim.Inject], are "refused", "request lost" and "reply lost".
// Each is off unless an [Option] turns it on.
//
// # Limits
//
// There is no snapshot isolation and no secondary index. A transaction whose
// context has ended is rolled back when it is next used, not at once. Locks are
// not granted in the order of waiting: the scheduler picks. Functions,
// channels, errors and contexts within a value are shared rather than copied.
package outbox
