// Package socket models a kernel's sockets, in memory and in simulated time.
//
// The runtime patch calls it from below package net, through the interfaces in
// internal/patch/goroot/net. Package simnet configures it, and package simhttp connects
// net/http to it directly. Its results are those of Linux, on every platform.
//
// # Terms
//
// A [Network] holds the sockets of one run. A socket belongs to the process that opened or
// accepted it. A stream is one end of a connection. A packet is the data of one write, a
// FIN or an RST. It is in flight until its arrival time has passed and no partition is in
// its way. The model has no timers or goroutines: the next operation on either end of a
// connection delivers what has arrived.
//
// A network is isolated once simnet has configured it. Each process is then a host with a
// name and an address, and nothing outside the run can be reached. Until then all
// processes share one host, and a dial to an address that the run has never bound is real.
//
// # Digests and drains
//
// Payloads, their sizes and file paths may depend on earlier runs, so they are only in the
// details of events. No operation is a durable write, since a poll that finds nothing and a
// heartbeat write to sockets too. Delayed packets are the only backlog: data that nobody
// reads and idle connections do not prevent quiescence.
package socket
