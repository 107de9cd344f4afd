// Package probe has tests that print how they were built.
package probe

import "example.com/user/plainlib"

func getVariant() string {
	if plainlib.Double(1) != 2 {
		return "unreachable"
	}
	return variant
}
