// Package shrink minimizes a failing history. It orders histories by their number of
// steps, then of faults, then of switches, and last by their arguments.
//
// A pass proposes candidates that are derived from the smallest failing history so far,
// and an [Oracle] runs them. The cheap passes only delete and simplify. The expensive ones
// run when those make no progress, and may search for other deviations: a single-deviation
// search adds one deviation to a candidate, at each decision in turn.
//
// The result is a local minimum. It depends only on the history and on the oracle's
// answers, unless the caller stops the work early.
package shrink
