package socket

import (
	"context"
	"slices"
	"time"

	"github.com/settlesim/settle/sched"
)

// A node is what a partition knows of a socket. Names outlast a restart.
type node struct{ process, service string }

func (s *Socket) getNode() node { return node{s.owner.Name(), s.service} }

func (r route) getNode() node {
	if r.target != nil {
		return r.target.getNode()
	}
	return node{process: r.host}
}

// An Endpoint selects the sockets of a process, or the server's ends of a service's connections.
type Endpoint struct{ Process, Service string }

func (e Endpoint) selects(n node) bool {
	return e.Process != "" && e.Process == n.process || e.Service != "" && e.Service == n.service
}

// A Link is one direction between two endpoints.
type Link struct{ From, To Endpoint }

// Partitions is a set of cut links that heal together, at the latest when a drain starts.
// TCP packets wait at a cut link, and datagrams are lost.
type Partitions struct {
	network   *Network
	fake      string
	links     []Link
	endOutage func()
}

// NewPartitions returns an empty set, whose events belong to the named fake.
func (n *Network) NewPartitions(fake string) *Partitions { return &Partitions{network: n, fake: fake} }

// Cut cuts links, and records an event with description.
func (p *Partitions) Cut(description string, links ...Link) {
	n := p.network
	call := n.root.Peek(p.fake)
	defer call.End()
	n.deliverAll() // What has arrived by now is not held back.
	if !slices.Contains(n.partitions, p) {
		n.partitions = append(n.partitions, p)
		p.endOutage = n.scenario.Outage(p.Heal)
	}
	p.links = append(p.links, links...)
	call.Eventf("partitioned")
	call.Detail(func() string { return description })
}

// Heal restores all links of the set.
func (p *Partitions) Heal() {
	n := p.network
	call := n.root.Peek(p.fake)
	defer call.End()
	index := slices.Index(n.partitions, p)
	if index < 0 {
		return
	}
	call.Eventf("healed")
	n.partitions, p.links = slices.Delete(n.partitions, index, index+1), nil
	p.endOutage()
	n.healed.Wake()
	n.deliverAll()
}

// IsActive reports whether any link is cut.
func (p *Partitions) IsActive() bool {
	defer p.network.lock().End()
	return len(p.links) > 0
}

// Contains reports whether link is cut.
func (p *Partitions) Contains(link Link) bool {
	defer p.network.lock().End()
	return slices.Contains(p.links, link)
}

// deliverAll brings every connection up to date, and wakes those that wait for a delayed packet.
func (n *Network) deliverAll() {
	for _, s := range n.listSockets() {
		if s.stream != nil {
			if s.stream.deliver(); !s.stream.getNextArrival().IsZero() {
				s.wakeAll()
			}
		}
	}
}

func (n *Network) isCut(from, to node) bool {
	for _, p := range n.partitions {
		for _, link := range p.links {
			if link.From.selects(from) && link.To.selects(to) {
				return true
			}
		}
	}
	return false
}

// canHandshake reports whether packets pass in both directions.
func (n *Network) canHandshake(a, b node) bool { return !n.isCut(a, b) && !n.isCut(b, a) }

// AwaitHandshake blocks, in call, while a partition separates the process client from
// service. The function getServer names the process that serves it at the moment.
func (n *Network) AwaitHandshake(ctx context.Context, call sched.Call, client, service string, getServer func() string) error {
	for !n.isTerminated && !n.canHandshake(node{process: client}, node{getServer(), service}) {
		if err := call.Wait(ctx, &n.healed, time.Time{}); err != nil {
			return err
		}
	}
	return nil
}
