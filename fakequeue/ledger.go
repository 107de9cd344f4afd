package fakequeue

import (
	"math"
	"time"
)

// A ledger holds where each message of one subscription stands. It knows nothing
// of payloads, tasks or faults. It has no timers: each method is told the time,
// and catchUp applies what has come due, as of the instant when it did.
type ledger struct {
	config
	all    []*entry // but for duplicates, in the order of arrival
	aging  entries  // stand-ins, by the end of their retention
	ready  entries  // by place
	timers entries  // by the end of their delay or lease
	lanes  map[string]*lane
	dead   []*entry

	places       int64   // given out so far
	stalledUntil instant // nothing is delivered before then
	open         int     // messages that are not done
	duplicates   int     // that are not done
	begun        int     // open messages that have been delivered
	inFlight     int     // messages under a lease
	lent         int     // those, and the duplicates that are
	expired      int

	onDead func(e *entry, at instant)
}

// add takes in message id, which was published at the instant born and may be
// delivered from the instant due.
func (g *ledger) add(id int, key string, born, at, due instant) {
	g.places++
	e := &entry{id: id, due: due, place: g.places}
	g.all = append(g.all, e)
	g.open++
	if g.retention > 0 {
		g.aging.add(&entry{id: id, next: e}, later(born, g.retention))
	}
	if key != "" && g.features.has(orderByKey) {
		g.join(e, key)
	}
	if due > at {
		g.timers.add(e, due)
	} else {
		g.offer(e)
	}
}

func (g *ledger) join(e *entry, key string) {
	if e.lane = g.lanes[key]; e.lane == nil {
		if g.lanes == nil {
			g.lanes = map[string]*lane{}
		}
		e.lane = &lane{key: key, head: e}
		g.lanes[key] = e.lane
	} else if e.prev = e.lane.tail; e.prev == nil {
		e.lane.head = e
	} else {
		e.prev.next = e
	}
	e.lane.tail = e
}

// offer makes a waiting entry ready or, if it has a key, whichever is next there.
func (g *ledger) offer(e *entry) {
	if lane := e.lane; lane != nil {
		if lane.busy > 0 && !g.features.has(headUnblocksKey) {
			return
		}
		if e = lane.head; e == nil {
			delete(g.lanes, lane.key)
			return
		}
	}
	if e.state == waiting && e.heap == nil {
		g.ready.add(e, e.place)
	}
}

// available returns how many entries a consumer that is asking could get now.
func (g *ledger) available(at instant) int {
	for g.features.has(spentWaits) && len(g.ready) > 0 && g.spent(g.ready[0]) {
		g.bury(g.ready[0], at)
	}
	if len(g.ready) == 0 || at < g.stalledUntil ||
		g.maxPending > 0 && g.begun >= g.maxPending && g.ready[0].attempts == 0 {
		return 0
	}
	return len(g.ready)
}

// deliver leases a waiting entry, for the broker's own span if length is 0.
func (g *ledger) deliver(e *entry, to *channel, at instant, length time.Duration) *lease {
	if e.duplicate == 0 {
		if e.attempts == 0 {
			g.begun++
		}
		e.attempts++
		e.hold(1)
		g.inFlight++
	}
	if length == 0 {
		length = g.leaseFor(e)
	}
	e.state, e.latest = leased, &lease{entry: e, attempt: e.attempts, start: at, channel: to}
	g.lent++
	to.add(e.latest)
	end := later(at, length)
	if grain := int64(g.leaseGrain); grain > 0 && end%grain > 0 {
		end = later(end, time.Duration(grain-end%grain))
	}
	g.reschedule(e, end)
	return e.latest
}

func (g *ledger) leaseFor(e *entry) time.Duration {
	if len(g.backOff) > 0 {
		return nth(g.backOff, e.attempts)
	}
	return g.lease
}

// repeat makes a duplicate of the delivery that e has just had.
func (g *ledger) repeat(e *entry) {
	g.duplicates++
	e.hold(1)
	g.ready.add(&entry{id: e.id, attempts: e.attempts, duplicate: e.attempts, lane: e.lane}, e.place)
}

func (g *ledger) reschedule(e *entry, due instant) {
	e.detach()
	g.timers.add(e, due)
}

