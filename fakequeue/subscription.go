package fakequeue

import (
	"fmt"
	"slices"
	"time"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A Subscription is one process's handle on a stream of deliveries. All who
// consume from one subscription compete for its messages.
type Subscription[T any] struct {
	topic   *topic[T]
	sub     *subscription
	process *sim.Process
}

// For returns a handle bound to a process. Its handlers run in that process, and
// a crash cuts it off.
func (s *Subscription[T]) For(p *sim.Process) *Subscription[T] {
	return &Subscription[T]{topic: s.topic, sub: s.sub, process: p}
}

// Name returns the name of the subscription.
func (s *Subscription[T]) Name() string { return s.sub.name }

func (s *Subscription[T]) peek() sched.Call { return s.process.Sched().Peek(s.Name()) }

func (s *Subscription[T]) call(op string) sched.Call {
	return s.process.Sched().Call(sched.Op{On: s.Name(), Name: op})
}

// DeadLetterTo has the subscription's later dead letters published to another queue
// as well, with their keys. See [DeadLetterAfter].
func (s *Subscription[T]) DeadLetterTo(q *Queue[T]) {
	defer s.peek().End()
	if q == nil {
		s.topic.sim.Misusef("fakequeue: %q: DeadLetterTo needs a queue", s.Name())
	}
	from, to := s.sub, q.topic
	switch {
	case !from.features.has(deadLetterQueues):
		to.sim.Misusef("fakequeue: %q is %s, which has no dead-letter queues", s.Name(), from.title)
	case from.onDead != nil:
		to.sim.Misusef("fakequeue: %q already has a queue for its dead letters", s.Name())
	case from.broker != to.config.broker:
		to.sim.Misusef("fakequeue: %q is %s, and its dead letters cannot go to %s", s.Name(), from.title, to.config.title)
	case slices.ContainsFunc(to.all, from.fedBy):
		to.sim.Misusef("fakequeue: the dead letters of %q would come back to it through %q", s.Name(), to.name)
	}
	from.refresh()
	to.feeders = append(to.feeders, from)
	from.fed = &to.all
	from.onDead = func(e *entry, at instant) { to.takeDeadLetter(s.topic.messages[e.id-1], at) }
}

// subscription joins a ledger to the run.
type subscription struct {
	ledger
	dispatcher
	feeders  *[]*subscription // send their dead letters here
	fed      *[]*subscription // get its dead letters; nil for none
	channels map[*sched.Process]*channel
	told     int  // dead letters that the trace has reported
	spare    bool // it is a queue's first, and there are others
}

func (s *subscription) fedBy(other *subscription) bool {
	return s == other || slices.ContainsFunc(*s.feeders, func(f *subscription) bool { return f.fedBy(other) })
}

func (s *subscription) refresh() instant {
	next, at := never, now()
	for _, feeder := range *s.feeders {
		next = min(next, feeder.refresh())
	}
	s.catchUp(at)
	return min(next, s.next(at))
}

// wake has the tasks that wait freely look again.
func (s *subscription) wake() {
	s.news.Wake()
	if s.fed != nil {
		for _, sub := range *s.fed {
			sub.wake()
		}
	}
}

// changed ends each call that has moved a message.
func (s *subscription) changed(call sched.Call) {
	s.tell(call)
	call.Changed()
	s.wake()
}

// tell records the new dead letters. Time makes some when no call is there to
// record them.
func (s *subscription) tell(call sched.Call) {
	for ; s.told < len(s.dead); s.told++ {
		e := s.dead[s.told]
		call.Eventf("message %d is a dead letter after attempt %d", e.id, e.attempts)
	}
}

func (s *subscription) backlog() sim.Backlog {
	defer s.peek().End()
	b := sim.Backlog{Name: s.name}
	if next := s.refresh(); s.used || !s.spare {
		b.Items, b.Next = s.open+s.duplicates, timeOf(next)
	}
	if s.tracing() {
		b.Describe = s.describe
	}
	return b
}

func (s *subscription) describe() string {
	var parts []string
	for _, e := range s.all {
		switch {
		case e.state == leased:
			parts = append(parts, fmt.Sprintf("message %d (in flight, attempt %d)", e.id, e.attempts))
		case e.state == waiting && e.attempts > 0:
			parts = append(parts, fmt.Sprintf("message %d (after attempt %d)", e.id, e.attempts))
		case e.state == waiting:
			parts = append(parts, fmt.Sprintf("message %d", e.id))
		}
	}
	if s.duplicates > 0 {
		parts = append(parts, fmt.Sprintf("duplicates (%d)", s.duplicates))
	}
	return sched.FormatList(parts)
}

// lag returns by how much a fault delays a new message.
func (s *subscription) lag(p *sched.Process) time.Duration {
	if s.spare && !s.used {
		return 0
	}
	call := p.Peek(s.name)
	defer call.End()
	return s.holdUp(call)
}

func (s *subscription) admit(id int, key string, born, at instant, delay, lag time.Duration) {
	if lag > 0 && s.features.has(orderOverall) {
		s.stall(later(at, lag))
		lag = 0
	}
	due := later(later(at, max(delay, 0)), lag)
	if due > at {
		s.sim.Deadline(timeOf(due))
	}
	s.add(id, key, born, at, due)
	s.wake()
}

// channel returns the open channel of a process, or nil if the broker has none.
func (s *subscription) channel(p *sched.Process) *channel {
	if !s.features.has(channels) {
		return nil
	}
	c, known := s.channels[p]
	if !known {
		p.OnCrash(func() {
			s.refresh()
			s.close(s.channels[p], now())
			s.wake()
		})
	}
	if !known || c.closed {
		if s.channels == nil {
			s.channels = map[*sched.Process]*channel{}
		}
		c = &channel{}
		s.channels[p] = c
	}
	return c
}

// room reports whether a message could go to the process now.
func (s *subscription) room(p *sched.Process) bool {
	return s.available(now()) > 0 && (s.prefetch == 0 || s.channel(p).live < s.prefetch)
}

// reorderWindow is how far ahead the fault Reorder reaches in one delivery.
const reorderWindow = 4

// pick returns the entry to deliver next. There must be room for it.
func (s *subscription) pick(call sched.Call) *entry {
	return s.ready.nth(s.choose(call, reorder, min(len(s.ready), reorderWindow)))
}

// lend delivers an entry to a process.
func (s *subscription) lend(call sched.Call, e *entry, p *sched.Process, length time.Duration, sent sched.Link) *lease {
	s.tell(call)
	l := s.deliver(e, s.channel(p), now(), length)
	s.sim.Deadline(timeOf(e.rank))
	switch {
	case e.duplicate > 0:
		call.Eventf("deliver a duplicate of message %d", e.id)
	case e.attempts > 1:
		call.Eventf("deliver message %d again (attempt %d)", e.id, e.attempts)
	default:
		call.Eventf("deliver message %d", e.id)
	}
	call.Receives(sent)
	if p != s.sim.Root().Sched() {
		call.Detail(func() string { return "to " + p.Name() })
	}
	if e.duplicate == 0 && s.strikes(call, duplicate) {
		s.repeat(e)
	}
	s.changed(call)
	return l
}
