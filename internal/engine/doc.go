// Package engine makes one run at a time: it executes a program's tasks one after
// another on a simulated clock, in the order that a plan or a strategy selects.
// Package record defines the terms, and packages plain and full are the backends.
//
// # Parts
//
// A [Run] is made of parts that each have one job. The task table holds the tasks and
// their states. The scheduler decides at each scheduling point. The clock advances
// simulated time when no task is runnable. The event log keeps the events and the
// digest. The atomic section evaluates checks, and the teardown ends the run.
//
// Package sim drives a run through the methods of [Run], fakes through [Process] and
// [Call], and a backend through [Port].
//
// # Locking
//
// All state of a run, and of its fakes, belongs to the goroutine that is between the
// backend's Enter and Leave. The controller, which is the goroutine in [Port.Control],
// counts as being there. The exported methods of Run and Process enter by themselves.
// Unexported methods, and those of Call, Port and Task, expect that the caller has entered.
package engine