// restoreLease makes the latest lease of a waiting entry live again. The caller sets its end.
func (g *ledger) restoreLease(e *entry) {
	e.state = leased
	e.hold(1)
	g.inFlight++
	g.lent++
}

// release ends e's lease, if it has one, and leaves it in no heap.
func (g *ledger) release(e *entry) {
	e.detach()
	if e.state != leased {
		return
	}
	e.state = waiting
	g.lent--
	e.latest.channel.remove()
	if e.duplicate == 0 {
		g.inFlight--
		e.hold(-1)
	}
}

// finish is the end of an open entry.
func (g *ledger) finish(e *entry, end state) {
	g.release(e)
	e.state = end
	if e.duplicate > 0 {
		g.duplicates--
		e.hold(-1)
	} else {
		g.open--
		g.begun -= min(e.attempts, 1)
		if e.lane != nil {
			e.leaveLane()
		}
	}
	g.offer(e)
}

// bury makes an open message a dead letter.
func (g *ledger) bury(e *entry, at instant) {
	g.finish(e, dropped)
	if e.duplicate > 0 {
		return
	}
	g.dead = append(g.dead, e)
	if g.onDead != nil {
		g.onDead(e, at)
	}
}

// spent reports whether e has had its last delivery.
func (g *ledger) spent(e *entry) bool {
	return e.duplicate > 0 || g.maxAttempts > 0 && e.attempts >= g.maxAttempts
}

// giveBack has an open entry delivered again after a delay.
func (g *ledger) giveBack(e *entry, at instant, delay time.Duration) {
	least := leastDelay(e.attempts)
	switch {
	case e.overdue:
		g.discard(e)
	case g.spent(e) && !g.features.has(spentWaits):
		g.bury(e, at)
	case delay == 0 && g.features.has(orderOverall):
		// The message keeps its turn, so all wait with it.
		g.stall(later(at, least))
		g.requeue(e)
	default:
		g.release(e)
		g.timers.add(e, later(at, max(delay, least)))
		g.offer(e)
	}
}

// leastDelay is the time that a redelivery takes. It doubles up to about a
// second, so that a consumer that nacks in a loop lets time pass.
func leastDelay(attempts int) time.Duration { return time.Millisecond << min(attempts-1, 10) }

func (g *ledger) stall(until instant) { g.stalledUntil = max(g.stalledUntil, until) }

// requeue offers an entry whose delay or lease is over.
func (g *ledger) requeue(e *entry) {
	if e.heap == &g.ready {
		return
	}
	g.release(e)
	switch {
	case e.attempts == 0 || g.returns == toItsPlace:
	case g.returns == toTheFrontIfLimited && g.maxAttempts == 0 && !e.latest.channel.closed:
		g.places++
		e.place = g.places
	default:
		g.places++
		e.place = math.MinInt64 + g.places
	}
	g.offer(e)
}

// catchUp applies all that is due by the instant at.
func (g *ledger) catchUp(at instant) {
	for {
		timer, old := g.timers.first(), g.aging.first()
		switch {
		case min(timer, old) > at:
			return
		case timer < old:
			g.fire(g.timers[0], timer)
		default:
			g.expire(g.aging[0])
		}
	}
}

func (g *ledger) expire(standIn *entry) {
	standIn.detach()
	switch e := standIn.next; {
	case e.state == leased && e.latest.channel != nil:
		e.overdue = true // or its ack would close the channel
	case !e.done():
		g.discard(e)
	}
}

func (g *ledger) discard(e *entry) {
	g.finish(e, dropped)
	g.expired++
}

func (g *ledger) fire(e *entry, at instant) {
	switch {
	case e.state == leased && e.latest.channel != nil:
		g.close(e.latest.channel, at)
	case g.spent(e):
		g.bury(e, at)
	default:
		g.requeue(e)
	}
}

// next returns when time alone may next make a message available.
func (g *ledger) next(at instant) instant {
	next := g.timers.first()
	if next != never && len(g.lanes) > 0 {
		next = min(next, g.aging.first()) // a message that expires frees its key
	}
	if g.stalledUntil > at && len(g.ready) > 0 {
		next = min(next, g.stalledUntil)
	}
	return next
}
