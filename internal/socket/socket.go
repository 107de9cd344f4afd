package socket

import (
	"container/list"
	"context"
	"net"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/settlesim/settle/sched"
)

// The sizes of buffers, in bytes. They are close to what Linux gives a socket on loopback.
const (
	tcpSendBufferSize    = 2 << 20
	tcpReceiveBufferSize = 128 << 10
	defaultBufferSize    = 208 << 10
	minBufferSize        = 4 << 10
	maxBufferSize        = 4 << 20
)

// A Socket is a listener, one end of a connection or a datagram socket. Its exported
// methods return the errors of system calls, which package net wraps.
type Socket struct {
	network *Network
	element *list.Element // It is the socket's entry in network.sockets.
	owner   *sched.Process
	// service is a second name by which a partition can select the socket, or "".
	service string

	family, socketType int
	isIPv6Only         bool
	local, remote      address
	binding            *binding

	// At most one of these is set.
	stream    *stream
	pending   *queue[*Socket] // A listener holds here the connections that are not accepted yet.
	datagrams *datagramQueue

	isClosed      bool
	resetsOnClose bool
	pendingError  error // The next operation returns it, as with SO_ERROR.

	sendBufferSize, receiveBufferSize int
	readDeadline, writeDeadline       time.Time
	readable, writable                sched.Signal
	writer                            *sched.Process // One of its tasks is blocked in the middle of a write.
	controlDescriptor                 *descriptor
}

// OpenSocket returns a *Socket of the calling process, which will be connected to remote
// unless that is nil. It returns nil if the caller must open a real socket instead.
func (n *Network) OpenSocket(family, socketType int, ipv6Only bool, remote syscall.Sockaddr) any {
	defer n.lock().End()
	destination := parseSockaddr(remote)
	if remote != nil && !n.isSimulated(socketType, destination) {
		n.scenario.NoteExternal("dial " + getProtocolName(family, socketType) + " " + destination.String())
		if socketType == syscall.SOCK_DGRAM && (destination.ip.IsLoopback() || destination.ip.IsUnspecified()) {
			n.bindings.ensure(bindingKey{socketType: socketType, port: destination.port}).isDialedExternally = true
		}
		return nil
	}
	if socketType == syscall.SOCK_RAW {
		n.AbortUnsupported("raw IP sockets")
	}
	s := n.addSocket(n.getCurrentProcess(), family, socketType)
	s.isIPv6Only = ipv6Only
	return s
}

func (n *Network) addSocket(owner *sched.Process, family, socketType int) *Socket {
	if !n.isAttached {
		n.attach()
	}
	s := &Socket{network: n, family: family, socketType: socketType, sendBufferSize: defaultBufferSize, receiveBufferSize: defaultBufferSize}
	if socketType == syscall.SOCK_DGRAM {
		s.datagrams = &datagramQueue{}
	} else if !s.isUnix() {
		s.sendBufferSize, s.receiveBufferSize = tcpSendBufferSize, tcpReceiveBufferSize
	}
	s.element = n.sockets.PushBack(s)
	n.setOwner(s, owner)
	return s
}

func (s *Socket) isUnix() bool { return s.family == syscall.AF_UNIX }

// getCaller returns the process on whose behalf s is used. It need not be the owner: a
// cleanup may close the socket of a process that has crashed.
func (s *Socket) getCaller() *sched.Process {
	if process := s.network.getCurrentProcess(); process != nil {
		return process
	}
	return s.owner
}

// beginCall offers the scheduling point operation, and begins a call.
func (s *Socket) beginCall(operation string) sched.Call {
	return s.getCaller().Call(sched.Op{On: FakeName, Name: operation})
}

