// Package patch changes Go's runtime as the compiler reads it, so that a
// simulation can decide which goroutine runs. GOROOT is never written to.
//
// The patch has three parts. An edit puts a hook into a file of the standard
// library, without moving any line. The files under goroot are added to the
// packages of the same path, and define the hooks. And in all other packages, calls
// of sync/atomic's functions are renamed, since the compiler would otherwise turn
// them into single instructions.
//
// It is mechanism only. Package rt is the way to it, and docs/porting.md says how
// to carry it to a new Go release.
package patch
