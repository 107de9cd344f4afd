package socket

import (
	"errors"
	"io"
	"net"
	"slices"
	"syscall"

	"github.com/settlesim/settle/sched"
)

// This file implements syscall.RawConn, whose callbacks make system calls on a descriptor.
// gRPC reads that way, and go-redis checks its idle connections. They get real descriptors
// that have no address, and through which no other program can be reached.

// errNoDescriptors is the error of a platform on which no descriptor can stand in for a socket.
var errNoDescriptors = errors.New("the platform has no socketpair")

// maxRawReadSize bounds what one callback can read. It fits a socketpair's buffer everywhere.
const maxRawReadSize = 8 << 10

// A descriptor is a real socket, or both ends of a socketpair.
type descriptor struct {
	user     int // The callback gets this one.
	model    int // It is the other end, or -1.
	isClosed bool
}

// A descriptorPool holds the real descriptors of a run.
type descriptorPool struct {
	open     []*descriptor
	idlePair *descriptor // It is an empty socketpair, or nil.
	buffer   []byte
}

func (p *descriptorPool) add(d *descriptor, err error) (*descriptor, error) {
	if err == nil {
		p.open = append(p.open, d)
	}
	return d, err
}

// close closes d, which may be nil.
func (p *descriptorPool) close(d *descriptor) {
	if d != nil && !d.isClosed {
		d.isClosed = true
		closeDescriptor(d.user)
		closeDescriptor(d.model)
		p.open = slices.DeleteFunc(p.open, func(other *descriptor) bool { return other == d })
	}
}

func (p *descriptorPool) closeAll() {
	for len(p.open) > 0 {
		p.close(p.open[len(p.open)-1])
	}
}

// takePair returns an empty socketpair, which the caller must give to putPair.
func (n *Network) takePair() (*descriptor, error) {
	p := &n.descriptors
	if p.buffer == nil {
		p.buffer = make([]byte, maxRawReadSize)
	}
	if pair := p.idlePair; pair != nil {
		p.idlePair = nil
		return pair, nil
	}
	pair, err := p.add(openPair())
	return pair, n.checkPlatform(err)
}

func (p *descriptorPool) putPair(pair *descriptor) {
	if pair.model < 0 || p.idlePair != nil {
		p.close(pair)
	} else {
		p.idlePair = pair
	}
}

// drain returns all that can be read from one end of a socketpair.
func (p *descriptorPool) drain(end int) (data []byte) {
	for count := len(p.buffer); count == len(p.buffer); {
		count = readDescriptor(end, p.buffer)
		data = append(data, p.buffer[:count]...)
	}
	return data
}

func (n *Network) checkPlatform(err error) error {
	if errors.Is(err, errNoDescriptors) {
		n.AbortUnsupported("syscall.RawConn on this platform")
	}
	return err
}

// RawControl calls f with a real socket of the same kind, which is never bound or
// connected, so that setsockopt and getsockopt work.
func (s *Socket) RawControl(f func(uintptr)) error {
	d, err := s.openControlDescriptor()
	if err == nil {
		f(uintptr(d.user))
	}
	return err
}

func (s *Socket) openControlDescriptor() (_ *descriptor, err error) {
	n := s.network
	defer n.lock().End()
	if s.isClosed {
		return nil, net.ErrClosed
	}
	if s.controlDescriptor == nil {
		s.controlDescriptor, err = n.descriptors.add(openUnbound(s.family, s.socketType))
	}
	return s.controlDescriptor, n.checkPlatform(err)
}

// reusesPort reports whether a Control function has set SO_REUSEPORT.
func (s *Socket) reusesPort() bool {
	return s.controlDescriptor != nil && hasReusePort(s.controlDescriptor.user)
}

func (s *Socket) requireByteStream() {
	if s.stream == nil || s.socketType != syscall.SOCK_STREAM {
		s.network.AbortUnsupported("Read and Write of syscall.RawConn on a datagram socket")
	}
}

// RawRead calls f until it returns true, and between the calls waits for s to become readable.
func (s *Socket) RawRead(f func(uintptr) bool) error {
	call := s.beginCall("read")
	defer call.End()
	s.requireByteStream()
	if err := s.checkUsable(s.readDeadline); err != nil {
		return err
	}
	for {
		s.stream.deliver()
		if isDone, err := s.stream.readThroughPair(call, f); isDone || err != nil {
			return err
		}
		call.Point("read") // A callback that never reads must not keep the other tasks from running.
		if err := s.stream.awaitReadable(call); err != nil {
			return err
		}
	}
}

// readThroughPair calls f with a socketpair that holds what a read would return, and consumes what f has read.
func (s *stream) readThroughPair(call sched.Call, f func(uintptr) bool) (isDone bool, err error) {
	pool := &s.socket.network.descriptors
	pair, err := s.socket.network.takePair()
	if err != nil {
		return false, err
	}
	defer pool.putPair(pair)
	size, readError := 0, s.getReadError()
	if !s.received.isEmpty() {
		size = writeDescriptor(pair.model, pool.buffer[:s.peek(call, pool.buffer)])
	} else if readError != nil {
		if !errors.Is(readError, io.EOF) {
			writeDescriptor(pair.user, []byte{0}) // On Linux, to close with unread data causes ECONNRESET.
		}
		closeDescriptor(pair.model)
		pair.model = -1
	}
	isDone = f(uintptr(pair.user))
	if pair.model < 0 && isDone {
		_ = s.takeReadError(call) // The callback has seen it.
	} else if size > 0 {
		if size -= len(pool.drain(pair.user)); size > 0 && !s.socket.isClosed {
			s.consume(call, size)
		}
	}
	return isDone, nil
}

// RawWrite calls f until it returns true, and writes to s what f has written.
func (s *Socket) RawWrite(f func(uintptr) bool) error {
	call := s.beginCall("write")
	defer call.End()
	s.requireByteStream()
	pool := &s.network.descriptors
	for {
		if err := s.checkUsable(s.writeDeadline); err != nil {
			return err
		}
		pair, err := s.network.takePair()
		if err != nil {
			return err
		}
		isDone := f(uintptr(pair.user))
		data := pool.drain(pair.model)
		pool.putPair(pair)
		if _, err := s.stream.write(call, data); isDone || err != nil {
			return err
		}
		call.Point("write")
	}
}