// checkUsable returns an error if s is closed or deadline has passed.
func (s *Socket) checkUsable(deadline time.Time) error {
	switch {
	case s.isClosed:
		return net.ErrClosed
	case !deadline.IsZero() && hasArrived(deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

// takeError returns the pending error, and clears it.
func (s *Socket) takeError() error {
	err := s.pendingError
	s.pendingError = nil
	return err
}

// waitFor blocks until signal is woken or the earlier of two times, of which zero means never.
func waitFor(call sched.Call, signal *sched.Signal, deadline, arrival time.Time) error {
	return call.Wait(context.Background(), signal, getEarlier(deadline, arrival))
}

// getEarlier returns the earlier of two times, of which zero means never.
func getEarlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// exitIfTerminated ends the calling goroutine if the run is over. See Network.terminate.
func (s *Socket) exitIfTerminated() {
	if s.network.isTerminated {
		runtime.Goexit()
	}
}

func (s *Socket) wakeAll() {
	s.readable.Wake()
	s.writable.Wake()
}

// GetAddresses returns the address of s and that of its peer, which is nil if it has none.
func (s *Socket) GetAddresses() (local, remote syscall.Sockaddr) {
	defer s.network.lock().End()
	if s.stream != nil || s.remote != (address{}) {
		remote = s.remote.toSockaddr(s.family)
	}
	return s.local.toSockaddr(s.family), remote
}

// Read is read(2), with package poll's conventions: it blocks, and returns io.EOF.
func (s *Socket) Read(buffer []byte) (int, error) {
	call := s.beginCall("read")
	defer call.End()
	if len(buffer) == 0 {
		return 0, s.checkUsable(time.Time{})
	}
	count, _, _, err := s.receive(call, buffer)
	return count, err
}

// Receive is recvmsg(2). It blocks.
func (s *Socket) Receive(buffer []byte) (count, flags int, source syscall.Sockaddr, err error) {
	call := s.beginCall("read")
	defer call.End()
	count, isTruncated, from, err := s.receive(call, buffer)
	if isTruncated {
		flags = truncatedFlag
	}
	if err == nil && from != (address{}) {
		source = from.toSockaddr(s.family)
	}
	return count, flags, source, err
}

func (s *Socket) receive(call sched.Call, buffer []byte) (count int, isTruncated bool, source address, err error) {
	if s.datagrams != nil {
		return s.receiveDatagram(call, buffer)
	}
	count, isTruncated, err = s.stream.read(call, buffer)
	return count, isTruncated, s.remote, err
}

// Write is write(2), with package poll's conventions: it blocks until all of data is written.
func (s *Socket) Write(data []byte) (int, error) { return s.Send(data, nil) }

// Send is sendto(2). If destination is nil, it is the peer of s.
func (s *Socket) Send(data []byte, destination syscall.Sockaddr) (int, error) {
	call := s.beginCall("write")
	defer call.End()
	if s.datagrams != nil {
		return s.sendDatagram(call, data, destination)
	}
	return s.stream.write(call, data)
}

// Shutdown is shutdown(2), for SHUT_RD or SHUT_WR.
func (s *Socket) Shutdown(how int) error {
	call := s.beginCall("shutdown")
	defer call.End()
	if s.isClosed {
		return net.ErrClosed
	}
	if s.stream == nil {
		s.network.AbortUnsupported("CloseRead and CloseWrite on a datagram socket")
	}
	return s.stream.shutDown(call, how == syscall.SHUT_RD)
}

// Close is close(2). It ends the calls that are blocked on s.
func (s *Socket) Close() error {
	call := s.beginCall("close")
	defer call.End()
	return s.close(call)
}

func (s *Socket) close(call sched.Call) error {
	if s.isClosed {
		return net.ErrClosed
	}
	switch {
	case s.stream != nil:
		s.stream.recordEvent(call, "connection %d: close", s.stream.describe)
	case s.binding != nil:
		call.Eventf("close")
		call.Detail(s.describeListener)
	}
	s.release(s.resetsOnClose)
	return nil
}

// release closes s. If isAbort is set, its peer gets a reset in place of the end of the stream.
func (s *Socket) release(isAbort bool) {
	if s.stream != nil {
		s.stream.close(isAbort)
	}
	s.isClosed = true
	s.network.sockets.Remove(s.element)
	s.network.descriptors.close(s.controlDescriptor)
	s.unbind()
	for s.pending != nil && !s.pending.isEmpty() {
		if connection := s.pending.pop(); !connection.isClosed {
			connection.release(true)
		}
	}
	if s.datagrams != nil {
		s.datagrams.discard()
	}
	s.wakeAll()
}

// SetDeadline sets both deadlines.
func (s *Socket) SetDeadline(deadline time.Time) error {
	_ = s.SetReadDeadline(deadline) // It fails only if the next call does.
	return s.SetWriteDeadline(deadline)
}

// SetReadDeadline sets the time at which reads and accepts fail, even those that are blocked.
func (s *Socket) SetReadDeadline(deadline time.Time) error {
	return s.setDeadline(&s.readDeadline, &s.readable, deadline)
}

// SetWriteDeadline sets the time at which writes fail, even those that are blocked.
func (s *Socket) SetWriteDeadline(deadline time.Time) error {
	return s.setDeadline(&s.writeDeadline, &s.writable, deadline)
}

func (s *Socket) setDeadline(field *time.Time, waiters *sched.Signal, deadline time.Time) error {
	defer s.network.lock().End()
	if s.isClosed {
		return net.ErrClosed
	}
	if !deadline.Equal(*field) {
		*field = deadline
		waiters.Wake()
	}
	return nil
}

// SetOption is setsockopt(2). The value of SO_LINGER is its timeout, or -1 for off.
// Options other than that and the sizes of buffers have no effect.
func (s *Socket) SetOption(level, name, value int) error {
	defer s.network.lock().End()
	if s.isClosed {
		return net.ErrClosed
	}
	if level != syscall.SOL_SOCKET {
		return nil
	}
	size := max(2*min(value, maxBufferSize), minBufferSize) // Linux doubles the requested size.
	switch name {
	case syscall.SO_LINGER:
		s.resetsOnClose = value == 0 && !s.isUnix()
	case syscall.SO_SNDBUF:
		s.sendBufferSize = size
		s.writable.Wake()
	case syscall.SO_RCVBUF:
		if s.receiveBufferSize = size; s.stream != nil {
			s.stream.peer.socket.writable.Wake()
		}
	}
	return nil
}
