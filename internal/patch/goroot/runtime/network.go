//go:build ignore

package runtime

// The link from a bubble to its simulated network.

import _ "unsafe"

// SettleSetNetwork gives the caller's bubble the value that package net asks for sockets.
func (*MemStats) SettleSetNetwork(network any) { getg().bubble.settleNetwork = network }

// settleGetBubbleNetwork returns the network of the caller's bubble, or nil.
//
//go:linkname settleGetBubbleNetwork
func settleGetBubbleNetwork() any {
	if bubble := getg().bubble; bubble != nil {
		return bubble.settleNetwork
	}
	return nil
}
