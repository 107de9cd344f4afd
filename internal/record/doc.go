// Package record holds the values that describe a run: what goes into it, and what
// comes out. The engine, the strategies, the shrinker and the reports share these
// types and know nothing else of each other.
//
// # Terms
//
// A run is one execution of a program in a fresh bubble. A task is a goroutine that
// the scheduler controls, and a process is a named group of tasks that stop or crash
// together. A scheduling point is an operation before which the scheduler may switch
// to another task, pause the task or stall it.
//
// By default the running task continues, the task that has been runnable for the longest
// time runs next, and no fault is injected. Any other decision is a [Deviation]. The
// deviations of a run, given back as a plan, repeat it.
package record
