package kvstore

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// ErrNegativeTTL is the error of a write whose time to live is below zero.
var ErrNegativeTTL = errors.New("kvstore: negative time to live; use 0 for a key that never expires")

// server is the state that all clients share, and that survives their crashes.
// It is touched only inside a call, so it needs no lock.
type server[V comparable] struct {
	sim     *sim.Sim
	name    string
	faults  faults
	entries map[string]entry[V]
	late    []write[V] // in the order in which they land
}

type entry[V comparable] struct {
	value   V
	expires time.Time // zero means never
}

func (e entry[V]) describe(key string, found bool) string {
	if !found {
		return key + " -> nothing"
	}
	return fmt.Sprintf("%s -> %v", key, e.value)
}

type condition int

const (
	always condition = iota
	ifAbsent
	ifEqual
)

// A write is data and not a closure, so that it can outlive its caller.
type write[V comparable] struct {
	op, key    string
	when       condition
	old, value V
	removes    bool
	ttl        time.Duration
	at         time.Time
}

// lookup works out expiry when it is asked, so the store needs no timer.
func (s *server[V]) lookup(key string, now time.Time) (entry[V], bool) {
	e, found := s.entries[key]
	if found && !e.expires.IsZero() && !now.Before(e.expires) {
		return entry[V]{}, false
	}
	return e, found
}

func (s *server[V]) apply(call sched.Call, w write[V]) (done bool) {
	e, found := s.lookup(w.key, w.at)
	call.Eventf(w.op)
	switch {
	case w.when == ifAbsent && found, w.when == ifEqual && (!found || e.value != w.old):
		call.Detail(func() string { return "fails: " + e.describe(w.key, found) })
		return false
	case w.removes:
		call.Detail(func() string { return w.key })
		delete(s.entries, w.key)
		if found {
			call.Changed()
		}
		return true
	}
	call.Detail(func() string { return fmt.Sprintf("%s = %v", w.key, w.value) })
	if !found || e.value != w.value {
		call.Changed()
	}
	e = entry[V]{value: w.value}
	if w.ttl > 0 {
		e.expires = w.at.Add(w.ttl)
		call.Detail(func() string { return "for " + w.ttl.String() })
		s.sim.Deadline(e.expires)
	}
	s.entries[w.key] = e
	return true
}

func (s *server[V]) postpone(w write[V], by time.Duration) {
	w.at = time.Now().Add(by)
	i := sort.Search(len(s.late), func(i int) bool { return s.late[i].at.After(w.at) })
	s.late = slices.Insert(s.late, i, w)
	s.sim.Deadline(w.at)
}

// catchUp applies the late writes that are due, each as of its own time.
func (s *server[V]) catchUp(call sched.Call) {
	for len(s.late) > 0 && !s.late[0].at.After(time.Now()) {
		s.apply(call, s.late[0])
		call.Detail(func() string { return "(the late write)" })
		s.late = s.late[1:]
	}
}

// backlog keeps a drain going until the last late write has landed. Expiry is
// left out: a drain that waited for it would empty a cache, and hide a stale entry.
func (s *server[V]) backlog() sim.Backlog {
	b, now := sim.Backlog{Name: s.name}, time.Now()
	if i := sort.Search(len(s.late), func(i int) bool { return s.late[i].at.After(now) }); i < len(s.late) {
		b.Items, b.Next = len(s.late)-i, s.late[i].at
	}
	return b
}
