package zoo

import (
	"context"
	"time"
)

// An Event is a fact about one aggregate.
type Event struct {
	Key string
	Seq int // among the events of its key
}

// A Row is an event in the outbox.
type Row struct {
	ID    int64 // drawn by the insert
	Tx    int64 // the transaction that inserted it
	Event Event
	Sent  bool
}

// A Query selects rows of the outbox, in the order of their ids.
type Query struct {
	After      int64 // only greater ids
	Unsent     bool
	Due        bool // not postponed
	InOrder    bool // not behind an unsent row of its key that was left out
	SkipLocked bool // FOR UPDATE SKIP LOCKED
	Limit      int
}

// A DB is a database with an outbox, at READ COMMITTED.
type DB interface {
	// InTx calls f in a transaction. Statements that are given f's context, those of
	// a [Table] included, are part of it.
	InTx(ctx context.Context, f func(context.Context) error) error
	// Lock takes a named lock until the transaction ends.
	Lock(ctx context.Context, name string) error
	// OldestOpen returns the id of the oldest transaction that may yet commit.
	OldestOpen(ctx context.Context) (int64, error)

	Append(ctx context.Context, e Event) error
	Select(ctx context.Context, q Query) ([]Row, error)
	MarkSent(ctx context.Context, id int64) error
	Postpone(ctx context.Context, id int64, d time.Duration) error
	Delete(ctx context.Context, id int64) error
}

// A Table holds rows by key, in a [DB].
type Table[V any] interface {
	Get(ctx context.Context, key string) (v V, found bool, err error)
	// Lock is Get with FOR UPDATE.
	Lock(ctx context.Context, key string) (v V, found bool, err error)
	// Insert adds a row unless the key is taken.
	Insert(ctx context.Context, key string, v V) (added bool, err error)
	Put(ctx context.Context, key string, v V) error
	Delete(ctx context.Context, key string) error
	Scan(ctx context.Context, p Page[V]) ([]V, error)
}

// A Page selects rows of a [Table], in the order of their keys. The zero value
// selects all.
type Page[V any] struct {
	After string
	Where func(V) bool
	Limit int
}

// A Cache is a key-value store in the manner of Redis. A ttl of 0 means for ever.
type Cache[V comparable] interface {
	Get(ctx context.Context, key string) (v V, found bool, err error)
	SetIfAbsent(ctx context.Context, key string, v V, ttl time.Duration) (bool, error)
	CompareAndSet(ctx context.Context, key string, old, v V, ttl time.Duration) (bool, error)
}

// A Handler does something with a value: it publishes it, sends it or works on it.
type Handler[T any] func(context.Context, T) error

// A Receipt settles one delivery of a message.
type Receipt interface {
	Ack(ctx context.Context) error
	// Nack gives the message back, to be delivered again after the delay.
	Nack(ctx context.Context, delay time.Duration) error
}

// A Record is a value at its place in a Kafka partition.
type Record struct {
	Value      string
	Offset     int64
	Generation int // of the consumer group, when it was fetched
}

// A Reader is a member of a Kafka consumer group, on a topic of one partition.
type Reader interface {
	// Receive waits for the next record.
	Receive(ctx context.Context) (Record, error)
	// Commit stores the offset at which the group is to go on reading.
	Commit(ctx context.Context, next int64) error
	// CommitIn is Commit, unless the group has been rebalanced since that generation.
	CommitIn(ctx context.Context, generation int, next int64) error
}
