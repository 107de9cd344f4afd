//go:build amd64 || arm64

package goroutine

// Current returns a token that no other live goroutine has. It is the address
// of the goroutine's descriptor, which is never read. The runtime reuses
// descriptors, so a token means nothing once its goroutine has ended.
func Current() uintptr
