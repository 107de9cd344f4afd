// Package strategy makes the choices of a run. It only chooses: the engine records what
// was chosen, and a plan overrides it.
//
// # Terms
//
// A strategy selects the task that runs next: PCT, partial-order sampling, a random walk or
// a call-site delay. A [Source] makes all the choices of one run, which are its steps, their
// arguments, its faults, pauses and stalls, and its strategy. [Random] takes them from a seed,
// [Bytes] from a fuzzer's input and [Enumeration] from a depth-first traversal.
//
// A [Portfolio] gives each run of a search its source. It learns from the first [WarmUpRunCount]
// runs, and then no more, so a later run depends only on the seed and on its own number.
package strategy
