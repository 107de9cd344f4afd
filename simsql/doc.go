// Package simsql gives production code a [database/sql.DB] whose statements are
// part of a simulation. The database is real: every statement runs on it, at a
// moment that the scheduler chooses.
//
// # Terms
//
// A [Database] lives as long as a test. The packages simsqlite and simpostgres of
// the adapters module make one, and [Wrap] makes one of any other driver. [New]
// puts it back in its first state for a run. An [Engine] is what differs between
// kinds of database, and a [Session] is one of its real connections.
//
// The operations, for [sim.Sim.PauseAt], are "begin", "exec", "query", "commit",
// "rollback", "prepare" and "ping". The faults, for [sim.Sim.Inject], are
// "latency", "dropped", "refused", "late write" and "reply lost". Each is off
// unless an [Option] turns it on.
//
// A crash closes the process's connections: its transactions roll back, and its
// locks are released. So does the end of a context while a statement waits.
//
// # Limits
//
// A statement is atomic unless it waits for a lock, and its rows are read at once.
// A SELECT counts as a read, even if a function in it writes. [database/sql.Conn.Raw]
// does not reach the real driver. Two tasks that share one Tx or Conn need full
// control, and so does a pool with a limit, which serves its waiters at random.
package simsql
