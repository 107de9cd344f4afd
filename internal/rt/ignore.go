package rt

import "runtime"

// IgnoreFunctions makes the operations of the functions whose names start with one of
// prefixes no scheduling points, until it is called again. The caller must be a simulated
// goroutine, and must not change prefixes afterwards. On a stock runtime it does nothing.
func IgnoreFunctions(prefixes []string) {
	if hook, ok := any((*runtime.MemStats)(nil)).(interface{ SettleIgnoreFunctions([]string) }); ok {
		hook.SettleIgnoreFunctions(prefixes)
	}
}
