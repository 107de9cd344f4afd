package socket

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// A hostTable gives hosts their addresses. A host is known by the name of its process, so
// it keeps its address across a restart.
type hostTable struct {
	names   []string // The host at index i has the addresses getHostIP(i, ...).
	aliases []alias
}

// An alias is a further name or IP address of a host.
type alias struct {
	name string
	ip   netip.Addr
	host string
}

// The addresses of hosts are in 10.77.0.0/16 and fd77::/64.
const ipv4PrefixBits, ipv6PrefixBits = 16, 64

func getHostIP(index int, is4 bool) netip.Addr {
	high, low := byte((index+1)>>8), byte(index+1)
	if is4 {
		return netip.AddrFrom4([4]byte{10, 77, high, low})
	}
	return netip.AddrFrom16([16]byte{0: 0xfd, 1: 0x77, 14: high, 15: low})
}

// assignIP returns the address of host, which gets one at its first mention.
func (t *hostTable) assignIP(host string, is4 bool) netip.Addr {
	for _, a := range t.aliases {
		if a.host == host && a.ip.IsValid() && a.ip.Is4() == is4 {
			return a.ip
		}
	}
	if !slices.Contains(t.names, host) {
		t.names = append(t.names, host)
	}
	return getHostIP(slices.Index(t.names, host), is4)
}

// findHost returns the host that has the address ip, or "".
func (t *hostTable) findHost(ip netip.Addr) string {
	for _, a := range t.aliases {
		if a.ip == ip {
			return a.host
		}
	}
	bytes := ip.As16()
	if index := int(bytes[14])<<8 + int(bytes[15]) - 1; index >= 0 && index < len(t.names) && getHostIP(index, ip.Is4()) == ip {
		return t.names[index]
	}
	return ""
}

// ValidateAlias returns an error unless name can stand for one host.
func ValidateAlias(name string) error {
	ip, err := netip.ParseAddr(name)
	switch name := NormalizeName(name); {
	case name == "localhost" || ip.IsLoopback() || ip.IsUnspecified() || ip.IsMulticast():
		return fmt.Errorf("%q cannot be the address of one process", name)
	case name == "" || err != nil && strings.ContainsAny(name, ":/ "):
		return fmt.Errorf("%q is neither a host name nor an IP address; leave out the scheme and the port", name)
	}
	return nil
}

// AddAlias makes name, which is a host name or an IP address, stand for the named process.
func (n *Network) AddAlias(name, process string) {
	defer n.lock().End()
	ip, _ := netip.ParseAddr(name)
	n.hosts.aliases = append(n.hosts.aliases, alias{name: NormalizeName(name), ip: ip.Unmap(), host: process})
}

// NormalizeName returns name in the form in which host names are compared.
func NormalizeName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// getHost returns the host of s.
func (s *Socket) getHost() string { return s.network.getHostOf(s.owner.Name()) }

func (n *Network) getHostOf(process string) string {
	if n.isIsolated {
		return process
	}
	return n.root.Name()
}

// LookUpHost returns the addresses of name, or nil if there is no such host. The
// ipVersion is 4, 6, or 0 for either. If simulated is false, the real resolver must answer.
func (n *Network) LookUpHost(name string, ipVersion int) (addresses []netip.Addr, simulated bool) {
	defer n.lock().End()
	name = NormalizeName(name)
	switch {
	case name == "localhost":
		return []netip.Addr{getLoopback(true), getLoopback(false)}, true
	case n.isIsolated:
		if host := n.resolveName(name); host != "" {
			return []netip.Addr{n.hosts.assignIP(host, ipVersion != 6)}, true
		}
		return nil, true
	case strings.HasSuffix(name, ".localhost"): // gRPC asks for the TXT record of _grpc_config.localhost.
		return nil, true
	}
	n.scenario.NoteExternal("lookup " + name)
	return nil, false
}

// resolveName returns the host that has name, or "".
func (n *Network) resolveName(name string) string {
	for _, a := range n.hosts.aliases {
		if a.name == name {
			return a.host
		}
	}
	for _, process := range n.ListProcessNames() {
		if NormalizeName(process) == name {
			return process
		}
	}
	return ""
}

// LookUpAddress returns the names of ip. If simulated is false, the real resolver must answer.
func (n *Network) LookUpAddress(ip netip.Addr) (names []string, simulated bool) {
	defer n.lock().End()
	if ip.IsLoopback() {
		return []string{"localhost"}, true
	}
	if host := n.hosts.findHost(ip.Unmap()); host != "" {
		return []string{host + "."}, true
	}
	if !n.isIsolated {
		n.scenario.NoteExternal("lookup " + ip.String())
	}
	return nil, n.isIsolated
}

// ListInterfaceAddresses returns the addresses of the calling process's host.
func (n *Network) ListInterfaceAddresses() []netip.Prefix {
	defer n.lock().End()
	host := n.getHostOf(n.getCurrentProcess().Name())
	return []netip.Prefix{
		netip.PrefixFrom(getLoopback(true), 8), netip.PrefixFrom(getLoopback(false), 128),
		netip.PrefixFrom(n.hosts.assignIP(host, true), ipv4PrefixBits), netip.PrefixFrom(n.hosts.assignIP(host, false), ipv6PrefixBits),
	}
}
