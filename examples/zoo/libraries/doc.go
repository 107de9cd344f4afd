// Package libraries runs five bugs of the zoo in unmodified releases of real
// libraries. The tests need full control.
//
// A build holds one version of each library, so go.mod and each file in versions
// pin a different set, and a test expects what is known of the version that it finds:
//
//	go test -v
//	go test -v -modfile=versions/2.mod
package libraries
