package goroutine

// GrowStack gives a new goroutine a stack of 16 KB. That is cheap now, while the
// stack is shallow; left to happen later, it is a tenth of the cost of a short run.
//
//go:noinline
func GrowStack() {
	if never {
		var frame [8 << 10]byte
		sink(&frame)
	}
}

var never bool

//go:noinline
func sink(*[8 << 10]byte) {}
