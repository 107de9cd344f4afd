package socket

import (
	"container/list"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/sched"
)

// FakeName stands for the network in reports and histories.
const FakeName = "net"

// Faults holds the faults of TCP and UDP sockets. Unix sockets have none.
type Faults struct {
	Refused, Reset, Blackhole, ShortRead                sched.Fault
	DatagramLost, DatagramReordered, DatagramDuplicated sched.Fault
	Latency                                             sched.Delay
}

// NewFaults returns faults that are all off. Histories store their names.
func NewFaults() Faults {
	return Faults{
		Refused:            sched.Fault{Name: "refused"},
		Reset:              sched.Fault{Name: "reset"},
		Blackhole:          sched.Fault{Name: "blackhole"},
		ShortRead:          sched.Fault{Name: "short read"},
		DatagramLost:       sched.Fault{Name: "datagram lost"},
		DatagramReordered:  sched.Fault{Name: "datagram reordered"},
		DatagramDuplicated: sched.Fault{Name: "datagram duplicated"},
		Latency:            sched.Delay{Name: "latency", Most: time.Second},
	}
}

// A Network holds the sockets of one run. Calls on fakes guard its state.
type Network struct {
	run      *engine.Run
	scenario Scenario
	root     *sched.Process
	faults   Faults

	isHooked     bool // Package net uses this network.
	isIsolated   bool
	isAttached   bool
	isTerminated bool

	sockets         list.List // It holds the open sockets, the oldest first.
	connectionCount int
	watched         map[*sched.Process]bool // A crash of these processes closes their sockets.
	arrivals        []time.Time             // These are the arrival times of delayed packets.

	hosts         hostTable
	bindings      bindingTable
	files         fileTable
	descriptors   descriptorPool
	partitions    []*Partitions
	healed        sched.Signal
	externalReads []*externalRead
	onTerminate   []func()
	locals        map[any][]processLocal
}

// lock begins a call that is no scheduling point.
func (n *Network) lock() sched.Call { return n.root.Peek(FakeName) }

// Isolate makes each process a host, sets the faults, and cuts the run off from the real network.
// If package net does not use the network, it fails the run and does not return.
func (n *Network) Isolate(faults Faults) {
	defer n.lock().End()
	if !n.isHooked {
		n.abortUnsupported("simnet", "simnet needs simulated sockets, which only full control has")
	}
	n.isIsolated, n.faults = true, faults
}

// IsIsolated reports whether [Network.Isolate] has been called.
func (n *Network) IsIsolated() bool {
	defer n.lock().End()
	return n.isIsolated
}

// AbortUnsupported fails the run, because the model lacks feature. It does not return.
func (n *Network) AbortUnsupported(feature string) {
	n.abortUnsupported(feature, "simulated sockets do not support "+feature+"; put that code behind an interface, and give it a fake")
}

// setOwner gives s to process, whose crash will close it.
func (n *Network) setOwner(s *Socket, process *sched.Process) {
	s.owner = process
	if n.watched[process] {
		return
	}
	if n.watched == nil {
		n.watched = map[*sched.Process]bool{}
	}
	n.watched[process] = true
	process.OnCrash(func() { n.closeSocketsOf(process) })
}

func (n *Network) closeSocketsOf(crashed *sched.Process) {
	for _, s := range n.listSockets() {
		if s.writer == crashed {
			s.unlockWrites()
		}
		if s.owner == crashed && !s.isClosed {
			s.release(true)
		}
	}
}

// listSockets returns the open sockets, the oldest first.
func (n *Network) listSockets() []*Socket {
	sockets := make([]*Socket, 0, n.sockets.Len())
	for element := n.sockets.Front(); element != nil; element = element.Next() {
		sockets = append(sockets, element.Value.(*Socket))
	}
	return sockets
}

// scheduleArrival returns the arrival time of a packet that is sent now. It is zero if delay is.
func (n *Network) scheduleArrival(delay time.Duration) time.Time {
	if delay == 0 {
		return time.Time{}
	}
	arrival := time.Now().Add(delay)
	if len(n.arrivals) == cap(n.arrivals) {
		n.arrivals = slices.DeleteFunc(n.arrivals, hasArrived)
	}
	n.arrivals = append(n.arrivals, arrival)
	n.scenario.Deadline(arrival)
	return arrival
}

func hasArrived(arrival time.Time) bool { return arrival.IsZero() || !time.Now().Before(arrival) }

// GetBacklog returns the number of delayed packets, and the time at which the next arrives.
func (n *Network) GetBacklog() (packetCount int, next time.Time) {
	defer n.lock().End()
	if n.arrivals = slices.DeleteFunc(n.arrivals, hasArrived); len(n.arrivals) == 0 {
		return 0, time.Time{}
	}
	return len(n.arrivals), slices.MinFunc(n.arrivals, time.Time.Compare)
}

// terminate ends the goroutines that are alive only because a socket is open, so that
// those which remain are leaks. Each connection reads as closed by its peer, which every
// program has to expect. No such event exists for a listener or a datagram socket, and
// programs treat their errors as fatal, so a goroutine that waits on one exits instead.
func (n *Network) terminate() {
	for _, f := range n.disconnectAll() {
		f()
	}
}

// OnTerminate has f called after the run's last cleanup, if a socket was ever opened.
func (n *Network) OnTerminate(f func()) {
	defer n.lock().End()
	n.onTerminate = append(n.onTerminate, f)
}

func (n *Network) disconnectAll() (callbacks []func()) {
	defer n.lock().End()
	n.isTerminated = true
	for _, s := range n.listSockets() {
		if s.stream != nil {
			s.stream.disconnect()
		}
		s.wakeAll()
	}
	n.healed.Wake()
	return n.onTerminate
}

// ListProcessNames returns the names of the processes declared so far, the root's first.
func (n *Network) ListProcessNames() []string { return n.scenario.ListProcessNames() }

// Release frees the real descriptors and files that stand in for sockets. It is called
// after the run, outside its bubble.
func (n *Network) Release() {
	n.descriptors.closeAll()
	n.files.removeAll()
}

type processLocal struct {
	process *sched.Process
	value   any
}

// GetProcessLocal returns the calling process's value for key, which create makes at the
// first call. Neither has a scheduling point.
func (n *Network) GetProcessLocal(key any, create func() any) any {
	defer n.lock().End()
	process := n.getCurrentProcess()
	for _, local := range slices.Backward(n.locals[key]) {
		if local.process == process {
			return local.value
		}
	}
	if n.locals == nil {
		n.locals = map[any][]processLocal{}
	}
	value := create()
	n.locals[key] = append(n.locals[key], processLocal{process, value})
	return value
}

// ListProcessLocals returns the values for key of the processes that have not crashed.
func (n *Network) ListProcessLocals(key any) (values []any) {
	defer n.lock().End()
	for _, local := range n.locals[key] {
		if local.process.Alive() {
			values = append(values, local.value)
		}
	}
	return values
}
