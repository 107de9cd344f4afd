package socket

import (
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/rt"
	"github.com/settlesim/settle/sched"
)

// This file holds all that the model needs beyond the API for the authors of fakes.

// A Scenario is what a network needs of package sim, which imports this one.
type Scenario interface {
	// ListProcessNames returns the names of the processes declared so far, the root's first.
	ListProcessNames() []string
	// Attach is called before the first socket is opened. From then on, drains must ask [Network.GetBacklog].
	Attach()
	// NoteExternal notes an operation that was not simulated, such as "dial tcp 127.0.0.1:5432".
	NoteExternal(operation string)
	Deadline(time.Time)
	Outage(heal func()) (over func())
}

// Install gives run an empty network, which changes nothing in the run until a socket is
// opened. The caller must be the run's first task, and must Release the network.
func Install(run *engine.Run, scenario Scenario) *Network {
	n := &Network{run: run, scenario: scenario, root: (*sched.Process)(run.Root()), faults: NewFaults()}
	run.Network = n
	n.isHooked = run.Capabilities().ControlsRuntime && rt.SetNetwork(n)
	return n
}

// GetNetwork returns the network of the run that process is part of.
func GetNetwork(process *sched.Process) *Network {
	return (*engine.Process)(process).Run().Network.(*Network)
}

// getCurrentProcess returns the process of the calling task. Under plain control it may return nil.
func (n *Network) getCurrentProcess() *sched.Process {
	if task := n.run.CurrentTask(); task != nil {
		return (*sched.Process)(task.Process())
	}
	return nil
}

// attach is called before the first socket is opened.
func (n *Network) attach() {
	n.isAttached = true
	n.run.CleanupLast(n.terminate)
	n.scenario.Attach()
}

// setBeforeIdle has f called whenever no task can run, before time passes.
func (n *Network) setBeforeIdle(f func()) { n.run.BeforeIdle = f }

// abortUnsupported fails the run as unsupported. It does not return.
func (n *Network) abortUnsupported(name, message string) {
	n.run.Abort(record.Failure{Kind: record.Unsupported, Name: name, Message: message})
}
