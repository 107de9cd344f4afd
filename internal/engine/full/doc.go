// Package full is the backend for the patched runtime, which package rt exposes. Every
// goroutine is a task, every synchronization operation is a scheduling point, and only
// one goroutine runs at a time. A task has the scheduler decide at its own point, and
// returns to the controller only to be replaced.
package full
