package socket

import (
	"bytes"
	"io"
	"syscall"
	"time"

	"github.com/settlesim/settle/sched"
)

type packetKind uint8

const (
	dataPacket packetKind = iota
	finPacket
	resetPacket
)

type packet struct {
	kind    packetKind
	data    []byte
	arrival time.Time  // It is zero if the packet is not delayed.
	event   sched.Link // This event sent it.
}

// A stream is one end of a connection. Its state changes only when a packet is delivered
// to it, so a reset reaches its reads and its writes at the same moment.
type stream struct {
	socket   *Socket
	peer     *stream
	id       int // Both ends have the same.
	isServer bool
	// isSilent means that the connection's user records events of its own instead.
	isSilent bool

	inFlight queue[packet] // It holds the packets on their way to this end.
	received queue[packet] // It holds the data that has arrived and is not read yet.
	// unreadSize counts the bytes in both queues. The peer's writes block when it is too great.
	unreadSize int

	hasSentFIN, hasReceivedFIN bool
	isReadShut                 bool
	isReset                    bool
	isBlackholed               bool // No packet reaches this end any more.
}

// isFinished reports whether the kernel has forgotten the connection.
func (s *stream) isFinished() bool { return s.isReset || s.hasSentFIN && s.hasReceivedFIN }

// transmit sends p to the peer.
func (s *stream) transmit(p packet) {
	if to := s.peer; !to.isBlackholed {
		to.inFlight.push(p)
		to.unreadSize += len(p.data)
		if !p.arrival.IsZero() { // The waiting tasks must wake at that time.
			s.socket.wakeAll()
			to.socket.wakeAll()
		}
	}
}

// isReachable reports whether no partition keeps packets from this end.
func (s *stream) isReachable() bool {
	n := s.socket.network
	return len(n.partitions) == 0 || s.socket.isUnix() || !n.isCut(s.peer.socket.getNode(), s.socket.getNode())
}

// deliver delivers the packets that have arrived at either end, and those that they provoke.
func (s *stream) deliver() {
	for s.deliverNext() || s.peer.deliverNext() {
	}
}

// getNextArrival returns when [stream.deliver] next has work, or zero if time alone gives it none.
func (s *stream) getNextArrival() (next time.Time) {
	for _, end := range [...]*stream{s, s.peer} {
		if !end.inFlight.isEmpty() && end.isReachable() {
			next = getEarlier(next, end.inFlight.peek().arrival)
		}
	}
	return next
}

// deliverNext delivers one packet to this end, and reports whether there was one.
func (s *stream) deliverNext() bool {
	if s.inFlight.isEmpty() || !hasArrived(s.inFlight.peek().arrival) || !s.isReachable() {
		return false
	}
	switch p := s.inFlight.pop(); {
	case p.kind == resetPacket:
		s.receiveReset()
	case s.isReset:
		s.freeSpace(len(p.data))
	case p.kind == finPacket:
		s.hasReceivedFIN = true
		s.socket.readable.Wake()
	case s.socket.isClosed || s.isReadShut && s.hasSentFIN:
		s.freeSpace(len(p.data))
		s.receiveReset()
		s.transmit(packet{kind: resetPacket})
	default:
		s.received.push(p)
		s.socket.readable.Wake()
	}
	return true
}

func (s *stream) receiveReset() {
	switch {
	case s.socket.isUnix() || !s.hasReceivedFIN && !s.isReset:
		s.socket.pendingError = syscall.ECONNRESET
	case !s.isFinished():
		s.socket.pendingError = syscall.EPIPE
	}
	s.isReset = true
	s.socket.wakeAll()
}

// freeSpace notes that size bytes have left this end's queues.
func (s *stream) freeSpace(size int) {
	s.unreadSize -= size
	s.peer.socket.writable.Wake()
}

// discardInFlight drops the packets that are on their way to this end.
func (s *stream) discardInFlight() {
	for !s.inFlight.isEmpty() {
		s.freeSpace(len(s.inFlight.pop().data))
	}
}

// reset resets both ends at once, as a firewall does.
func (s *stream) reset() {
	for _, end := range [...]*stream{s, s.peer} {
		end.discardInFlight()
		end.receiveReset()
	}
}

