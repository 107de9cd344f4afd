//go:build ignore

package net

// Host names and network interfaces inside a simulation.

import (
	"internal/nettrace"
	"net/netip"
)

// settleGetNetwork returns the network that answers r's lookups, or nil. A resolver
// with a Dial function asks the program's own DNS server, which may be simulated too.
func (r *Resolver) settleGetNetwork() settleNetwork {
	if r.preferGo() && r.Dial != nil {
		return nil
	}
	return settleGetNetwork()
}

// settleLookUp returns the addresses of name. If simulated is false, the real resolver has to.
func (r *Resolver) settleLookUp(networkName, name string) (addresses []netip.Addr, simulated bool) {
	network := r.settleGetNetwork()
	if network == nil {
		return nil, false
	}
	version := 0
	if digit := ipVersion(networkName); digit != 0 {
		version = int(digit - '0')
	}
	return network.LookUpHost(name, version)
}

func (r *Resolver) settleLookUpAddress(text string) (names []string, err error, simulated bool) {
	network := r.settleGetNetwork()
	if network == nil {
		return nil, nil, false
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		return nil, &DNSError{Err: "unrecognized address", Name: text}, true
	}
	if names, simulated = network.LookUpAddress(address); names == nil {
		err = settleNotFound(text)
	}
	return names, err, simulated
}

func settleNotFound(name string) error { return newDNSError(errNoSuchHost, name, "") }

func settleFinishLookup(trace *nettrace.Trace, name string, addresses []netip.Addr) (result []IPAddr, err error) {
	for _, address := range addresses {
		result = append(result, IPAddr{IP: IP(address.AsSlice()).To16()})
	}
	if result == nil {
		err = settleNotFound(name)
	}
	if trace != nil && trace.DNSDone != nil {
		trace.DNSDone(ipAddrsEface(result), false, err)
	}
	return result, err
}

func settleFormatAddresses(name string, addresses []netip.Addr) (texts []string, err error) {
	for _, address := range addresses {
		texts = append(texts, address.String())
	}
	if texts == nil {
		err = settleNotFound(name)
	}
	return texts, err
}

func settleGetCanonicalName(name string, addresses []netip.Addr) (string, error) {
	if addresses == nil {
		return "", settleNotFound(name)
	}
	if name[len(name)-1] != '.' {
		name += "."
	}
	return name, nil
}

func settleListInterfaces() []Interface {
	return []Interface{
		{Index: 1, MTU: 65536, Name: "lo", Flags: FlagUp | FlagRunning | FlagLoopback},
		{Index: 2, MTU: 1500, Name: "eth0", Flags: FlagUp | FlagRunning, HardwareAddr: HardwareAddr{2, 0, 0, 0, 0, 1}},
	}
}

func settleFindInterface(matches func(Interface) bool) (*Interface, error) {
	for _, candidate := range settleListInterfaces() {
		if matches(candidate) {
			return &candidate, nil
		}
	}
	return nil, &OpError{Op: "route", Net: "ip+net", Err: errNoSuchInterface}
}

// settleListAddresses returns the addresses of one interface, or of all if owner is nil.
func settleListAddresses(network settleNetwork, owner *Interface) (addresses []Addr) {
	for _, prefix := range network.ListInterfaceAddresses() {
		if ip := prefix.Addr(); owner == nil || ip.IsLoopback() == (owner.Flags&FlagLoopback != 0) {
			addresses = append(addresses, &IPNet{IP: IP(ip.AsSlice()).To16(), Mask: CIDRMask(prefix.Bits(), ip.BitLen())})
		}
	}
	return addresses
}
