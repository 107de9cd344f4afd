//go:build !amd64 && !arm64

package goroutine

// Current returns a token that no other live goroutine has.
func Current() uintptr { return uintptr(ID()) }
