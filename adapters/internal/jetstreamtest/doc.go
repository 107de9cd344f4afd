// Package jetstreamtest holds fakequeue's JetStream profile against a real
// nats-server. It has only tests.
//
// The server runs inside a testing/synctest bubble, over an in-process connection,
// so its timers follow fake time and no port is opened.
package jetstreamtest
