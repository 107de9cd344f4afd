//go:build ignore

package net

// Simulated sockets. They sit below netFD, so that programs get a real *TCPConn,
// *UDPConn or *UnixConn, and this package wraps errors as it always does.
// Package internal/socket of Settle implements and documents the two interfaces.

import (
	"context"
	"io"
	"net/netip"
	"os"
	"syscall"
	"time"
	_ "unsafe"
)

type settleNetwork interface {
	OpenSocket(family, socketType int, ipv6Only bool, remote syscall.Sockaddr) (socket any)
	LookUpHost(name string, ipVersion int) (addresses []netip.Addr, simulated bool)
	LookUpAddress(address netip.Addr) (names []string, simulated bool)
	ListInterfaceAddresses() []netip.Prefix
	AwaitExternal(rawRead func(func(uintptr) bool) error)
	AbortUnsupported(feature string)
}

type settleSocket interface {
	Bind(local syscall.Sockaddr) error
	Listen()
	Accept() (socket any, err error)
	Connect(ctx context.Context, remote syscall.Sockaddr) error
	GetAddresses() (local, remote syscall.Sockaddr)
	Receive(buffer []byte) (count, flags int, source syscall.Sockaddr, err error)
	Send(data []byte, destination syscall.Sockaddr) (int, error)
	Shutdown(how int) error
	Close() error
	SetDeadline(time.Time) error
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
	SetOption(level, name, value int) error
	RawControl(func(uintptr)) error
	RawRead(func(uintptr) bool) error
	RawWrite(func(uintptr) bool) error
	Read([]byte) (int, error)
	Write([]byte) (int, error)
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

// settleIO holds the methods of poll.FD that netFD and rawConn call.
type settleIO interface {
	Read([]byte) (int, error)
	ReadFrom([]byte) (int, syscall.Sockaddr, error)
	ReadFromInet4([]byte, *syscall.SockaddrInet4) (int, error)
	ReadFromInet6([]byte, *syscall.SockaddrInet6) (int, error)
	ReadMsg(p, oob []byte, flags int) (int, int, int, syscall.Sockaddr, error)
	ReadMsgInet4(p, oob []byte, flags int, source *syscall.SockaddrInet4) (int, int, int, error)
	ReadMsgInet6(p, oob []byte, flags int, source *syscall.SockaddrInet6) (int, int, int, error)
	Write([]byte) (int, error)
	WriteTo([]byte, syscall.Sockaddr) (int, error)
	WriteToInet4([]byte, *syscall.SockaddrInet4) (int, error)
	WriteToInet6([]byte, *syscall.SockaddrInet6) (int, error)
	WriteMsg(p, oob []byte, destination syscall.Sockaddr) (int, int, error)
	WriteMsgInet4(p, oob []byte, destination *syscall.SockaddrInet4) (int, int, error)
	WriteMsgInet6(p, oob []byte, destination *syscall.SockaddrInet6) (int, int, error)
	Shutdown(how int) error
	Close() error
	SetDeadline(time.Time) error
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
	RawControl(func(uintptr)) error
	RawRead(func(uintptr) bool) error
	RawWrite(func(uintptr) bool) error
}

// A settleFD adapts a simulated socket to settleIO.
type settleFD struct {
	settleSocket
	network settleNetwork
}

// settleGetSocket returns fd's simulated socket, if it has one and the caller is in its run.
// Any other caller falls through to fd.pfd, for which a simulated socket is closed.
func (fd *netFD) settleGetSocket() *settleFD {
	if fd.settle != nil && fd.settle.network == settleGetNetwork() {
		return fd.settle
	}
	return nil
}

func (fd *netFD) settleGetIO() settleIO {
	if socket := fd.settleGetSocket(); socket != nil {
		return socket
	}
	return &fd.pfd
}

func settleNewFD(network settleNetwork, socket any, family, socketType int, name string) *netFD {
	fd := &netFD{family: family, sotype: socketType, net: name, settle: &settleFD{socket.(settleSocket), network}}
	fd.pfd.SettleSimulateSocket(func(level, option, value int) error {
		if socket := fd.settleGetSocket(); socket != nil {
			return socket.SetOption(level, option, value)
		}
		return ErrClosed
	})
	return fd
}

// settleSetAddresses replaces setAddr, whose finalizer would run outside the simulation.
func (fd *netFD) settleSetAddresses() {
	local, remote := fd.settle.GetAddresses()
	fd.laddr, fd.raddr = fd.addrFunc()(local), fd.addrFunc()(remote)
}

// settleOpenSocket replaces socket. It returns nil, nil if the socket has to be a real one.
func settleOpenSocket(ctx context.Context, name string, family, socketType int, ipv6Only bool, laddr, raddr sockaddr,
	control func(context.Context, string, string, syscall.RawConn) error) (_ *netFD, err error) {
	network := settleGetNetwork()
	if network == nil {
		return nil, nil
	}
	var local, remote syscall.Sockaddr
	subject := laddr
	if laddr != nil {
		if local, err = laddr.sockaddr(family); err != nil {
			return nil, err
		}
	}
	if raddr != nil {
		if remote, err = raddr.sockaddr(family); err != nil {
			return nil, err
		}
		subject = raddr
	}
	socket := network.OpenSocket(family, socketType, ipv6Only, remote)
	if socket == nil {
		return nil, nil
	}
	fd := settleNewFD(network, socket, family, socketType, name)
	if control != nil {
		err = control(ctx, fd.ctrlNetwork(), subject.String(), newRawConn(fd))
	}
	if err == nil && local != nil {
		err = os.NewSyscallError("bind", fd.settle.Bind(local))
	}
	if err == nil && remote != nil {
		err = wrapSyscallError("connect", mapErr(fd.settle.Connect(ctx, remote)))
		fd.isConnected = true
	}
	if err != nil {
		fd.settle.Close()
		return nil, err
	}
	if remote == nil && socketType != syscall.SOCK_DGRAM {
		fd.settle.Listen()
	}
	fd.settleSetAddresses()
	return fd, nil
}

func (fd *netFD) settleAccept() (*netFD, error) {
	listener := fd.settleGetSocket()
	if listener == nil {
		return fd.accept()
	}
	socket, err := listener.Accept()
	if err != nil {
		return nil, wrapSyscallError("accept", err)
	}
	accepted := settleNewFD(listener.network, socket, fd.family, fd.sotype, fd.net)
	accepted.settleSetAddresses()
	return accepted, nil
}

func (fd *netFD) settleDup() (*os.File, error) {
	if socket := fd.settleGetSocket(); socket != nil {
		socket.network.AbortUnsupported("the File method of a socket")
	}
	return fd.dup()
}

// settleAwaitExternal precedes a read from a real socket that a simulation has opened.
func (fd *netFD) settleAwaitExternal() {
	if network := settleGetNetwork(); network != nil {
		network.AwaitExternal(fd.pfd.RawRead)
	}
}

// SettleIsExternal reports whether c is a real socket that a simulation has opened. It is for net/http.
func (c *conn) SettleIsExternal() bool { return c.ok() && c.fd.settleIsExternal }

func (c *conn) settleGetFD() *netFD { return c.fd }

// settleWriteBuffers writes buffers in one piece, as writev does, if w is a simulated socket.
func settleWriteBuffers(w io.Writer, buffers *Buffers) (count int64, err error, handled bool) {
	c, ok := w.(interface{ settleGetFD() *netFD })
	if !ok || c.settleGetFD() == nil || c.settleGetFD().settle == nil {
		return 0, nil, false
	}
	fd := c.settleGetFD()
	var data []byte
	for _, buffer := range *buffers {
		data = append(data, buffer...)
	}
	written, err := fd.settleGetIO().Write(data)
	buffers.consume(int64(written))
	if err != nil {
		err = &OpError{Op: "writev", Net: fd.net, Source: fd.laddr, Addr: fd.raddr, Err: wrapSyscallError("writev", err)}
	}
	return int64(written), err, true
}

func (fd *settleFD) ReadFrom(p []byte) (int, syscall.Sockaddr, error) {
	count, _, source, err := fd.Receive(p)
	return count, source, err
}

func (fd *settleFD) ReadMsg(p, _ []byte, _ int) (int, int, int, syscall.Sockaddr, error) {
	count, flags, source, err := fd.Receive(p)
	return count, 0, flags, source, err
}

func settleReceive[Address any](fd *settleFD, p []byte, source *Address) (int, int, int, error) {
	count, flags, from, err := fd.Receive(p)
	if from, ok := any(from).(*Address); ok {
		*source = *from
	}
	return count, 0, flags, err
}

func (fd *settleFD) ReadFromInet4(p []byte, source *syscall.SockaddrInet4) (int, error) {
	count, _, _, err := settleReceive(fd, p, source)
	return count, err
}

func (fd *settleFD) ReadFromInet6(p []byte, source *syscall.SockaddrInet6) (int, error) {
	count, _, _, err := settleReceive(fd, p, source)
	return count, err
}

func (fd *settleFD) ReadMsgInet4(p, _ []byte, _ int, source *syscall.SockaddrInet4) (int, int, int, error) {
	return settleReceive(fd, p, source)
}

func (fd *settleFD) ReadMsgInet6(p, _ []byte, _ int, source *syscall.SockaddrInet6) (int, int, int, error) {
	return settleReceive(fd, p, source)
}

func (fd *settleFD) WriteTo(p []byte, destination syscall.Sockaddr) (int, error) {
	return fd.Send(p, destination)
}

func (fd *settleFD) WriteToInet4(p []byte, destination *syscall.SockaddrInet4) (int, error) {
	return fd.Send(p, destination)
}

func (fd *settleFD) WriteToInet6(p []byte, destination *syscall.SockaddrInet6) (int, error) {
	return fd.Send(p, destination)
}

func (fd *settleFD) WriteMsg(p, oob []byte, destination syscall.Sockaddr) (int, int, error) {
	if len(oob) > 0 {
		fd.network.AbortUnsupported("sending a control message on a socket")
	}
	count, err := fd.Send(p, destination)
	return count, 0, err
}

func (fd *settleFD) WriteMsgInet4(p, oob []byte, destination *syscall.SockaddrInet4) (int, int, error) {
	if destination == nil {
		return fd.WriteMsg(p, oob, nil)
	}
	return fd.WriteMsg(p, oob, destination)
}

func (fd *settleFD) WriteMsgInet6(p, oob []byte, destination *syscall.SockaddrInet6) (int, int, error) {
	if destination == nil {
		return fd.WriteMsg(p, oob, nil)
	}
	return fd.WriteMsg(p, oob, destination)
}
