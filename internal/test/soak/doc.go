// Package soak holds the long tests of trust: no false alarm, flat memory, and
// replays that do not drift. They run a sample unless SETTLE_SOAK is set.
package soak
