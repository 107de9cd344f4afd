package socket

import (
	"bytes"
	"slices"
	"syscall"
	"time"

	"github.com/settlesim/settle/sched"
)

const (
	maxIPv4DatagramSize = 65507
	maxIPv6DatagramSize = 65527
	// datagramOverhead is what a datagram takes of a receive buffer, beside its payload.
	datagramOverhead = 768
	// reorderTimeout is how long a reordered datagram waits for a later one to overtake it.
	reorderTimeout = 100 * time.Millisecond
)

type datagram struct {
	data    []byte
	source  address
	arrival time.Time
	event   sched.Link
	// isReordered means that it arrives just after the next datagram, if that is sent before arrival.
	isReordered bool
}

// A datagramQueue holds the datagrams for one socket.
type datagramQueue struct {
	inFlight []datagram // They are in order of arrival.
	received queue[datagram]
	size     int       // It counts the bytes of both, with their overhead.
	senders  []*Socket // These Unix sockets wait for space.
	peer     *Socket   // It is what a Unix socket is connected to.
}

func (q *datagramQueue) deliver() {
	count := 0
	for ; count < len(q.inFlight) && hasArrived(q.inFlight[count].arrival); count++ {
		q.received.push(q.inFlight[count])
	}
	q.inFlight = slices.Delete(q.inFlight, 0, count)
}

// add puts d in flight, ahead of the reordered datagrams that would arrive later.
func (q *datagramQueue) add(d datagram) {
	q.deliver()
	q.size += len(d.data) + datagramOverhead
	index := len(q.inFlight)
	for index > 0 && q.inFlight[index-1].arrival.After(d.arrival) {
		index--
	}
	q.inFlight = slices.Insert(q.inFlight, index, d)
	if d.isReordered {
		return
	}
	overtaken := q.inFlight[index+1:]
	for i := range overtaken {
		if overtaken[i].isReordered {
			overtaken[i].isReordered, overtaken[i].arrival = false, d.arrival
		}
	}
	slices.SortStableFunc(overtaken, func(a, b datagram) int { return a.arrival.Compare(b.arrival) })
}

func (q *datagramQueue) wakeSenders() {
	for _, sender := range q.senders {
		sender.writable.Wake()
	}
	q.senders = nil
}

func (q *datagramQueue) discard() {
	q.inFlight, q.received, q.size = nil, queue[datagram]{}, 0
	q.wakeSenders()
}

func (s *Socket) receiveDatagram(call sched.Call, buffer []byte) (count int, isTruncated bool, source address, err error) {
	q := s.datagrams
	for {
		if err = s.checkUsable(s.readDeadline); err == nil {
			s.exitIfTerminated()
			err = s.takeError()
		}
		if err != nil {
			return 0, false, address{}, err
		}
		if q.deliver(); !q.received.isEmpty() {
			break
		}
		var arrival time.Time
		if len(q.inFlight) > 0 {
			arrival = q.inFlight[0].arrival
		}
		if err := waitFor(call, &s.readable, s.readDeadline, arrival); err != nil {
			return 0, false, address{}, err
		}
	}
	d := q.received.pop()
	q.size -= len(d.data) + datagramOverhead
	q.wakeSenders()
	call.Eventf("receive datagram:")
	call.Detail(func() string { return s.describeListener() + ", " + describeSize(len(d.data)) })
	call.Receives(d.event)
	count = copy(buffer, d.data)
	return count, count < len(d.data), d.source, nil
}

func (s *Socket) sendDatagram(call sched.Call, data []byte, sockaddr syscall.Sockaddr) (int, error) {
	destination := s.remote
	if sockaddr != nil {
		destination = parseSockaddr(sockaddr)
	}
	err := s.checkUsable(s.writeDeadline)
	switch {
	case err != nil:
	case s.isUnix():
		err = s.sendUnixDatagram(call, data, destination)
	default:
		err = s.sendUDP(call, data, destination)
	}
	if err != nil {
		return 0, err
	}
	return len(data), nil
}

// recordDatagram records that s sends data, and returns the datagram.
func (s *Socket) recordDatagram(call sched.Call, data []byte, source, destination address) datagram {
	call.Eventf("send datagram:")
	call.Detail(func() string { return s.describePath(destination) + ", " + describePayload(data) })
	return datagram{data: bytes.Clone(data), source: source, event: call.Sends()}
}

func (s *Socket) sendUDP(call sched.Call, data []byte, destination address) error {
	n := s.network
	switch ip := destination.ip; {
	case !ip.IsValid():
		return syscall.EDESTADDRREQ
	case ip.IsMulticast():
		n.AbortUnsupported("multicast")
	case destination.port == 0:
		return syscall.EINVAL
	case len(data) > maxIPv6DatagramSize || ip.Is4() && len(data) > maxIPv4DatagramSize:
		return syscall.EMSGSIZE
	case s.pendingError != nil:
		return s.takeError()
	case !n.isSimulated(s.socketType, destination):
		n.scenario.NoteExternal("dropped datagram to udp " + destination.String())
	}
	r := s.findRoute(destination)
	d := s.recordDatagram(call, data, address{ip: r.source, port: s.local.port}, destination)
	target := r.target
	switch {
	case r.host == "" || n.isCut(s.getNode(), r.getNode()):
		call.Detail(func() string { return "(lost: no route)" })
	case target == nil || target.remote != (address{}) && target.remote != d.source:
		call.Detail(func() string { return "(lost: port unreachable)" })
		if s.remote != (address{}) && !n.isCut(r.getNode(), s.getNode()) { // Only a connected socket gets ICMP errors.
			s.pendingError = syscall.ECONNREFUSED
			s.readable.Wake()
		}
	case target.datagrams.size >= target.receiveBufferSize:
		call.Detail(func() string { return "(lost: the receive buffer is full)" })
	case !call.Fault(n.faults.DatagramLost):
		if call.Fault(n.faults.DatagramDuplicated) {
			target.datagrams.add(d)
		}
		delay := call.Delay(n.faults.Latency)
		if d.isReordered = delay == 0 && call.Fault(n.faults.DatagramReordered); d.isReordered {
			delay = reorderTimeout
			call.Lasts(delay)
		}
		d.arrival = n.scheduleArrival(delay)
		target.datagrams.add(d)
		target.readable.Wake()
	}
	return nil
}

// sendUnixDatagram never loses data. It blocks while the receiver's buffer is full.
func (s *Socket) sendUnixDatagram(call sched.Call, data []byte, destination address) (err error) {
	target := s.datagrams.peer
	switch {
	case len(data) > s.sendBufferSize:
		return syscall.EMSGSIZE
	case target != nil:
	case destination == s.remote:
		return syscall.ENOTCONN
	default:
		if target, err = s.findUnixTarget(destination); err != nil {
			return err
		}
	}
	for q := target.datagrams; !target.isClosed && q.size >= target.receiveBufferSize; {
		s.exitIfTerminated()
		q.senders = append(q.senders, s)
		if err = waitFor(call, &s.writable, s.writeDeadline, time.Time{}); err == nil {
			err = s.checkUsable(s.writeDeadline)
		}
		if err != nil {
			return err
		}
	}
	switch peer := target.datagrams.peer; {
	case target.isClosed:
		s.datagrams.peer = nil
		return syscall.ECONNREFUSED
	case peer != nil && peer != s:
		return syscall.EPERM
	}
	target.datagrams.add(s.recordDatagram(call, data, s.local, destination))
	target.readable.Wake()
	return nil
}
