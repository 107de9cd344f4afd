package simhttp

import (
	"cmp"
	"container/list"
	"fmt"
	"net/http"
	"time"

	"github.com/settlesim/settle/internal/socket"
	"github.com/settlesim/settle/sim"
)

// A Server is one HTTP service, as one process sees it: that process may serve it, or send it requests.
type Server struct {
	*service
	process *sim.Process
}

// A service is what all handles share.
type service struct {
	sim        *sim.Sim
	name       string
	faults     faults
	sockets    *socket.Network
	partitions *socket.Partitions
	clients    []string

	host    *sim.Process // It is the latest process that called Serve, or nil.
	handler http.Handler

	requestCount int
	exchanges    list.List // It holds each *exchange whose handler has not ended.
	openBodies   list.List // It holds each openBody.
}

// New returns a service that nobody serves yet, bound to the root process. The name stands
// for it in reports and histories.
func New(s *sim.Sim, name string, options ...Option) *Server {
	if name == "" {
		s.Misusef("simhttp: a service needs a name, for reports and histories")
	}
	sockets := socket.GetNetwork(s.Root().Sched())
	shared := &service{sim: s, name: name, sockets: sockets, partitions: sockets.NewPartitions(name)}
	var err error
	if shared.faults, err = newFaults(options); err != nil {
		shared.failMisuse(err.Error())
	}
	f := &shared.faults
	if f.mayPartition {
		shared.addPartitionSteps()
	}
	if f.mayPartition || f.hung.Odds > 0 || f.slowReply.Odds > 0 {
		s.UseTime()
	}
	s.AddBacklog(shared.getBacklog)
	sockets.OnTerminate(shared.closeBodies)
	return &Server{service: shared, process: s.Root()}
}

// For returns the service as process p sees it.
func (s *Server) For(p *sim.Process) *Server { return &Server{service: s.service, process: p} }

// Serve has h handle the service's requests, from now until the handle's process stops or
// crashes, and returns. While no process serves, requests are refused. A process that is
// stopped finishes the requests that it has begun.
func (s *Server) Serve(h http.Handler) {
	defer s.process.Sched().Peek(s.name).End()
	switch {
	case h == nil:
		s.failMisuse("Serve needs a handler")
	case s.host == s.process || s.isServed():
		s.failMisuse(fmt.Sprintf("the process %q serves it already; make a service for each replica", s.host.Name()))
	}
	s.host, s.handler = s.process, h
	s.process.Sched().OnCrash(func() {
		for element := s.exchanges.Front(); element != nil; {
			x := element.Value.(*exchange)
			if element = element.Next(); x.host == s.process {
				s.exchanges.Remove(x.element)
			}
		}
	})
}

// Client returns a client whose transport is s. It has no timeout until you set one.
func (s *Server) Client() *http.Client {
	defer s.process.Sched().Peek(s.name).End()
	s.addClient(s.process.Name())
	return &http.Client{Transport: s}
}

func (s *service) isServed() bool { return s.host != nil && s.host.Running() }

// getHostName returns the name of the process that serves or last served, or "".
func (s *service) getHostName() string {
	if s.host == nil {
		return ""
	}
	return s.host.Name()
}

// getBacklog counts the requests that no client waits for. A drain waits for the others as
// far as it waits for their clients, so a long poll does not prevent quiescence.
func (s *service) getBacklog() sim.Backlog {
	defer s.sim.Root().Sched().Peek(s.name).End()
	backlog, now := sim.Backlog{Name: s.name}, time.Now()
	for element := s.exchanges.Front(); element != nil; element = element.Next() {
		x := element.Value.(*exchange)
		if x.isOrphan() {
			backlog.Items++
		}
		if next := cmp.Or(x.cancelTime, x.arrival); next.After(now) && (backlog.Next.IsZero() || next.Before(backlog.Next)) {
			backlog.Next = next
		}
	}
	return backlog
}

// failMisuse fails the run, and does not return.
func (s *service) failMisuse(text string) { s.sim.Misusef("simhttp %s: %s", s.name, text) }
