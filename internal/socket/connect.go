package socket

import (
	"context"
	"net/netip"
	"syscall"
	"time"

	"github.com/settlesim/settle/sched"
)

// connectTimeout is how long Linux sends a SYN again before it gives up.
const connectTimeout = 127 * time.Second

// Listen is listen(2). The queue of connections has no limit.
func (s *Socket) Listen() {
	call := s.getCaller().Peek(FakeName)
	defer call.End()
	s.pending, s.readable.ForWork = &queue[*Socket]{}, true
	call.Eventf("listen")
	call.Detail(s.describeListener)
}

// Accept is accept(2). It blocks, and returns a *Socket of the calling process.
func (s *Socket) Accept() (any, error) {
	call := s.beginCall("accept")
	defer call.End()
	for {
		if err := s.checkUsable(s.readDeadline); err != nil {
			return nil, err
		}
		s.exitIfTerminated()
		if !s.pending.isEmpty() {
			accepted := s.pending.pop()
			s.network.setOwner(accepted, s.getCaller())
			return accepted, nil
		}
		if err := waitFor(call, &s.readable, s.readDeadline, time.Time{}); err != nil {
			return nil, err
		}
	}
}

// Connect is connect(2). It blocks until the connection is established or ctx ends.
func (s *Socket) Connect(ctx context.Context, sockaddr syscall.Sockaddr) error {
	call := s.beginCall("connect")
	defer call.End()
	destination := parseSockaddr(sockaddr)
	err := ctx.Err()
	switch {
	case err != nil:
	case s.datagrams != nil:
		err = s.connectDatagrams(destination)
	case s.isUnix():
		err = s.connectUnix(destination)
	default:
		err = s.connectTCP(ctx, call, destination)
	}
	if err != nil {
		call.Eventf("connect fails:")
		call.Detail(func() string { return s.describePath(destination) + ": " + err.Error() })
	} else if s.stream != nil {
		s.stream.recordEvent(call, "connection %d: connect", s.stream.describe)
	}
	return err
}

func (s *Socket) connectUnix(destination address) error {
	listener, err := s.findUnixTarget(destination)
	if err != nil {
		return err
	}
	return s.enqueueAt(listener, listener.local)
}

func (s *Socket) connectTCP(ctx context.Context, call sched.Call, destination address) error {
	n := s.network
	if s.findRoute(destination).host == "" {
		return syscall.EHOSTUNREACH
	}
	timeout, arrival := time.Now().Add(connectTimeout), n.scheduleArrival(call.Delay(n.faults.Latency))
	for {
		r := s.findRoute(destination)
		var err error
		switch {
		case n.isTerminated:
			return syscall.ECONNREFUSED
		case !hasArrived(arrival):
			err = call.Wait(ctx, nil, arrival)
		case !n.canHandshake(s.getNode(), r.getNode()):
			if hasArrived(timeout) {
				return syscall.ETIMEDOUT
			}
			err = call.Wait(ctx, &n.healed, timeout)
		case r.target == nil || call.Fault(n.faults.Refused):
			return syscall.ECONNREFUSED
		default:
			if s.local.ip = r.source; s.local.port == 0 {
				s.local.port = n.bindings.allocateClientPort()
			}
			return s.enqueueAt(r.target, r.destination)
		}
		if err != nil {
			return err
		}
	}
}

// enqueueAt connects s to a new socket that has the address remote, and that waits for listener to accept it.
func (s *Socket) enqueueAt(listener *Socket, remote address) error {
	if listener.pending == nil {
		return syscall.ECONNREFUSED
	}
	peer := s.network.addSocket(listener.owner, listener.family, listener.socketType)
	peer.local = remote
	s.network.join(s, peer)
	listener.pending.push(peer)
	listener.readable.Wake()
	return nil
}

// join makes client and server the two ends of a connection.
func (n *Network) join(client, server *Socket) {
	n.connectionCount++
	client.remote, server.remote = server.local, client.local
	client.stream = &stream{socket: client, id: n.connectionCount}
	server.stream = &stream{socket: server, id: n.connectionCount, isServer: true, peer: client.stream}
	client.stream.peer = server.stream
}

func (s *Socket) connectDatagrams(destination address) error {
	if s.isUnix() {
		target, err := s.findUnixTarget(destination)
		if err == nil {
			s.remote, s.datagrams.peer = target.local, target
		}
		return err
	}
	r := s.findRoute(destination)
	if s.binding == nil {
		if err := s.bind(address{ip: netip.IPv6Unspecified()}); err != nil {
			return err
		}
	}
	s.local.ip, s.remote = r.source, r.destination
	return nil
}
