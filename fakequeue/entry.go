package fakequeue

type state uint8

const (
	waiting state = iota // for its time, for its key or for a consumer
	leased
	acked
	dropped // a dead letter, too old, or a duplicate that has had its turn
)

// An entry is a message in one subscription, or a duplicate of one.
type entry struct {
	id        int
	due       instant // of its first delivery, at the earliest
	place     int64
	state     state
	overdue   bool // its retention ran out while a channel held it
	attempts  int
	duplicate int    // of which attempt, or 0
	latest    *lease // nil before the first delivery

	lane       *lane // nil if its order does not matter
	prev, next *entry

	heap  *entries
	index int
	rank  int64
}

func (e *entry) done() bool { return e.state >= acked }

// A lane lists the open messages of one key, in order.
type lane struct {
	key        string
	head, tail *entry
	busy       int // leases and duplicates, which hold the head back
}

// A lease is one delivery of an entry.
type lease struct {
	entry   *entry
	attempt int
	start   instant
	channel *channel // nil unless the broker has them
	settled bool     // its consumer has tried to ack, nack or reject it
}

func (l *lease) live() bool { return l.entry.state == leased && l.entry.latest == l }

func (e *entry) leaveLane() {
	if e.prev == nil {
		e.lane.head = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		e.lane.tail = e.prev
	} else {
		e.next.prev = e.prev
	}
}

func (e *entry) hold(n int) {
	if e.lane != nil {
		e.lane.busy += n
	}
}

// follower returns the next message of e's key, if one batch may hold them both.
func (e *entry) follower() *entry {
	if next := e.next; next != nil && next.state == waiting && next.heap == nil {
		return next
	}
	return nil
}
