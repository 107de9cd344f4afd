// Package testinfo finds out what package testing does not say about the running tests: when all
// have ended, which were declared, and whether a call is in a loop over a map.
//
// It reads unexported fields and source files. Where those are missing, as on another Go release
// or in a prebuilt binary, each function says that it does not know.
package testinfo
