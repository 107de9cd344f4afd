package kvstore

import (
	"context"
	"time"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A Store is one process's client of the store.
type Store[V comparable] struct {
	*server[V]
	process *sched.Process
}

// New returns an empty store, and its client for the root process. The name
// stands for the store in reports and histories.
func New[V comparable](s *sim.Sim, name string, options ...Option) *Store[V] {
	faults, err := newFaults(options)
	if err != nil {
		s.Misusef("kvstore %s: %v", name, err)
	}
	srv := &server[V]{sim: s, name: name, faults: faults, entries: map[string]entry[V]{}}
	s.UseTime()
	s.AddBacklog(srv.backlog)
	return &Store[V]{srv, s.Root().Sched()}
}

// For returns the client of process p. A crash of p cuts it off.
func (s *Store[V]) For(p *sim.Process) *Store[V] { return &Store[V]{s.server, p.Sched()} }

// Get returns the value of a key, and whether it has one.
func (s *Store[V]) Get(ctx context.Context, key string) (value V, found bool, err error) {
	call := s.process.Call(sched.Op{On: s.name, Name: "get"})
	defer call.End()
	if err := s.send(ctx, call); err != nil {
		return value, false, err
	}
	e, found := s.lookup(key, time.Now())
	call.Eventf("get")
	call.Detail(func() string { return e.describe(key, found) })
	if err := s.receive(ctx, call); err != nil {
		return value, false, err
	}
	return e.value, found, nil
}

// Set gives a key a value, which expires after ttl. Zero means never.
func (s *Store[V]) Set(ctx context.Context, key string, value V, ttl time.Duration) error {
	_, err := s.do(ctx, write[V]{op: "set", key: key, value: value, ttl: ttl})
	return err
}

// Delete removes a key, if it is there.
func (s *Store[V]) Delete(ctx context.Context, key string) error {
	_, err := s.do(ctx, write[V]{op: "delete", key: key, removes: true})
	return err
}

// CompareAndSet is Set if the key has the value old. It reports whether it had.
func (s *Store[V]) CompareAndSet(ctx context.Context, key string, old, value V, ttl time.Duration) (bool, error) {
	return s.do(ctx, write[V]{op: "compare-and-set", key: key, when: ifEqual, old: old, value: value, ttl: ttl})
}

// SetIfAbsent is Set if the key has no value. It reports whether it had none.
func (s *Store[V]) SetIfAbsent(ctx context.Context, key string, value V, ttl time.Duration) (bool, error) {
	return s.do(ctx, write[V]{op: "set-if-absent", key: key, when: ifAbsent, value: value, ttl: ttl})
}

// CompareAndDelete is Delete if the key has the value old. It reports whether it had.
func (s *Store[V]) CompareAndDelete(ctx context.Context, key string, old V) (bool, error) {
	return s.do(ctx, write[V]{op: "compare-and-delete", key: key, when: ifEqual, old: old, removes: true})
}

// Snapshot returns what the store holds. It is for checks: it is no point, and
// meets no fault.
func (s *Store[V]) Snapshot() map[string]V {
	call := s.process.Peek(s.name)
	defer call.End()
	s.catchUp(call)
	values := make(map[string]V, len(s.entries))
	for key := range s.entries {
		if e, found := s.lookup(key, time.Now()); found {
			values[key] = e.value
		}
	}
	return values
}

func (s *Store[V]) do(ctx context.Context, w write[V]) (done bool, err error) {
	call := s.process.Call(sched.Op{On: s.name, Name: w.op})
	defer call.End()
	if w.ttl < 0 {
		return false, ErrNegativeTTL
	}
	if err := s.send(ctx, call); err != nil {
		return false, err
	}
	if late := call.Delay(s.faults.lateWrite); late > 0 {
		s.postpone(w, late)
		return false, ErrTimeout
	}
	w.at = time.Now()
	done = s.apply(call, w)
	if err := s.receive(ctx, call); err != nil {
		return false, err
	}
	return done, nil
}

// send is the way to the server: an error here means that nothing happened.
func (s *Store[V]) send(ctx context.Context, call sched.Call) error {
	if err := s.travel(ctx, call); err != nil {
		return err
	}
	if call.Fault(s.faults.refused) {
		return ErrRefused
	}
	s.catchUp(call)
	return nil
}

// receive is the way back: an error here hides what happened.
func (s *Store[V]) receive(ctx context.Context, call sched.Call) error {
	if call.Fault(s.faults.replyLost) {
		return ErrTimeout
	}
	return s.travel(ctx, call)
}

func (s *Store[V]) travel(ctx context.Context, call sched.Call) error {
	arrival := time.Now().Add(call.Delay(s.faults.latency))
	for time.Now().Before(arrival) {
		s.sim.Deadline(arrival)
		if err := call.Wait(ctx, nil, arrival); err != nil {
			return fails(call, err)
		}
	}
	return fails(call, ctx.Err())
}

// fails puts an error, if there is one, in the trace: it may be the cause of a bug.
func fails(call sched.Call, err error) error {
	if err != nil {
		call.Eventf("fails:")
		call.Detail(err.Error)
	}
	return err
}
