package socket

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/settlesim/settle/sched"
)

// servicePort is the port of every service.
const servicePort = 80

// A Conn is one end of a TCP connection as a net.Conn. It needs no runtime patch, and
// records no events.
type Conn struct{ socket *Socket }

// OpenConnection returns both ends of a new connection from the process client to a
// service, which the process server serves.
func (n *Network) OpenConnection(client, server *sched.Process, service string) (clientEnd, serverEnd Conn) {
	defer n.lock().End()
	from, to := n.addSocket(client, syscall.AF_INET, syscall.SOCK_STREAM), n.addSocket(server, syscall.AF_INET, syscall.SOCK_STREAM)
	from.local = address{ip: n.hosts.assignIP(from.getHost(), true), port: n.bindings.allocateClientPort()}
	to.local, to.service = address{ip: n.hosts.assignIP(to.getHost(), true), port: servicePort}, service
	n.join(from, to)
	from.stream.isSilent, to.stream.isSilent = true, true
	return Conn{from}, Conn{to}
}

// NewRefusedError returns the error of a dial to a service that the named process does not serve.
func (n *Network) NewRefusedError(process string) error {
	defer n.lock().End()
	destination := address{ip: n.hosts.assignIP(n.getHostOf(process), true), port: servicePort}
	return &net.OpError{Op: "dial", Net: "tcp", Addr: destination.toTCPAddr(), Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
}

func (a address) toTCPAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(a.ip, a.port))
}

// WrapError returns err as package net would for the operation, such as "read".
func (c Conn) WrapError(operation string, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	if _, isErrno := errors.AsType[syscall.Errno](err); isErrno {
		err = os.NewSyscallError(operation, err)
	}
	return &net.OpError{Op: operation, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

// Read implements net.Conn.
func (c Conn) Read(buffer []byte) (int, error) {
	count, err := c.socket.Read(buffer)
	return count, c.WrapError("read", err)
}

// Write implements net.Conn.
func (c Conn) Write(data []byte) (int, error) {
	count, err := c.socket.Write(data)
	return count, c.WrapError("write", err)
}

// CloseWrite is that of net.TCPConn.
func (c Conn) CloseWrite() error { return c.WrapError("close", c.socket.Shutdown(syscall.SHUT_WR)) }

// Close implements net.Conn. It is no scheduling point, because net/http calls it with a
// mutex held, and plain control cannot suspend a task then.
func (c Conn) Close() error {
	call := c.socket.network.root.PeekLocked(FakeName)
	defer call.End()
	return c.WrapError("close", c.socket.close(call))
}

// IsClosed reports whether Close or a crash has closed this end.
func (c Conn) IsClosed() bool {
	defer c.socket.network.lock().End()
	return c.socket.isClosed
}

// Abort closes this end, and sends its peer a reset.
func (c Conn) Abort() {
	defer c.socket.network.lock().End()
	if !c.socket.isClosed {
		c.socket.release(true)
	}
}

// Blackhole drops all later packets of the connection.
func (c Conn) Blackhole() {
	defer c.socket.network.lock().End()
	c.socket.stream.blackhole()
}

// LocalAddr implements net.Conn.
func (c Conn) LocalAddr() net.Addr { return c.socket.local.toTCPAddr() }

// RemoteAddr implements net.Conn.
func (c Conn) RemoteAddr() net.Addr { return c.socket.remote.toTCPAddr() }

// SetDeadline implements net.Conn.
func (c Conn) SetDeadline(t time.Time) error { return c.WrapError("set", c.socket.SetDeadline(t)) }

// SetReadDeadline implements net.Conn.
func (c Conn) SetReadDeadline(t time.Time) error {
	return c.WrapError("set", c.socket.SetReadDeadline(t))
}

// SetWriteDeadline implements net.Conn.
func (c Conn) SetWriteDeadline(t time.Time) error {
	return c.WrapError("set", c.socket.SetWriteDeadline(t))
}
