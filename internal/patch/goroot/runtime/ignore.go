//go:build ignore

package runtime

// The functions outside the standard library whose operations are no scheduling points.

import "internal/stringslite"

// settleIgnoredPrefixes holds prefixes of function names. Only the active simulation accesses it.
var settleIgnoredPrefixes []string

// SettleIgnoreFunctions replaces settleIgnoredPrefixes. The caller must be in a simulation.
func (*MemStats) SettleIgnoreFunctions(prefixes []string) {
	isSame := len(prefixes) == len(settleIgnoredPrefixes)
	for i := 0; isSame && i < len(prefixes); i++ {
		isSame = prefixes[i] == settleIgnoredPrefixes[i]
	}
	if isSame {
		return
	}
	settleIgnoredPrefixes = prefixes
	for i := range settleClassCache {
		settleClassCache[i].Store(0)
	}
}

func settleHasIgnoredPrefix(name string) bool {
	for _, prefix := range settleIgnoredPrefixes {
		if stringslite.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}