// blackhole drops all later packets, in both directions.
func (s *stream) blackhole() {
	s.isBlackholed, s.peer.isBlackholed = true, true
	s.peer.socket.writable.Wake()
}

// disconnect makes this end read as closed by its peer, whatever is in the way.
func (s *stream) disconnect() {
	s.discardInFlight()
	s.hasReceivedFIN, s.isReset = true, true
}

// getReadError returns what a read returns once no data is left, or nil if it has to wait.
func (s *stream) getReadError() error {
	switch {
	case s.socket.pendingError != nil && (!s.hasReceivedFIN || s.socket.isUnix()):
		return s.socket.pendingError
	case s.hasReceivedFIN || s.isReset || s.isReadShut:
		return io.EOF
	}
	return nil
}

// awaitReadable blocks until a read has something to return, and returns an error if it cannot start.
func (s *stream) awaitReadable(call sched.Call) error {
	for {
		if err := s.socket.checkUsable(s.socket.readDeadline); err != nil {
			return err
		}
		if s.deliver(); !s.received.isEmpty() || s.getReadError() != nil {
			return nil
		}
		if err := waitFor(call, &s.socket.readable, s.socket.readDeadline, s.getNextArrival()); err != nil {
			return err
		}
	}
}

func (s *stream) read(call sched.Call, buffer []byte) (count int, isTruncated bool, err error) {
	if err := s.awaitReadable(call); err != nil {
		return 0, false, err
	}
	hasMessages := s.socket.socketType == syscall.SOCK_SEQPACKET
	if s.received.isEmpty() || hasMessages && s.socket.pendingError != nil {
		return 0, false, s.takeReadError(call)
	}
	if hasMessages {
		message := s.received.peek().data
		if len(message) == 0 { // Package poll cannot tell it from the end of the stream.
			s.received.pop()
			return 0, false, io.EOF
		}
		count = copy(buffer, message)
		s.consume(call, len(message))
		return count, count < len(message), nil
	}
	count = s.peek(call, buffer)
	s.consume(call, count)
	return count, false, nil
}

// takeReadError returns the error of a read that finds no data. A reset is reported only once.
func (s *stream) takeReadError(call sched.Call) error {
	err := s.getReadError()
	if err == s.socket.pendingError { //nolint:errorlint // Neither is wrapped.
		s.socket.pendingError = nil
	}
	s.recordEvent(call, "connection %d: read fails", func() string { return s.peer.describe() + ": " + err.Error() })
	return err
}

// peek copies received data into buffer without consuming it, and returns its size.
func (s *stream) peek(call sched.Call, buffer []byte) (count int) {
	for _, p := range s.received.list() {
		if count = min(count+len(p.data), len(buffer)); count == len(buffer) {
			break
		}
	}
	if count > 1 && !s.socket.isUnix() {
		// The simplest short read has one byte. The others have a half, and all but one byte.
		sizes := [...]int{count, 1, count / 2, count - 1}
		count = sizes[call.Choose(s.socket.network.faults.ShortRead, len(sizes))]
	}
	// The rest of buffer stays as it is, or a program that ignores count would go unnoticed.
	for rest, packets := buffer[:count], s.received.list(); len(rest) > 0; packets = packets[1:] {
		rest = rest[copy(rest, packets[0].data):]
	}
	return count
}

// consume removes the first size bytes of the received data.
func (s *stream) consume(call sched.Call, size int) {
	s.recordEvent(call, "connection %d: read", func() string { return s.peer.describe() + ", " + describeSize(size) })
	s.freeSpace(size)
	for remaining := size; remaining > 0; {
		p := s.received.peek()
		call.Receives(p.event)
		count := min(remaining, len(p.data))
		if p.data, remaining = p.data[count:], remaining-count; len(p.data) == 0 {
			s.received.pop()
		}
	}
}

