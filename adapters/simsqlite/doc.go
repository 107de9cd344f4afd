// Package simsqlite makes a [simsql.Database] of SQLite, through the driver
// github.com/ncruces/go-sqlite3. It needs no server and no cgo.
//
// The database is a file in the test's temporary directory, in WAL mode: readers
// never wait, and there is one writer at a time. A writer that finds the database
// busy waits in the scheduler, for as long as its busy_timeout allows in fake
// time. SQLite's date and time functions follow fake time, and random() and
// randomblob() give the same values in each run.
//
// # Limits
//
// With one writer, rows commit in the order of their ids. Bugs that need two open
// write transactions cannot happen here; use simpostgres for those. ATTACH, VACUUM
// INTO and changes of the journal or locking mode are errors.
package simsqlite
