// Package simpostgres makes a [simsql.Database] of PostgreSQL 14 or later, through
// pgx's driver for database/sql.
//
// [New] starts a throw-away server, and [NewOn] uses one that is running. Both
// create a database with a name of their own, and touch no other.
//
// # Locks
//
// A statement that waits for a lock lets other tasks run. The first to wait does so
// in the server, with its snapshot and the locks that it has so far. If the server
// woke several at once they would race, so one that has to wait while another does
// is taken back, and sent again when the lock may be free. That is an order which
// the network could have given. When waits form a cycle, the search chooses which
// statement fails with SQLSTATE 40P01.
//
// # Time and chance
//
// now(), CURRENT_TIMESTAMP and their kin follow fake time, in statements, defaults,
// views and functions. random() and gen_random_uuid() give the same values in each
// run. Transaction ids keep their order, but not their values.
//
// # Limits
//
// What waits on the server's clock fails the run: pg_sleep, 'now'::timestamp, and
// settings such as lock_timeout. So do LISTEN, COPY, and statements that reach
// beyond the database. An anomaly that needs two statements to wait in the server
// at once is not found.
package simpostgres
