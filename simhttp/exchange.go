package simhttp

import (
	"bytes"
	"container/list"
	"context"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/settlesim/settle/internal/socket"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// orphanTimeout is how long a handler runs before it learns that its request had no client
// from the start. It can do its work meanwhile, and a long poll still ends.
const orphanTimeout = time.Minute

// A stage says how far the server has come with an exchange.
type stage uint8

const (
	receiving stage = iota // net/http is reading the request.
	received               // The handler has not begun.
	handling
	handled // net/http is sending the rest of the reply.
)

// An exchange is the server's side of one request. A net/http server reads and writes its
// connection, but the handler runs on a task that is named after the service, because
// saved histories refer to that name.
type exchange struct {
	service      *service
	element      *list.Element // It is the entry in service.exchanges.
	id           int
	client, host *sim.Process
	isDuplicate  bool

	clientEnd, serverEnd socket.Conn
	arrival              time.Time
	cancelTime           time.Time // It is zero unless the request had no client when its handler began.
	sent                 sched.Link

	stage      stage
	isAborted  bool // The handler has not returned normally, so the connection is dropped.
	isComplete bool // net/http has finished with the connection.
	isHijacked bool
	hasStatus  bool // The final status line has been written.
	changed    sched.Signal
	writer     http.ResponseWriter
	request    *http.Request
}

func (x *exchange) isOrphan() bool { return x.isDuplicate || x.clientEnd.IsClosed() }

func (x *exchange) beginCall(operation string) sched.Call {
	return x.host.Sched().Call(sched.Op{On: x.service.name, Name: operation})
}

// start starts the task that handles the request.
func (x *exchange) start() {
	x.element = x.service.exchanges.PushBack(x)
	handler := x.service.handler
	x.host.Go(x.service.name, func() {
		x.startServer()
		defer x.release(true) // The handler may panic, or end its goroutine.
		x.finish(!x.awaitRequest() || x.callHandler(handler))
	})
}

func (x *exchange) startServer() {
	defer x.host.Sched().Peek(x.service.name).End()
	ctx := x.service.sim.Root().Sched().Context()
	server := &http.Server{
		Handler: http.HandlerFunc(x.dispatch), ConnState: x.observeState, Protocols: newHTTP1(),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	_ = server.Serve(&singleListener{conn: serverConn{x.serverEnd, x}}) // It returns once it has started the connection's goroutine.
}

func newHTTP1() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &protocols
}

// dispatch is net/http's handler. It passes the request to the exchange's task, and waits for that.
func (x *exchange) dispatch(w http.ResponseWriter, r *http.Request) {
	call := x.beginCall("dispatch")
	defer call.End()
	if x.stage == receiving {
		x.writer, x.request, x.stage = w, r, received
		x.changed.Wake()
	}
	if !x.waitUntil(call, func() bool { return x.stage == handled }) || x.isAborted {
		panic(http.ErrAbortHandler)
	}
}

// observeState is net/http's ConnState hook.
func (x *exchange) observeState(_ net.Conn, state http.ConnState) {
	if state == http.StateIdle || state == http.StateHijacked || state == http.StateClosed {
		defer x.service.sim.Root().Sched().Peek(x.service.name).End()
		x.isComplete, x.isHijacked = true, x.isHijacked || state == http.StateHijacked
		x.changed.Wake()
	}
}

// waitUntil blocks until isMet. It returns false if the run was discarded first.
func (x *exchange) waitUntil(call sched.Call, isMet func() bool) bool {
	for !isMet() {
		if call.Wait(context.Background(), &x.changed, time.Time{}) != nil {
			return false
		}
	}
	return true
}

// awaitRequest reports whether the request reaches the handler.
func (x *exchange) awaitRequest() bool {
	call := x.beginCall("handle")
	defer call.End()
	if x.service.awaitPassage(context.Background(), call, x.client, x.arrival) != nil ||
		!x.waitUntil(call, func() bool { return x.stage == received || x.isComplete }) || x.stage != received {
		return false
	}
	if !x.host.Running() {
		x.serverEnd.Abort()
		return false
	}
	if x.stage = handling; x.isOrphan() {
		x.cancelTime = time.Now().Add(orphanTimeout)
	}
	call.Eventf("handle request %d", x.id)
	call.Receives(x.sent)
	return true
}

// callHandler reports whether the handler asked to drop the connection. Any other panic fails the run.
func (x *exchange) callHandler(handler http.Handler) (isAborted bool) {
	request := x.request
	if !x.cancelTime.IsZero() {
		ctx, cancel := context.WithCancel(context.WithoutCancel(request.Context()))
		defer cancel()
		defer time.AfterFunc(orphanTimeout, cancel).Stop()
		request = request.WithContext(ctx)
	}
	defer func() {
		value := recover()
		if isAborted = value == any(http.ErrAbortHandler); value != nil && !isAborted {
			panic(value)
		}
	}()
	handler.ServeHTTP(x.writer, request)
	return false
}

// finish has net/http end the reply, and closes the connection afterwards. The task lives
// until then, so that a process which is stopped is not down before its replies are sent.
func (x *exchange) finish(isAborted bool) {
	call := x.beginCall("reply")
	defer call.End()
	if isAborted && x.stage == handling {
		call.Eventf("drop the connection of request %d", x.id)
	}
	x.release(isAborted)
	if x.waitUntil(call, func() bool { return x.isComplete }); !x.isHijacked {
		_ = x.serverEnd.Close() // net/http may have closed it.
	}
}

// release lets net/http continue after the handler. Only its first call has an effect.
func (x *exchange) release(isAborted bool) {
	defer x.host.Sched().Peek(x.service.name).End()
	if x.stage != handled {
		x.stage, x.isAborted = handled, isAborted
		x.changed.Wake()
		x.service.exchanges.Remove(x.element)
	}
}

// A serverConn is the server's end of an exchange's connection.
type serverConn struct {
	socket.Conn
	exchange *exchange
}

// Write offers the scheduling point "flush" while the handler runs, and records the reply's status.
func (c serverConn) Write(data []byte) (int, error) {
	c.exchange.observeWrite(data)
	return c.Conn.Write(data)
}

func (x *exchange) observeWrite(data []byte) {
	call := x.host.Sched().Peek(x.service.name)
	defer call.End()
	if x.stage == handling && !x.isHijacked {
		x.beginCall("flush").End()
	}
	if status := parseStatus(data); !x.hasStatus && status != 0 {
		x.hasStatus = status >= http.StatusOK || status == http.StatusSwitchingProtocols
		call.Eventf("reply %d to request %d", status, x.id)
	}
}

// parseStatus returns the code of the status line with which data starts, or 0.
func parseStatus(data []byte) int {
	const codeSize = 3
	rest, ok := bytes.CutPrefix(data, []byte("HTTP/1.1 "))
	if !ok || len(rest) < codeSize {
		return 0
	}
	status, _ := strconv.Atoi(string(rest[:codeSize]))
	return status
}

// A singleListener accepts one connection, and is closed from then on.
type singleListener struct {
	conn       net.Conn
	isAccepted bool
}

func (l *singleListener) Accept() (net.Conn, error) {
	if l.isAccepted {
		return nil, net.ErrClosed
	}
	l.isAccepted = true
	return l.conn, nil
}

func (l *singleListener) Close() error   { return nil }
func (l *singleListener) Addr() net.Addr { return l.conn.LocalAddr() }
