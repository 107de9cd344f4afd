// Package doctest checks the documentation: that its code is real, that its links
// lead somewhere, and that a stranger who follows it gets what it promises.
package doctest
