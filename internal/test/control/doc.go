// Package control holds the end-to-end tests of how go test gets full control. They run
// the go command in a user's module outside this one.
package control
