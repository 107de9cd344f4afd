package simhttp

import (
	"cmp"
	"container/list"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/settlesim/settle/internal/socket"
	"github.com/settlesim/settle/sched"
)

// RoundTrip sends a request to the service, whatever host its URL names, on behalf of the
// handle's process. See [Hosts] for a client that calls several.
//
// The faults are drawn on the calling task, to which saved histories anchor them.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	conn, err := s.connect(r)
	if err != nil {
		closeRequestBody(r)
		return nil, err
	}
	dial := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	transport := &http.Transport{DialContext: dial, DialTLSContext: dial, MaxIdleConnsPerHost: -1, Protocols: newHTTP1()}
	response, err := transport.RoundTrip(r)
	if err = s.receive(r.Context(), conn, response, err); err != nil {
		if response != nil {
			_ = response.Body.Close()
		}
		_ = conn.Close() // The transport may never have dialed.
		return nil, err
	}
	return response, nil
}

func closeRequestBody(r *http.Request) {
	if r.Body != nil {
		_ = r.Body.Close()
	}
}

func (s *Server) beginCall(operation string) sched.Call {
	return s.process.Sched().Call(sched.Op{On: s.name, Name: operation})
}

// connect opens the connection for r, and starts the tasks that will handle it.
func (s *Server) connect(r *http.Request) (*clientConn, error) {
	call := s.beginCall("request")
	defer call.End()
	ctx := r.Context()
	if ctx.Err() != nil {
		call.Eventf("request not sent")
		call.Detail(func() string { return "(" + ctx.Err().Error() + ")" })
		return nil, context.Cause(ctx)
	}
	s.addClient(s.process.Name())
	s.requestCount++
	x := &exchange{service: s.service, id: s.requestCount, client: s.process}
	call.Eventf("request %d:", x.id)
	if r.URL != nil {
		call.Detail(func() string { return cmp.Or(r.Method, http.MethodGet) + " " + r.URL.RequestURI() })
	}
	x.sent = call.Sends()
	if s.awaitPassage(ctx, call, s.process, x.arrival) != nil {
		return nil, x.recordError(call, getCause(ctx))
	}
	if !s.isServed() || call.Fault(s.faults.refused) {
		return nil, x.recordError(call, s.sockets.NewRefusedError(s.getHostName()))
	}
	x.openConnection()
	conn := &clientConn{Conn: x.clientEnd, exchange: x}
	if call.Fault(s.faults.hung) {
		conn.Blackhole()
		x.serverEnd.Abort()
		return conn, nil
	}
	x.arrival = s.drawArrival(call, s.faults.slowRequest)
	x.start()
	if call.Fault(s.faults.duplicate) {
		conn.duplicate = &exchange{service: s.service, id: x.id, client: x.client, sent: x.sent, isDuplicate: true}
		conn.duplicate.arrival = s.drawArrival(call, s.faults.slowRequest)
		conn.duplicate.openConnection()
		conn.duplicate.start()
	}
	return conn, nil
}

func (x *exchange) openConnection() {
	x.host = x.service.host
	x.clientEnd, x.serverEnd = x.service.sockets.OpenConnection(x.client.Sched(), x.host.Sched(), x.service.name)
}

// recordError records that the request fails, and returns err.
func (x *exchange) recordError(call sched.Call, err error) error {
	call.Eventf("request %d fails", x.id)
	call.Detail(func() string { return "(" + err.Error() + ")" })
	return err
}

// getCause returns the error of a wait that ctx has ended.
func getCause(ctx context.Context) error {
	return cmp.Or(context.Cause(ctx), context.Canceled) // A run that is discarded ends all waits.
}

// receive applies the faults of the way back to what the transport has returned.
func (s *Server) receive(ctx context.Context, conn *clientConn, response *http.Response, err error) error {
	call, x := s.beginCall("response"), conn.exchange
	defer call.End()
	switch {
	case err != nil:
		return x.recordError(call, err)
	case s.awaitPassage(ctx, call, s.process, s.drawArrival(call, s.faults.slowReply)) != nil:
		return x.recordError(call, getCause(ctx))
	case call.Fault(s.faults.replyLost):
		conn.Abort()
		return x.recordError(call, conn.WrapError("read", syscall.ECONNRESET))
	}
	if !conn.IsClosed() {
		conn.bodyEntry = s.openBodies.PushBack(openBody{response.Body, call.Task().Process()})
	}
	if x.stage == handling && response.StatusCode != http.StatusSwitchingProtocols && response.Body != http.NoBody {
		response.Body = streamedBody{response.Body, s}
	}
	return nil
}

// An openBody is the body of a reply whose connection is open.
type openBody struct {
	io.Closer
	process *sched.Process // The transport's goroutines belong to it, and Close waits for them.
}

// closeBodies closes the bodies that the program has left open, which would keep net/http's goroutines alive.
func (s *service) closeBodies() {
	call := s.sim.Root().Sched().Peek(s.name)
	var bodies []io.Closer
	for element := s.openBodies.Front(); element != nil; element = element.Next() {
		if body := element.Value.(openBody); body.process.Alive() {
			bodies = append(bodies, body)
		}
	}
	call.End()
	for _, body := range bodies {
		_ = body.Close()
	}
}

// A streamedBody is the body of a reply whose handler was still running when the client got its head.
type streamedBody struct {
	io.ReadCloser
	server *Server
}

func (b streamedBody) Read(buffer []byte) (int, error) {
	b.server.beginCall("read").End()
	return b.ReadCloser.Read(buffer)
}

// A clientConn is the client's end of an exchange's connection.
type clientConn struct {
	socket.Conn
	exchange  *exchange
	duplicate *exchange     // It gets a copy of every write, if it is not nil.
	bodyEntry *list.Element // It is the entry in service.openBodies, or nil.
}

func (c *clientConn) Write(data []byte) (int, error) {
	if c.duplicate != nil { // It comes first, since the reply to the original ends the writing.
		_, _ = c.duplicate.clientEnd.Write(data)
	}
	return c.Conn.Write(data)
}

func (c *clientConn) Close() error {
	s := c.exchange.service
	defer s.sim.Root().Sched().PeekLocked(s.name).End()
	if c.bodyEntry != nil {
		s.openBodies.Remove(c.bodyEntry)
	}
	if c.duplicate != nil {
		_ = c.duplicate.clientEnd.Close()
	}
	return c.Conn.Close()
}

// Hosts is a transport that picks another by the host of a request's URL, for a
// client that calls several services. A key is "host" or "host:port", in lower
// case. A request to any other host is an error.
type Hosts map[string]http.RoundTripper

// RoundTrip passes r on to the transport of its host.
func (h Hosts) RoundTrip(r *http.Request) (*http.Response, error) {
	for _, host := range [...]string{r.URL.Host, r.URL.Hostname()} {
		if t := h[strings.ToLower(host)]; t != nil {
			return t.RoundTrip(r)
		}
	}
	closeRequestBody(r)
	return nil, fmt.Errorf("simhttp: no service has the host %q; add it to simhttp.Hosts", r.URL.Host)
}
