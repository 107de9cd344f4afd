package fakequeue

// Inspection offers no point and meets no fault. It returns copies.

// Len returns how many messages are neither acked nor dropped.
func (s *Subscription[T]) Len() int { return s.Counts().Open() }

// Counts says where a subscription's messages stand.
type Counts struct {
	Waiting  int // for their time, their key or a consumer
	Delayed  int // those of them that wait for their time
	InFlight int
	Acked    int
	Dead     int
	Expired  int // by [Retention]
}

// Open returns how many messages are waiting or in flight.
func (c Counts) Open() int { return c.Waiting + c.InFlight }

// Counts returns the numbers of messages. Duplicates are not among them.
func (s *Subscription[T]) Counts() Counts {
	defer s.peek().End()
	g := &s.sub.ledger
	s.sub.refresh()
	return Counts{
		Waiting: g.open - g.inFlight, Delayed: len(g.timers) - g.lent, InFlight: g.inFlight,
		Dead: len(g.dead), Expired: g.expired,
		Acked: len(g.all) - g.open - len(g.dead) - g.expired,
	}
}

// Pending returns the messages that are waiting or in flight, oldest first.
func (s *Subscription[T]) Pending() []Message[T] {
	return s.list(&s.sub.all, func(e *entry) bool { return !e.done() })
}

// InFlight returns the messages that consumers hold, oldest first.
func (s *Subscription[T]) InFlight() []Message[T] {
	return s.list(&s.sub.all, func(e *entry) bool { return e.state == leased })
}

// Acked returns the messages that were acked, oldest first.
func (s *Subscription[T]) Acked() []Message[T] {
	return s.list(&s.sub.all, func(e *entry) bool { return e.state == acked })
}

// DeadLetters returns the messages that were rejected or ran out of attempts, in
// the order in which that happened.
func (s *Subscription[T]) DeadLetters() []Message[T] {
	return s.list(&s.sub.dead, func(*entry) bool { return true })
}

func (s *Subscription[T]) list(from *[]*entry, keep func(*entry) bool) (messages []Message[T]) {
	defer s.peek().End()
	s.sub.refresh()
	for _, e := range *from {
		if keep(e) {
			messages = append(messages, s.topic.message(e.id))
		}
	}
	return messages
}
