// Package simnet gives the sockets of a run host names and faults.
//
// Under full control, package net's sockets are simulated in every run, with or without
// this package. [New] adds three things:
//
//   - Each process is a host. Its name is its host name, and it has its own ports.
//   - Nothing outside the run can be reached. An unknown name or address is an error.
//   - TCP and UDP sockets have the faults that the options turn on.
//
// The network's name, for [sim.Sim.Inject] and [sim.Sim.PauseAt], is "net". Its faults are
// "refused", "reset", "blackhole", "latency", "short read", "datagram lost", "datagram
// reordered" and "datagram duplicated". Its operations are "bind", "accept", "connect",
// "read", "write", "shutdown" and "close".
//
// # Limits
//
// TCP's keep-alive and retransmission timers are not simulated: a connection that is
// blackholed or partitioned stays silent until the program's own timeout. Unix sockets have
// no faults, and no partition separates them.
package simnet
