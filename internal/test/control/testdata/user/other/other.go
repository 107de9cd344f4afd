// Package other is not linked into the tests of package probe.
package other

func negate(n int) int { return -n }
