// Package plain is the backend for the stock Go runtime. It is the fallback for a test
// binary that cannot be built with the runtime patch.
//
// Its tasks are the goroutines that Settle starts, and its scheduling points are calls on
// fakes and yields. Any other goroutine is adopted as a task at its first point.
//
// # Limits
//
// A synctest bubble cannot see past a goroutine that waits for a sync.Mutex, and Go cannot
// end a goroutine without running its deferred functions. So a contended mutex fails the
// run as unsupported, and the goroutine of a crashed task stays in memory. A run that
// the watchdog abandons does not call its cleanups. A panic on a goroutine that Settle did
// not start ends the test binary.
package plain
