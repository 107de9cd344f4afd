// Package plainlib has no tests, so go test -cover instruments it only if the command line names it.
package plainlib

// Double returns twice n.
func Double(n int) int { return 2 * n }
