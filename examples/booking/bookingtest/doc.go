// Package bookingtest simulates the booking service. It is a package rather than
// a test file so that one scenario can run on any database.
//
//   - scenario.go is the test: processes, commands and checks.
//   - model.go says what the service should do, and shares no code with it.
//   - memory.go adapts Settle's in-memory store to the service's interface.
//   - code.go and bugs.go let a test swap one part for a faulty one.
package bookingtest
