package rt

import "runtime"

// SetNetwork routes the sockets and name lookups of the calling goroutine's bubble to
// network, whose methods internal/patch/goroot/net declares. It reports whether it did,
// which on a stock runtime it cannot.
func SetNetwork(network any) bool {
	hook, ok := any((*runtime.MemStats)(nil)).(interface{ SettleSetNetwork(any) })
	if ok {
		hook.SettleSetNetwork(network)
	}
	return ok
}
