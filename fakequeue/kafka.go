package fakequeue

import (
	"cmp"
	"context"
	"errors"
	"hash/fnv"
	"slices"
	"time"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// The ways in which Kafka refuses a commit.
var (
	// ErrUnknownMember means that the member was dropped from its group. Its next
	// poll joins again.
	ErrUnknownMember = errors.New("fakequeue: unknown member")
	// ErrIllegalGeneration means that there has been a rebalance since.
	ErrIllegalGeneration = errors.New("fakequeue: illegal generation")
	// ErrRebalanceInProgress means that a rebalance is being completed.
	ErrRebalanceInProgress = errors.New("fakequeue: rebalance in progress")
)

var kafkaBroker = broker{title: "Kafka", features: groups | delayedNacks | confirmedAcks}

// A Kafka is one process's handle on a Kafka topic. Kafka keeps no state for each
// message: the topic is a log in each partition, and a [Group] stores one offset
// for each.
type Kafka[T any] struct {
	log     *log[T]
	process *sim.Process
}

// log is what all the handles on a topic share.
type log[T any] struct {
	store[T]
	rules      config
	partitions []partition
	groups     []*group
	keyless    int // messages that had no key
}

type partition struct {
	slots  []slot
	end    int64   // the offset of the next record
	hidden instant // by a delay, until then
}

type slot struct {
	offset int64
	id     int
}

// from returns the records at or after an offset.
func (p *partition) from(offset int64) []slot {
	i, _ := slices.BinarySearchFunc(p.slots, offset, func(s slot, offset int64) int { return cmp.Compare(s.offset, offset) })
	return p.slots[i:]
}

// A Record is a message at its place in a partition.
type Record[T any] struct {
	Message[T]
	Partition int
	Offset    int64
	// Generation is the group's when the record was fetched; see [Member.CommitIn].
	Generation int
}

// An Offset names the next record to read in a partition.
type Offset struct {
	Partition int
	Next      int64
}

// Done returns the offset to commit once the record is handled: the one after it.
func (r Record[T]) Done() Offset { return Offset{Partition: r.Partition, Next: r.Offset + 1} }

const maxPartitions = 10_000

// NewKafka returns an empty topic, bound to the root process. It survives crashes.
// Its groups start from its options.
func NewKafka[T any](s *sim.Sim, name string, partitions int, options ...Option) *Kafka[T] {
	l := &log[T]{rules: config{
		broker: &kafkaBroker, retryDelays: defaultRetryDelays, faults: faultsOf(1<<reorder | 1<<rebalance | 1<<slowRebalance),
		sessionTimeout: 45 * time.Second, maxPollInterval: 5 * time.Minute,
	}}
	l.rules.possible |= 1<<publishRetried | 1<<offsetGap
	l.rules.require(partitions > 0 && partitions <= maxPartitions, "a topic needs from 1 to 10,000 partitions")
	l.rules.apply(s, name, options)
	l.partitions = make([]partition, partitions)
	l.store = newStore[T](s, name, &l.rules, l)
	l.store.partitions = partitions
	return &Kafka[T]{log: l, process: s.Root()}
}

// For returns a handle bound to a process.
func (k *Kafka[T]) For(p *sim.Process) *Kafka[T] { return &Kafka[T]{log: k.log, process: p} }

// Partition sends a Kafka record to partition n, which counts from 0.
func Partition(n int) PublishOption {
	return func(e *envelope) { e.partition, e.placed = n, true }
}

// Publish appends a copy of the payload to a partition: the one that [Partition]
// names, or else the one that its [Key] hashes to, or else each in turn.
func (k *Kafka[T]) Publish(ctx context.Context, payload T, options ...PublishOption) error {
	_, err := k.log.publish(ctx, k.process.Sched(), payload, options)
	return err
}

// Published returns the payloads of all the records, in the order of publication.
func (k *Kafka[T]) Published() []T { return payloads(k.log.stored(k.process.Sched())) }

// Records returns the records of one partition.
func (k *Kafka[T]) Records(partition int) []Record[T] {
	l := k.log
	defer k.process.Sched().Peek(l.name).End()
	if partition < 0 || partition >= len(l.partitions) {
		l.sim.Misusef("fakequeue: %q has no partition %d", l.name, partition)
	}
	records := make([]Record[T], len(l.partitions[partition].slots))
	for i, s := range l.partitions[partition].slots {
		records[i] = l.record(partition, s, 0)
	}
	return records
}

func (l *log[T]) record(partition int, s slot, generation int) Record[T] {
	return Record[T]{Message: l.message(s.id), Partition: partition, Offset: s.offset, Generation: generation}
}

func (l *log[T]) refresh() {
	for _, g := range l.groups {
		g.refresh()
	}
}

func (l *log[T]) route(p *sched.Process, id int, e envelope) {
	call := p.Peek(l.name)
	defer call.End()
	part := &l.partitions[l.partitionFor(e)]
	if l.rules.strikes(call, offsetGap) {
		part.end++
	}
	part.add(id)
	if l.rules.strikes(call, publishRetried) {
		part.add(l.add(l.messages[id-1].Payload, e, time.Now()))
	}
	if lag := l.rules.holdUp(call); lag > 0 {
		part.hidden = max(part.hidden, later(now(), lag))
	}
	for _, g := range l.groups {
		g.news.Wake()
	}
}

func (p *partition) add(id int) {
	p.slots = append(p.slots, slot{offset: p.end, id: id})
	p.end++
}

func (l *log[T]) partitionFor(e envelope) int {
	switch {
	case e.placed:
		return e.partition
	case e.key == "":
		l.keyless++
		return (l.keyless - 1) % len(l.partitions)
	}
	h := fnv.New32a()
	_, _ = h.Write([]byte(e.key)) // a hash never fails
	return int(h.Sum32() % uint32(len(l.partitions)))
}
