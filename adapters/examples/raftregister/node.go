// Package raftregister is an integer register, replicated by hashicorp/raft over TCP.
//
// It imports nothing of Settle. Its test partitions and crashes three nodes, and checks
// that reads and writes are linearizable.
package raftregister

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const (
	port       = "7000"
	rpcTimeout = 10 * time.Second
)

// Storage is the state of a node that survives a crash.
type Storage struct {
	Log       raft.LogStore
	Stable    raft.StableStore
	Snapshots raft.SnapshotStore
}

// A Config describes one node.
type Config struct {
	// Host is this node's host name. Members lists all host names, including Host.
	Host    string
	Members []string
	Storage Storage
	// SkipsCommitWait turns on the seeded bug: Write returns when the leader has accepted
	// the entry, before a quorum has it, so a change of leader can discard the write.
	SkipsCommitWait bool
}

// A Node is one replica of the register.
type Node struct {
	raft            *raft.Raft
	state           stateMachine
	skipsCommitWait bool
}

// Start listens on port 7000 and joins the cluster, which it bootstraps if config.Storage is empty.
func Start(config Config) (*Node, error) {
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(config.Host, port))
	if err != nil {
		return nil, err
	}
	transport, err := raft.NewTCPTransport(":"+port, address, 2, rpcTimeout, io.Discard)
	if err != nil {
		return nil, err
	}
	node := &Node{skipsCommitWait: config.SkipsCommitWait}
	if node.raft, err = startRaft(config, &node.state, transport); err != nil {
		return nil, errors.Join(err, transport.Close())
	}
	return node, nil
}

func startRaft(config Config, state raft.FSM, transport raft.Transport) (*raft.Raft, error) {
	options := raft.DefaultConfig()
	options.LocalID, options.LogLevel = raft.ServerID(config.Host), "off"
	options.HeartbeatTimeout, options.ElectionTimeout = 10*time.Second, 10*time.Second
	options.LeaderLeaseTimeout, options.CommitTimeout = 10*time.Second, 5*time.Second

	var cluster raft.Configuration
	for _, host := range config.Members {
		address := raft.ServerAddress(net.JoinHostPort(host, port))
		cluster.Servers = append(cluster.Servers, raft.Server{ID: raft.ServerID(host), Address: address})
	}
	storage := config.Storage
	err := raft.BootstrapCluster(options, storage.Log, storage.Stable, storage.Snapshots, transport, cluster)
	if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
		return nil, err
	}
	return raft.NewRaft(options, state, storage.Log, storage.Stable, storage.Snapshots, transport)
}

// IsLeader reports whether the node is in the leader state. Two nodes can be, in different terms.
func (n *Node) IsLeader() bool { return n.raft.State() == raft.Leader }

// Write sets the register. After an error, the write may still take effect.
func (n *Node) Write(value int64) error {
	command, err := json.Marshal(value)
	if err != nil {
		return err
	}
	future := n.raft.Apply(command, rpcTimeout)
	if n.skipsCommitWait && n.IsLeader() {
		return nil
	}
	return future.Error()
}

// Read returns the register's value. It fails on a node that is not the leader.
func (n *Node) Read() (int64, error) {
	// A barrier needs a quorum, and returns when all earlier entries have been applied.
	if err := n.raft.Barrier(rpcTimeout).Error(); err != nil {
		return 0, err
	}
	return n.state.value.Load(), nil
}

// Close stops the node and closes its transport.
func (n *Node) Close() error { return n.raft.Shutdown().Error() }

// A stateMachine is a raft.FSM whose log entries and snapshots are each a JSON integer.
type stateMachine struct{ value atomic.Int64 }

func (m *stateMachine) Apply(entry *raft.Log) any { return m.decodeValue(entry.Data) }

func (m *stateMachine) Snapshot() (raft.FSMSnapshot, error) { return snapshot(m.value.Load()), nil }

func (m *stateMachine) Restore(reader io.ReadCloser) error {
	data, err := io.ReadAll(reader)
	if err != nil {
		return err
	}
	return m.decodeValue(data)
}

func (m *stateMachine) decodeValue(data []byte) error {
	var value int64
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	m.value.Store(value)
	return nil
}

type snapshot int64

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := json.NewEncoder(sink).Encode(s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
