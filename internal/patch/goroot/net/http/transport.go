//go:build ignore

package http

// A Transport holds connections and the goroutines that serve them, which must not
// outlive their process or be shared with another. So the Transport itself serves only
// the first process that uses it, and every other process gets a clone. The program
// outside all simulations counts as one process.

import (
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	_ "unsafe"
)

// Package internal/socket of Settle implements and documents this interface.
type settleNetwork interface {
	IsIsolated() bool
	GetProcessLocal(key any, create func() any) any
	ListProcessLocals(key any) []any
}

//go:linkname settleGetBubbleNetwork runtime.settleGetBubbleNetwork
func settleGetBubbleNetwork() any

// settleGetNetwork returns the network of the caller's simulation, or nil.
func settleGetNetwork() settleNetwork {
	if network := settleGetBubbleNetwork(); network != nil {
		return network.(settleNetwork)
	}
	return nil
}

// The values of settleTransportState.firstUser.
const (
	settleUnused = iota
	settleUsedOutside
	settleUsedInSimulation
)

type settleTransportState struct {
	firstUser    atomic.Int32
	cloneOnce    sync.Once
	outsideClone *Transport // serves the program outside, if firstUser is settleUsedInSimulation
}

// settleGetInstance returns the Transport that holds the calling process's connections of t.
func (t *Transport) settleGetInstance() *Transport {
	state := &t.settle
	network := settleGetNetwork()
	if network == nil {
		state.firstUser.CompareAndSwap(settleUnused, settleUsedOutside)
		if state.firstUser.Load() == settleUsedOutside {
			return t
		}
		state.cloneOnce.Do(func() { state.outsideClone = t.settleClone() })
		return state.outsideClone
	}
	return network.GetProcessLocal(t, func() any {
		// DefaultTransport would keep the first run's memory alive.
		if RoundTripper(t) == DefaultTransport || !state.firstUser.CompareAndSwap(settleUnused, settleUsedInSimulation) {
			return t.settleClone()
		}
		// A clone has done this too, so the two have the same scheduling points from here on.
		t.nextProtoOnce.Do(t.onceSetNextProtoDefaults)
		return t
	}).(*Transport)
}

// settleListInstances returns the instances of t that CloseIdleConnections applies to. In a
// simulation those of every living process count, since a test's cleanup acts for them all.
func (t *Transport) settleListInstances() (instances []*Transport) {
	own, network := t.settleGetInstance(), settleGetNetwork()
	if network == nil {
		return []*Transport{own}
	}
	for _, instance := range network.ListProcessLocals(t) {
		instances = append(instances, instance.(*Transport))
	}
	return instances
}

// settleClone is Clone, which also keeps what was given to RegisterProtocol.
func (t *Transport) settleClone() *Transport {
	clone := t.Clone()
	clone.nextProtoOnce.Do(clone.onceSetNextProtoDefaults)
	registered, _ := t.altProto.Load().(map[string]RoundTripper)
	if builtIn, _ := clone.altProto.Load().(map[string]RoundTripper); len(registered) > len(builtIn) {
		for scheme, transport := range registered {
			_ = clone.registerProtocol(scheme, transport) // It fails only for the clone's own HTTP/2.
		}
	}
	return clone
}

// settleIsExternal reports whether a simulation has opened conn to a real server. It must
// not be kept idle, since a run cannot go on while a task waits to read from it.
func settleIsExternal(conn net.Conn) bool {
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	tcp, ok := conn.(*net.TCPConn)
	return ok && tcp.SettleIsExternal()
}
