package simhttp

import (
	"context"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/socket"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// Partition cuts the named process off from the service, until [Server.Heal] or a drain.
// The root process is "test". Requests and replies wait in the meantime, as TCP's do, so a
// client sees only its own timeout. A new request whose client gives up first is never handled.
func (s *Server) Partition(process string) { s.partition(s.sim.ProcessNamed(process).Name()) }

// Heal ends every partition of the service.
func (s *Server) Heal() { s.partitions.Heal() }

// getLink returns the link from a process to the service.
func (s *service) getLink(process string) socket.Link {
	return socket.Link{From: socket.Endpoint{Process: process}, To: socket.Endpoint{Service: s.name}}
}

func (s *service) partition(process string) {
	link := s.getLink(process)
	s.partitions.Cut("from "+process, link, socket.Link{From: link.To, To: link.From})
}

// addClient notes a process that a generated partition may cut off.
func (s *service) addClient(process string) {
	if !slices.Contains(s.clients, process) {
		s.clients = append(s.clients, process)
	}
}

func (s *service) listConnectedClients() []string {
	return slices.DeleteFunc(slices.Clone(s.clients), func(process string) bool { return s.partitions.Contains(s.getLink(process)) })
}

func (s *service) addPartitionSteps() {
	s.sim.UseSteps()
	s.sim.AddAction(sim.Action{
		Name: "partition", Target: s.name, Weight: 0.2,
		Ready: func() bool { return len(s.listConnectedClients()) > 0 },
		Do:    func(step *sim.Step) { s.partition(sim.Draw(step, "from", rapid.SampledFrom(s.listConnectedClients()))) },
	})
	s.sim.AddAction(sim.Action{
		Name: "heal", Target: s.name, Weight: 0.4,
		Ready: s.partitions.IsActive,
		Do:    func(*sim.Step) { s.partitions.Heal() },
	})
}

// awaitPassage blocks until the time arrival, and then while a partition separates client from the service.
func (s *service) awaitPassage(ctx context.Context, call sched.Call, client *sim.Process, arrival time.Time) error {
	for time.Now().Before(arrival) {
		if err := call.Wait(ctx, nil, arrival); err != nil {
			return err
		}
	}
	return s.sockets.AwaitHandshake(ctx, call, client.Name(), s.name, s.getHostName)
}
