// Package simhttp serves an [net/http.Handler] as a process of a simulation, and gives
// other processes an [net/http.RoundTripper] that reaches it. Both sides are net/http's
// own, on a simulated TCP connection. No host name is looked up.
//
// A program that starts its own server needs only package simnet. This package adds faults
// that apply to whole requests, and works under plain control too.
//
// # Terms
//
// An exchange is one request and its reply. Each request is handled by a new task of the
// process that called [Server.Serve], so it can be paused, and it ends when that process
// crashes. A client disconnects when its context ends, when it closes the reply's body, or
// when it crashes. As in net/http, that cancels the handler's context. If the handler had
// not begun by then, or handles a duplicate, its context is cancelled a minute after it begins.
//
// The operations, for [sim.Sim.PauseAt], are "request" (in the client, before sending),
// "handle" and "reply" (in the server, before and after the handler), "response" (in the
// client, while the reply is on its way), and "flush" and "read" (for a reply that is streamed).
//
// The faults, for [sim.Sim.Inject], are "refused", "hung", "slow request", "duplicate",
// "slow reply" and "reply lost". Each is off unless an [Option] turns it on.
//
// # Limits
//
// Each exchange has an HTTP/1.1 connection of its own, so the transport never retries by
// itself. There is no TLS: an https URL is served, and the handler's Request.TLS is nil. A
// panic in a handler fails the run, unless it is [net/http.ErrAbortHandler].
package simhttp
