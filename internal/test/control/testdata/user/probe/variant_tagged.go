//go:build tagged

package probe

var variant = "tagged"