// takeWriteError returns the error of a write, or nil if it can go on.
func (s *stream) takeWriteError() error {
	switch {
	case s.socket.pendingError != nil && s.socket.socketType == syscall.SOCK_SEQPACKET:
		return s.socket.takeError()
	case s.socket.isUnix() && (s.peer.isReadShut || s.peer.socket.isClosed):
		return syscall.EPIPE
	case s.socket.pendingError != nil:
		return s.socket.takeError()
	case s.hasSentFIN || s.isReset:
		return syscall.EPIPE
	}
	return nil
}

// getSpace returns how many of size bytes can be sent now.
func (s *stream) getSpace(size int) int {
	space := s.socket.sendBufferSize - s.peer.unreadSize
	if !s.socket.isUnix() {
		space += s.peer.socket.receiveBufferSize
	}
	if s.peer.isBlackholed || space > 0 && s.socket.socketType == syscall.SOCK_SEQPACKET {
		return size
	}
	return max(min(space, size), 0)
}

func (s *stream) write(call sched.Call, data []byte) (written int, err error) {
	socket := s.socket
	for socket.writer != nil && !socket.isClosed { // Concurrent writes must not interleave.
		if err := waitFor(call, &socket.writable, time.Time{}, time.Time{}); err != nil {
			return 0, err
		}
	}
	if socket.socketType == syscall.SOCK_SEQPACKET && len(data) > socket.sendBufferSize {
		return 0, syscall.EMSGSIZE
	}
	for isLocked := false; err == nil; {
		if err = socket.checkUsable(socket.writeDeadline); err != nil {
			break
		}
		s.deliver()
		if err = s.takeWriteError(); err != nil {
			s.recordEvent(call, "connection %d: write fails", func() string { return s.describe() + ": " + err.Error() })
			break
		}
		if size := s.getSpace(len(data) - written); size > 0 || len(data) == 0 && socket.socketType == syscall.SOCK_SEQPACKET {
			s.send(call, data[written:written+size])
			if written += size; written < len(data) {
				continue
			}
		}
		if written == len(data) {
			break
		}
		if !isLocked {
			isLocked, socket.writer = true, socket.getCaller()
			defer socket.unlockWrites()
		}
		err = waitFor(call, &socket.writable, socket.writeDeadline, s.getNextArrival())
	}
	return written, err
}

func (s *Socket) unlockWrites() {
	s.writer = nil
	s.writable.Wake()
}

// send sends data, for which the peer has space, unless a fault intervenes.
func (s *stream) send(call sched.Call, data []byte) {
	s.recordEvent(call, "connection %d: write", func() string { return s.describe() + ", " + describePayload(data) })
	p := packet{data: bytes.Clone(data)}
	if !s.isSilent {
		p.event = call.Sends()
	}
	switch n := s.socket.network; {
	case s.socket.isUnix() || s.peer.isBlackholed:
	case call.Fault(n.faults.Reset):
		s.reset()
		return
	case call.Fault(n.faults.Blackhole):
		s.blackhole()
	default:
		p.arrival = n.scheduleArrival(call.Delay(n.faults.Latency))
	}
	s.transmit(p)
	s.deliver()
}

func (s *stream) shutDown(call sched.Call, isRead bool) error {
	s.deliver()
	wasFinished := s.isFinished()
	if isRead {
		s.isReadShut = true
		s.peer.socket.writable.Wake()
	} else {
		s.recordEvent(call, "connection %d: half-close", s.describe)
		s.sendFIN()
	}
	s.socket.wakeAll()
	if wasFinished && !s.socket.isUnix() {
		return syscall.ENOTCONN
	}
	return nil
}

func (s *stream) sendFIN() {
	if !s.hasSentFIN && !s.isReset {
		s.hasSentFIN = true
		s.transmit(packet{kind: finPacket})
		s.deliver()
	}
}

// close ends the connection. As in a kernel, unread data turns the FIN into a reset.
func (s *stream) close(isAbort bool) {
	s.deliver()
	isAbort = isAbort || !s.received.isEmpty()
	for !s.received.isEmpty() {
		s.freeSpace(len(s.received.pop().data))
	}
	if isAbort && (!s.isFinished() || s.socket.isUnix()) {
		s.isReset = true
		s.transmit(packet{kind: resetPacket})
		s.deliver()
	} else {
		s.sendFIN()
	}
	s.peer.socket.writable.Wake()
}
