//go:build !tagged

package probe

var variant = "default"
