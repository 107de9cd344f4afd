package simnet

import (
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/socket"
	"github.com/settlesim/settle/sim"
)

// A Network controls the partitions of a run's network.
type Network struct {
	sim        *sim.Sim
	sockets    *socket.Network
	partitions *socket.Partitions
}

// New makes each process of the run a host, cuts the run off from the real network, and
// turns on the faults that the options name. Call it once, before any socket is opened.
// Under plain control it fails the run as unsupported.
func New(s *sim.Sim, options ...Option) *Network {
	set, err := newSettings(options)
	if err != nil {
		s.Misusef("simnet: %v", err)
	}
	sockets := socket.GetNetwork(s.Root().Sched())
	if sockets.IsIsolated() {
		s.Misusef("simnet: New is called twice; a run has one network, so give all the options to one call")
	}
	sockets.Isolate(set.faults)
	for _, a := range set.aliases {
		sockets.AddAlias(a.name, a.process)
		s.Cleanup(func() { s.ProcessNamed(a.process) }) // It is a misuse if the process was never declared.
	}
	n := &Network{sim: s, sockets: sockets, partitions: sockets.NewPartitions(socket.FakeName)}
	if set.needsTime() {
		s.UseTime()
	}
	if set.mayPartition {
		n.addPartitionSteps()
	}
	return n
}

// Partition separates a process from its peers, or from every other process if none is
// named, until [Network.Heal] or a drain. The root process is "test". A partition outlasts
// a restart.
//
// The bytes of a TCP connection wait meanwhile, and so do its close and its reset. A dial
// waits too, and fails with [syscall.ETIMEDOUT] after 127 seconds. Datagrams are lost.
func (n *Network) Partition(process string, peers ...string) { n.cut(process, peers, both) }

// PartitionOneWay is [Network.Partition] only for what sender sends to the receivers.
// Open connections still carry bytes the other way. No new one can be opened by either side.
func (n *Network) PartitionOneWay(sender string, receivers ...string) {
	n.cut(sender, receivers, outgoing)
}

// Heal ends every partition. The bytes that have waited arrive.
func (n *Network) Heal() { n.partitions.Heal() }

// The directions of a partition, as its process sees them. Histories store them.
const (
	both     = "both"
	outgoing = "outgoing"
	incoming = "incoming"
)

func (n *Network) listPeers(process string) []string {
	return slices.DeleteFunc(n.sockets.ListProcessNames(), func(name string) bool { return name == process })
}

func (n *Network) cut(process string, peers []string, direction string) {
	own := socket.Endpoint{Process: n.sim.ProcessNamed(process).Name()}
	if len(peers) == 0 {
		peers = n.listPeers(process)
	}
	if len(peers) == 0 || slices.Contains(peers, process) {
		n.sim.Misusef("simnet: a partition cannot separate the process %q from itself; put the other side in a process of its own", process)
	}
	var links []socket.Link
	for _, peer := range peers {
		other := socket.Endpoint{Process: n.sim.ProcessNamed(peer).Name()}
		if direction != incoming {
			links = append(links, socket.Link{From: own, To: other})
		}
		if direction != outgoing {
			links = append(links, socket.Link{From: other, To: own})
		}
	}
	arrow := map[string]string{both: " <-> ", outgoing: " -> ", incoming: " <- "}[direction]
	n.partitions.Cut(process+arrow+strings.Join(peers, ", "), links...)
}

// allPeers is the argument of a generated partition that stands for every other process.
const allPeers = "*"

func (n *Network) addPartitionSteps() {
	n.sim.UseSteps()
	n.sim.AddAction(sim.Action{
		Name: "partition", Target: socket.FakeName, Weight: 0.2,
		Ready: func() bool { return len(n.sockets.ListProcessNames()) > 1 },
		Do: func(step *sim.Step) {
			process := sim.Draw(step, "process", rapid.SampledFrom(n.sockets.ListProcessNames()))
			var peers []string
			if peer := sim.Draw(step, "from", rapid.SampledFrom(append([]string{allPeers}, n.listPeers(process)...))); peer != allPeers {
				peers = []string{peer}
			}
			n.cut(process, peers, sim.Draw(step, "direction", rapid.SampledFrom([]string{both, outgoing, incoming})))
		},
	})
	n.sim.AddAction(sim.Action{
		Name: "heal", Target: socket.FakeName, Weight: 0.4,
		Ready: n.partitions.IsActive,
		Do:    func(*sim.Step) { n.Heal() },
	})
}
