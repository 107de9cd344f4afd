// Package gotest reads the arguments of go test, and runs its tools with the runtime patch.
//
// For settle test it also links package sim into the tests that use testing/synctest, by
// an overlay that adds one file to each such package. No file of the user's is written to.
package gotest
