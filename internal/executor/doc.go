// Package executor is the one way to make a run. It knows a scenario only as a [Program].
//
// A [RunSpec] says which run to make, and a [Result] is what happened. Both are plain values, so
// the run can be made in this process by a [Local], in a long-lived process by a [Worker], or in
// a process of its own by a [Spawner].
//
// An executor repeats a run for two reasons. A run that was discarded with a check exclusion is
// repeated with that exclusion, and a run whose failure is provisional is repeated under a greater
// budget. Nothing is carried over to the next run, except the site profile of the warm-up.
package executor
