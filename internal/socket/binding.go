package socket

import (
	"net/netip"
	"slices"
	"syscall"
)

// The ranges of automatic ports. Those that can be dialed lie below every kernel's
// ephemeral range, so that they do not hide a real server which the test has started.
const (
	firstServerPort, serverPortCount = 20001, 6000
	firstClientPort, clientPortCount = 32768, 28232
	portCount                        = 1<<16 - 1
)

// A bindingKey is a port of one protocol, or the path of a Unix socket.
type bindingKey struct {
	socketType int // It is 0 for a Unix socket, whose types share one namespace.
	port       uint16
	path       string
}

// A binding is the history of one key.
type binding struct {
	sockets []*Socket // These are open and bound to it, the oldest first.
	hosts   []string  // These have bound it at some time.
	// isDialedExternally means that a real UDP socket has been connected to this port.
	isDialedExternally bool
}

type bindingTable struct {
	byKey                    map[bindingKey]*binding
	serverCount, clientCount int
}

func (t *bindingTable) ensure(key bindingKey) *binding {
	if t.byKey == nil {
		t.byKey = map[bindingKey]*binding{}
	}
	if t.byKey[key] == nil {
		t.byKey[key] = &binding{}
	}
	return t.byKey[key]
}

// wasBound reports whether a socket of the run has ever had key.
func (t *bindingTable) wasBound(key bindingKey) bool {
	b := t.byKey[key]
	return b != nil && len(b.hosts) > 0
}

func (t *bindingTable) listSockets(key bindingKey) []*Socket {
	if b := t.byKey[key]; b != nil {
		return b.sockets
	}
	return nil
}

// allocateServerPort returns a port that no socket of this type has, or 0. It leaves
// its range only when that is full.
func (t *bindingTable) allocateServerPort(socketType int) uint16 {
	for attempt := range portCount - firstServerPort {
		port := firstServerPort + attempt
		if attempt < serverPortCount {
			port = firstServerPort + t.serverCount%serverPortCount
			t.serverCount++
		}
		if len(t.listSockets(bindingKey{socketType: socketType, port: uint16(port)})) == 0 {
			return uint16(port)
		}
	}
	return 0
}

// allocateClientPort returns the source port of a TCP connection, which cannot be dialed.
func (t *bindingTable) allocateClientPort() uint16 {
	t.clientCount++
	return uint16(firstClientPort + t.clientCount%clientPortCount)
}

// accepts reports whether the local address of s includes ip, which is an address of its host.
func (s *Socket) accepts(ip netip.Addr) bool {
	if local := s.local.ip; local.IsUnspecified() {
		return local.Is4() == ip.Is4() || local.Is6() && !s.isIPv6Only
	}
	return s.local.ip == ip
}

// Bind gives s a local address. Port 0 asks for a free one.
func (s *Socket) Bind(sockaddr syscall.Sockaddr) error {
	call := s.beginCall("bind")
	defer call.End()
	err := s.bind(parseSockaddr(sockaddr))
	if err != nil {
		call.Eventf("bind")
		call.Detail(func() string { return parseSockaddr(sockaddr).String() + ": " + err.Error() })
	} else if s.datagrams != nil {
		call.Eventf("bind")
		call.Detail(s.describeListener)
	}
	return err
}

func (s *Socket) bind(local address) error {
	if s.isUnix() {
		return s.bindPath(local)
	}
	n, host := s.network, s.getHost()
	if local.ip.IsMulticast() {
		n.AbortUnsupported("multicast")
	}
	if !local.ip.IsUnspecified() && !local.ip.IsLoopback() && n.hosts.findHost(local.ip) != host {
		return syscall.EADDRNOTAVAIL
	}
	if local.port == 0 {
		if local.port = n.bindings.allocateServerPort(s.socketType); local.port == 0 {
			return syscall.EADDRINUSE
		}
	}
	s.local = local
	b := n.bindings.ensure(bindingKey{socketType: s.socketType, port: local.port})
	if b.isDialedExternally {
		n.abortUnsupported("UDP dial before bind", "the run bound UDP address "+local.String()+
			" after it had dialed that port, and the dial was taken for one to a real server; call simnet.New first, so that every socket is simulated")
	}
	if slices.ContainsFunc(b.sockets, s.conflictsWith) {
		return syscall.EADDRINUSE
	}
	s.addTo(b)
	return nil
}

func (s *Socket) conflictsWith(other *Socket) bool {
	if s.reusesPort() && other.reusesPort() {
		return false
	}
	return other.getHost() == s.getHost() && (other.accepts(s.local.ip) || s.accepts(other.local.ip))
}

func (s *Socket) addTo(b *binding) {
	s.binding, b.sockets = b, append(b.sockets, s)
	if host := s.getHost(); !slices.Contains(b.hosts, host) {
		b.hosts = append(b.hosts, host)
	}
}

func (s *Socket) unbind() {
	if b := s.binding; b != nil {
		b.sockets, s.binding = slices.DeleteFunc(b.sockets, func(other *Socket) bool { return other == s }), nil
	}
}

// A route is the way from a socket to an address.
type route struct {
	destination address
	source      netip.Addr
	host        string  // It is the host of the destination, or "" if there is none.
	target      *Socket // It is bound to the destination, or nil.
}

// findRoute returns the route from s to an IP address.
//
// A loopback address is the caller's own host, if that has ever bound the port, and
// otherwise any host. So a test can pass the address of an httptest.Server from one
// process to another, while replicas that use the same port stay apart.
func (s *Socket) findRoute(destination address) route {
	n, own := s.network, s.getHost()
	if destination.ip.IsUnspecified() {
		destination.ip = getLoopback(destination.ip.Is4())
	}
	r := route{destination: destination, source: s.local.ip, host: own}
	isLoopback := destination.ip.IsLoopback()
	if !isLoopback {
		r.host = n.hosts.findHost(destination.ip)
	}
	if !r.source.IsValid() || r.source.IsUnspecified() {
		if r.source = getLoopback(destination.ip.Is4()); !isLoopback {
			r.source = n.hosts.assignIP(own, destination.ip.Is4())
		}
	}
	b := n.bindings.byKey[bindingKey{socketType: s.socketType, port: destination.port}]
	if b == nil {
		return r
	}
	isAnyHost := isLoopback && !slices.Contains(b.hosts, own)
	for _, candidate := range b.sockets {
		if (isAnyHost || candidate.getHost() == r.host) && candidate.accepts(destination.ip) {
			r.target, r.host = candidate, candidate.getHost()
			break
		}
	}
	return r
}

// isSimulated reports whether the run is responsible for destination.
func (n *Network) isSimulated(socketType int, destination address) bool {
	switch ip := destination.ip; {
	case n.isIsolated:
		return true
	case !ip.IsValid():
		key, err := n.files.findKey(destination)
		return err != nil || n.bindings.wasBound(key)
	case ip.IsLoopback() || ip.IsUnspecified():
		return n.bindings.wasBound(bindingKey{socketType: socketType, port: destination.port})
	default:
		return n.hosts.findHost(ip) != ""
	}
}
