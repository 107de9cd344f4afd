// Package sched is the API for the authors of fakes. Tests use package sim.
//
// # Terms
//
// A run is one execution of a scenario in a fresh [testing/synctest] bubble. A task is a
// goroutine that the scheduler controls, and a process is a named group of tasks that stop
// or crash together. A scheduling point is an operation before which the scheduler may
// switch to another task, pause the task or stall it.
//
// # Writing a fake
//
// A fake holds a [Process], and makes each of its operations a [Call]:
//
//	call := p.Call(sched.Op{On: "cache", Name: "get"}) // This is a scheduling point.
//	defer call.End()
//
// During the call no other task is in any fake, so a fake needs no lock of its own. It may
// ask for a fault ([Call.Fault]), record an event ([Call.Eventf]) and wait ([Call.Wait]).
// A task of a crashed process never gets into a call.
//
// # Limits
//
// A call must not block other than in Wait. What a fake does must not depend on map order,
// real time or unseeded randomness.
package sched
