package fakequeue

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A Message is a payload that the broker has stored.
type Message[T any] struct {
	ID      int // counts from 1, in the order of publication
	Key     string
	Payload T
	Time    time.Time // of its publication
}

// A PublishOption adjusts one publish.
type PublishOption func(*envelope)

type envelope struct {
	key, dedupID string
	delay        time.Duration
	delayed      bool
	partition    int
	placed       bool
}

// Key orders the message behind the earlier ones of the same key. The empty key
// is no key.
func Key(key string) PublishOption { return func(e *envelope) { e.key = key } }

// After holds the message back for d. Later messages of its key wait behind it.
func After(d time.Duration) PublishOption { return func(e *envelope) { e.delay, e.delayed = d, true } }

// DedupID has the broker ignore the message, and report success, if it stored one
// with this id within the [DedupWindow].
func DedupID(id string) PublishOption { return func(e *envelope) { e.dedupID = id } }

func (e envelope) check(b *broker, partitions int) error {
	switch {
	case e.placed && (e.partition < 0 || e.partition >= partitions):
		return b.reject("there is no partition %d", e.partition)
	case e.delay > 0 && !b.features.has(delayedPublishes):
		return b.reject("a message cannot have a delay of its own")
	case e.delay > b.maxDelay && b.maxDelay > 0:
		return b.reject("a delay of %v is above the limit of %v", e.delay, b.maxDelay)
	case e.dedupID != "" && !b.features.has(dedupIDs):
		return b.reject("it does not deduplicate by id")
	case (e.key == "" || e.dedupID == "") && b.features.has(keyRequired):
		return b.reject("a message needs a Key and a DedupID")
	}
	return nil
}

// A store holds all that was ever published under one name.
type store[T any] struct {
	sim        *sim.Sim
	name       string
	config     *config
	router     router
	partitions int
	copier     func(T) T
	messages   []Message[T]
	links      []sched.Link
	dedup      map[string]int // the latest message stored with each id
}

func newStore[T any](s *sim.Sim, name string, c *config, r router) store[T] {
	return store[T]{sim: s, name: name, config: c, router: r, copier: sched.NewCopier[T]()}
}

// A router passes new messages on to those who will deliver them.
type router interface {
	refresh()
	route(p *sched.Process, id int, e envelope)
}

func (st *store[T]) publish(ctx context.Context, p *sched.Process, payload T, options []PublishOption) (int, error) {
	var e envelope
	if len(options) > 0 {
		e = sealed(options)
	}
	call := p.Call(sched.Op{On: st.name, Name: "publish"})
	defer call.End()
	if err := cmp.Or(ctx.Err(), e.check(st.config.broker, st.partitions)); err != nil {
		return 0, failed(call, "publish", err)
	}
	if st.config.strikes(call, publishRefused) {
		return 0, ErrUnavailable
	}
	st.router.refresh()
	id := st.dedup[e.dedupID]
	if id > 0 && time.Since(st.messages[id-1].Time) < st.config.dedupWindow {
		call.Eventf("ignore a repeat of message %d", id)
	} else {
		id = st.add(payload, e, time.Now())
		call.Eventf("publish message %d", id)
		call.Detail(func() string { return st.describe(id) })
		call.Changed()
		st.sent(id, call.Sends())
		st.router.route(p, id, e)
	}
	if st.config.strikes(call, publishUnconfirmed) {
		return 0, ErrUnavailable
	}
	return id, nil
}

// sent keeps the event that published a message. Only a traced run has any.
func (st *store[T]) sent(id int, link sched.Link) {
	if link != 0 {
		st.links = append(append(st.links, make([]sched.Link, id-1-len(st.links))...), link)
	}
}

func (st *store[T]) link(id int) sched.Link {
	if id > len(st.links) {
		return 0
	}
	return st.links[id-1]
}

func sealed(options []PublishOption) envelope {
	var e envelope
	for _, option := range options {
		option(&e)
	}
	return e
}

func (st *store[T]) add(payload T, e envelope, at time.Time) (id int) {
	id = len(st.messages) + 1
	if len(st.messages) == cap(st.messages) {
		// Append grows a long slice by a quarter, and so copies each message four times.
		st.messages = slices.Grow(st.messages, len(st.messages))
	}
	st.messages = append(st.messages, Message[T]{ID: id, Key: e.key, Payload: st.copier(payload), Time: at})
	if e.dedupID != "" {
		if st.dedup == nil {
			st.dedup = map[string]int{}
		}
		st.dedup[e.dedupID] = id
	}
	return id
}

// message returns a copy that the caller may change.
func (st *store[T]) message(id int) Message[T] {
	m := st.messages[id-1]
	m.Payload = st.copier(m.Payload)
	return m
}

func (st *store[T]) stored(p *sched.Process) []Message[T] {
	defer p.Peek(st.name).End()
	st.router.refresh()
	messages := make([]Message[T], len(st.messages))
	for i := range messages {
		messages[i] = st.message(i + 1)
	}
	return messages
}

func payloads[T any](messages []Message[T]) []T {
	all := make([]T, len(messages))
	for i, m := range messages {
		all[i] = m.Payload
	}
	return all
}

// describe returns a message as a report shows it.
func (st *store[T]) describe(id int) string {
	m := st.messages[id-1]
	if m.Key != "" {
		return "(key " + sched.Format(m.Key) + ") " + sched.Format(m.Payload)
	}
	return sched.Format(m.Payload)
}
