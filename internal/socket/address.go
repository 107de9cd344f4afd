package socket

import (
	"net/netip"
	"strings"
	"syscall"
)

// An address is an IP address with a port, or the path of a Unix socket. An IPv4 address
// is never mapped into IPv6, whatever the family of its socket.
type address struct {
	ip   netip.Addr
	port uint16
	path string
}

func parseSockaddr(sockaddr syscall.Sockaddr) address {
	switch a := sockaddr.(type) {
	case *syscall.SockaddrInet4:
		return address{ip: netip.AddrFrom4(a.Addr), port: uint16(a.Port)}
	case *syscall.SockaddrInet6:
		return address{ip: netip.AddrFrom16(a.Addr).Unmap(), port: uint16(a.Port)}
	case *syscall.SockaddrUnix:
		return address{path: a.Name}
	}
	return address{}
}

// unnamedPath is how Go shows the address of an unbound Unix socket on Linux.
const unnamedPath = "@"

func (a address) toSockaddr(family int) syscall.Sockaddr {
	switch {
	case family == syscall.AF_INET:
		return &syscall.SockaddrInet4{Addr: a.ip.As4(), Port: int(a.port)}
	case family == syscall.AF_INET6:
		return &syscall.SockaddrInet6{Addr: a.ip.As16(), Port: int(a.port)}
	case a.path == "":
		return &syscall.SockaddrUnix{Name: unnamedPath}
	}
	return &syscall.SockaddrUnix{Name: a.path}
}

// isAbstract reports whether a is the address of a Unix socket that has no file.
func (a address) isAbstract() bool {
	return strings.HasPrefix(a.path, "@") || strings.HasPrefix(a.path, "\x00")
}

// String returns "ip:port" or the path.
func (a address) String() string {
	if a.ip.IsValid() {
		return netip.AddrPortFrom(a.ip, a.port).String()
	}
	return a.path
}

func getLoopback(is4 bool) netip.Addr {
	if is4 {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}
