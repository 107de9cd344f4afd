package fakequeue_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/sim"
)

// docs/brokers.md gives the source of each rule.

func rejectsBatch(s *sim.Sim, q bench, b fakequeue.Batch) {
	s.Helper()
	_, err := q.Fetch(ctx, b)
	fails(s, fakequeue.ErrRejected, err)
}

// crashHolding has a process take these messages and crash.
func crashHolding(s *sim.Sim, q bench, want ...string) []*delivery {
	var life *sim.Process
	s.Process("p", func(p *sim.Process) { life = p })
	held := q.in(life).get(want...)
	s.Crash("p")
	return held
}

// grouped publishes a message that both kinds of SQS queue take.
func (b bench) grouped(fifo bool, payload, group string) {
	b.s.Helper()
	if fifo {
		b.put(payload, fakequeue.Key(group), fakequeue.DedupID(payload))
	} else {
		b.put(payload, fakequeue.Key(group))
	}
}

func sqsRules(fifo bool, profile fakequeue.Option) []rule {
	return []rule{
		{"a crash is not noticed, and the timeout is 30 s", nil, func(s *sim.Sim, q bench) {
			q.grouped(fifo, "a", "g")
			crashHolding(s, q, "a")
			q.after(30*time.Second, "a")
		}},
		{"a receive may choose its timeout, for itself only", nil, func(_ *sim.Sim, q bench) {
			q.grouped(fifo, "a", "g")
			q.fetch(fakequeue.Batch{Lease: time.Second}, "a")
			q.after(time.Second, "a")
			q.after(30*time.Second, "a")
		}},
		{"an extension counts from the call, up to 12 h from the receive", nil, func(s *sim.Sim, q bench) {
			q.grouped(fifo, "a", "g")
			d := q.one("a")
			ok(s, d.Extend(ctx, 12*time.Hour))
			s.Advance(time.Hour)
			fails(s, fakequeue.ErrRejected, d.Extend(ctx, 11*time.Hour+1))
			ok(s, d.Extend(ctx, time.Second))
			ok(s, q.after(time.Second, "a")[0].Ack(ctx))
			fails(s, fakequeue.ErrLeaseLost, d.Extend(ctx, time.Second))
		}},
		{"a receive may return fewer messages than are visible", nil, func(s *sim.Sim, q bench) {
			for _, group := range []string{"a", "b", "c"} {
				q.grouped(fifo, group, group)
			}
			s.Inject("q", "partial batch")
			q.get("a")
			q.get("b", "c")
		}},
		{"a nack is a change of visibility", nil, func(s *sim.Sim, q bench) {
			q.grouped(fifo, "a", "g")
			d := q.one("a")
			ok(s, d.Nack(ctx, time.Minute))
			require.Equal(s, 1, q.Counts().InFlight)
			ok(s, d.Nack(ctx, 0))
			fails(s, fakequeue.ErrRejected, q.after(time.Millisecond, "a")[0].Reject(ctx))
		}},
		{"a limit of N gives N deliveries, and only FIFO restarts the age", options{fakequeue.DeadLetterAfter(2)}, func(s *sim.Sim, q bench) {
			dead := fakequeue.New[string](s, "dead", profile, fakequeue.Retention(2*time.Minute))
			q.DeadLetterTo(dead)
			q.grouped(fifo, "a", "g")
			q.one("a")
			q.after(30*time.Second, "a")
			q.after(30 * time.Second)
			require.Equal(s, 1, dead.Len())
			s.Advance(time.Minute)
			require.Equal(s, fifo, dead.Len() == 1)
		}},
		{"a receive takes up to 10, and waits up to 20 s", nil, func(s *sim.Sim, q bench) {
			rejectsBatch(s, q, fakequeue.Batch{Max: 11})
			rejectsBatch(s, q, fakequeue.Batch{Wait: 21 * time.Second})
			rejectsBatch(s, q, fakequeue.Batch{Lease: 13 * time.Hour})
			rejectsBatch(s, q, fakequeue.Batch{Max: -1})
			start := time.Now()
			q.fetch(fakequeue.Batch{Wait: 20 * time.Second})
			require.Equal(s, 20*time.Second, time.Since(start))
		}},
	}
}

func TestSQSStandard(t *testing.T) {
	checkRules(t, options{fakequeue.SQSStandard()}, append(sqsRules(false, fakequeue.SQSStandard()), []rule{
		{"a group gives no order", nil, func(_ *sim.Sim, q bench) {
			q.put("a", fakequeue.Key("g"))
			q.put("b", fakequeue.Key("g"))
			q.one("a")
			q.one("b")
		}},
		{"an old handle succeeds, and may delete what another holds", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			old := q.one("a")
			q.after(30*time.Second, "a")
			s.Inject("q", "stale ack ignored")
			ok(s, old.Ack(ctx))
			require.Equal(s, 1, q.Len())
			ok(s, old.Ack(ctx))
			require.Zero(s, q.Len())
		}},
		{"a change of visibility counts after the timeout, and after another receive", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			stale := q.one("a")
			s.Advance(time.Minute)
			ok(s, stale.Extend(ctx, time.Second))
			require.Equal(s, fakequeue.Counts{InFlight: 1}, q.Counts())
			q.after(time.Second, "a")
			ok(s, stale.Nack(ctx, 0))
			ok(s, stale.Nack(ctx, 0))
			ok(s, q.after(2*time.Millisecond, "a")[0].Ack(ctx))
			require.Equal(s, fakequeue.Counts{Acked: 1}, q.Counts())
		}},
		{"a late change of a duplicate's visibility succeeds", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			s.Inject("q", "duplicate")
			duplicate := q.get("a", "a")[1]
			s.Advance(time.Minute)
			ok(s, duplicate.Extend(ctx, time.Second))
		}},
		{"a message can come again after its delete", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			s.Inject("q", "duplicate")
			ok(s, q.one("a").Ack(ctx))
			q.get("a")
		}},
		{"a short poll may miss", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			s.Inject("q", "empty poll")
			q.get()
			q.get("a")
		}},
		{"a delay is up to 15 min, and there is no deduplication", nil, func(s *sim.Sim, q bench) {
			fails(s, fakequeue.ErrRejected, q.Publish(ctx, "a", fakequeue.After(16*time.Minute)))
			fails(s, fakequeue.ErrRejected, q.Publish(ctx, "a", fakequeue.DedupID("x")))
			q.put("a", fakequeue.After(15*time.Minute))
			q.after(15*time.Minute, "a")
		}},
	}...))
}

func TestSQSFIFO(t *testing.T) {
	checkRules(t, options{fakequeue.SQSFIFO()}, append(sqsRules(true, fakequeue.SQSFIFO()), []rule{
		{"a message needs a group and an id, and has no delay", nil, func(s *sim.Sim, q bench) {
			key, id := fakequeue.Key("g"), fakequeue.DedupID("x")
			fails(s, fakequeue.ErrRejected, q.Publish(ctx, "a", key))
			fails(s, fakequeue.ErrRejected, q.Publish(ctx, "a", id))
			fails(s, fakequeue.ErrRejected, q.Publish(ctx, "a", key, id, fakequeue.After(time.Second)))
		}},
		{"a receive takes several of a group, and then it is blocked", nil, func(s *sim.Sim, q bench) {
			q.grouped(true, "a", "g")
			q.grouped(true, "x", "h")
			q.grouped(true, "b", "g")
			q.grouped(true, "c", "g")
			batch := q.fetch(fakequeue.Batch{Max: 2}, "a", "b")
			ok(s, batch[0].Ack(ctx))
			ok(s, q.get("x")[0].Ack(ctx))
			q.after(30*time.Second, "b", "c")
		}},
		{"a group's visible prefix is redelivered while a later message is in flight", nil, func(s *sim.Sim, q bench) {
			for _, payload := range []string{"a", "b", "c", "d"} {
				q.grouped(true, payload, "g")
			}
			ok(s, q.get("a", "b", "c", "d")[2].Extend(ctx, time.Hour))
			for _, d := range q.after(30*time.Second, "a", "b") {
				ok(s, d.Ack(ctx))
			}
			q.after(time.Hour-30*time.Second, "c", "d")
		}},
		{"a delete after the timeout fails", nil, func(s *sim.Sim, q bench) {
			q.grouped(true, "a", "g")
			d := q.one("a")
			s.Advance(30 * time.Second)
			fails(s, fakequeue.ErrLeaseLost, d.Ack(ctx))
			d = q.one("a")
			s.Inject("q", "ack lost")
			fails(s, fakequeue.ErrUnavailable, d.Ack(ctx))
			ok(s, d.Ack(ctx))
			ok(s, d.Ack(ctx))
		}},
		{"an id is remembered for 5 min, even after the delete", nil, func(s *sim.Sim, q bench) {
			q.grouped(true, "a", "g")
			ok(s, q.one("a").Ack(ctx))
			s.Advance(5*time.Minute - 1)
			q.grouped(true, "a", "g")
			q.get()
			s.Advance(1)
			q.grouped(true, "a", "g")
			q.get("a")
		}},
	}...))
}

func TestJetStream(t *testing.T) {
	checkRules(t, options{fakequeue.JetStream()}, []rule{
		{"a disconnect releases nothing, and AckWait is 30 s", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			crashHolding(s, q, "a")
			q.after(30*time.Second, "a")
		}},
		{"redeliveries go first, in the order of their return", nil, func(s *sim.Sim, q bench) {
			q.put("a", fakequeue.Key("k"))
			q.put("b", fakequeue.Key("k"))
			a, b := q.one("a"), q.one("b")
			q.put("c")
			ok(s, b.Nack(ctx, 0))
			ok(s, a.Nack(ctx, 0))
			q.after(time.Millisecond, "b", "a", "c")
			q.after(30*time.Second, "a", "b", "c")
		}},
		{"late answers count while the message is pending", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			old := q.one("a")
			q.after(30*time.Second, "a")
			s.Advance(time.Second)
			ok(s, old.Extend(ctx, 0))
			q.after(30*time.Second, "a")
			ok(s, old.Nack(ctx, time.Second))
			q.after(time.Second, "a")
			s.Advance(time.Minute)
			ok(s, old.Ack(ctx))
			ok(s, old.Ack(ctx))
			ok(s, old.Nack(ctx, 0))
			q.after(time.Minute)
		}},
		{"BackOff replaces AckWait, and adds to a delayed nak", options{fakequeue.BackOff(time.Second, 5*time.Second)}, func(s *sim.Sim, q bench) {
			q.put("a")
			q.one("a")
			q.after(time.Second, "a")
			d := q.after(5*time.Second, "a")[0]
			ok(s, d.Nack(ctx, 10*time.Second))
			q.after(14*time.Second, "a")
		}},
		{"MaxAckPending stops only new messages", options{fakequeue.MaxAckPending(1)}, func(s *sim.Sim, q bench) {
			q.put("a")
			q.put("b")
			q.get("a")
			ok(s, q.after(30*time.Second, "a")[0].Reject(ctx))
			q.get("b")
		}},
		{"MaxDeliver counts the first, and the message stays", options{fakequeue.DeadLetterAfter(2)}, func(s *sim.Sim, q bench) {
			q.put("a")
			q.one("a")
			q.after(30*time.Second, "a")
			q.after(30 * time.Second)
			require.Len(s, q.DeadLetters(), 1)
			require.Equal(s, 1, q.Subscribe("later").Len())
		}},
		{"after its last nak a message is pending until the next pull", options{fakequeue.DeadLetterAfter(1)}, func(s *sim.Sim, q bench) {
			q.put("a")
			ok(s, q.one("a").Nack(ctx, 0))
			s.Advance(time.Hour)
			require.Equal(s, 1, q.Len())
			q.get()
			require.Equal(s, fakequeue.Counts{Dead: 1}, q.Counts())
		}},
		{"ids are remembered for 2 min", nil, func(s *sim.Sim, q bench) {
			for _, wait := range []time.Duration{0, 2*time.Minute - 1, 1} {
				s.Advance(wait)
				q.put(wait.String(), fakequeue.DedupID("x"))
			}
			require.Equal(s, []string{"0s", "1ns"}, q.Published())
		}},
		{"a delay keeps the order", nil, func(s *sim.Sim, q bench) {
			s.Inject("q", "delay")
			q.put("a")
			q.put("b")
			q.after(time.Second, "a", "b")
		}},
		{"a consumer cannot choose a span", nil, func(s *sim.Sim, q bench) {
			fails(s, fakequeue.ErrRejected, q.Publish(ctx, "a", fakequeue.After(time.Second)))
			rejectsBatch(s, q, fakequeue.Batch{Lease: time.Second})
			q.put("a")
			fails(s, fakequeue.ErrRejected, q.one("a").Extend(ctx, time.Second))
		}},
	})
}

func TestJetStreamRefusesMoreBackOffsThanDeliveries(t *testing.T) {
	backOff := fakequeue.BackOff(time.Second, time.Minute)
	script(t, func(s *sim.Sim) {
		fakequeue.New[int](s, "q", fakequeue.JetStream(), backOff, fakequeue.DeadLetterAfter(2))
	})
	wantMisuse(t, "BackOff has 2 leases", func(s *sim.Sim) {
		fakequeue.New[int](s, "q", fakequeue.JetStream(), backOff).Subscribe("mail", fakequeue.DeadLetterAfter(1))
	})
}

func TestRabbitMQQuorum(t *testing.T) {
	abc := func(q bench) {
		for _, payload := range []string{"a", "b", "c"} {
			q.put(payload)
		}
	}
	checkRules(t, options{fakequeue.RabbitMQQuorum()}, []rule{
		{"a crash gives back all that the channel held, and each is charged", nil, func(s *sim.Sim, q bench) {
			abc(q)
			crashHolding(s, q, "a", "b", "c")
			require.Equal(s, 2, q.after(time.Millisecond, "a", "b", "c")[2].Attempt)
		}},
		{"a second ack closes the channel", nil, func(s *sim.Sim, q bench) {
			abc(q)
			a, b := q.one("a"), q.one("b")
			ok(s, a.Ack(ctx))
			fails(s, fakequeue.ErrLeaseLost, a.Ack(ctx))
			fresh := q.after(time.Millisecond, "b", "c")
			fails(s, fakequeue.ErrLeaseLost, b.Ack(ctx))
			ok(s, fresh[0].Ack(ctx))
		}},
		{"a lost ack is a lost connection", nil, func(s *sim.Sim, q bench) {
			abc(q)
			s.Inject("q", "ack lost")
			ok(s, q.get("a", "b", "c")[1].Ack(ctx))
			q.after(time.Millisecond, "a", "b", "c")
		}},
		{"the timeout is 30 min, checked each minute, and closes the channel", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			s.Advance(time.Second)
			q.one("a")
			s.Advance(29 * time.Minute)
			q.put("b")
			q.one("b")
			q.after(119*time.Second+time.Millisecond, "a", "b")
		}},
		{"a limit of N gives N+1 deliveries, and is 20", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			for range 21 {
				ok(s, q.one("a").Nack(ctx, 0))
				s.Advance(2 * time.Second)
			}
			require.Equal(s, fakequeue.Counts{Dead: 1}, q.Counts())
		}},
		{"redeliveries go first, in the order of their return", nil, func(s *sim.Sim, q bench) {
			abc(q)
			a, b := q.one("a"), q.one("b")
			ok(s, b.Nack(ctx, 0))
			ok(s, a.Nack(ctx, 0))
			q.after(time.Millisecond, "b", "a", "c")
		}},
		{"without a limit a closed channel returns messages to the front", options{fakequeue.DeliveryLimit(-1)}, func(s *sim.Sim, q bench) {
			abc(q)
			s.Inject("q", "ack lost")
			ok(s, q.fetch(fakequeue.Batch{Max: 2}, "a", "b")[0].Ack(ctx))
			q.after(time.Millisecond, "a", "b", "c")
		}},
		{"without a limit a nack returns a message to the back", options{fakequeue.DeliveryLimit(-1)}, func(s *sim.Sim, q bench) {
			abc(q)
			ok(s, q.one("a").Nack(ctx, 0))
			q.after(time.Millisecond, "b", "c", "a")
		}},
		{"a rejection is a dead letter", nil, func(s *sim.Sim, q bench) {
			dead := fakequeue.New[string](s, "dead", fakequeue.RabbitMQQuorum())
			q.DeadLetterTo(dead)
			q.put("a")
			ok(s, q.one("a").Reject(ctx))
			require.Equal(s, []string{"a"}, dead.Published())
		}},
		{"prefetch does not limit a poll", options{fakequeue.Prefetch(2)}, func(_ *sim.Sim, q bench) {
			abc(q)
			q.fetch(fakequeue.Batch{Max: 3, Wait: time.Second}, "a", "b")
			q.fetch(fakequeue.Batch{Wait: time.Second})
			q.get("c")
		}},
		{"there are no delays, extensions or ids", nil, func(s *sim.Sim, q bench) {
			fails(s, fakequeue.ErrRejected, q.Publish(ctx, "a", fakequeue.After(time.Second)))
			fails(s, fakequeue.ErrRejected, q.Publish(ctx, "a", fakequeue.DedupID("x")))
			q.put("a")
			d := q.one("a")
			fails(s, fakequeue.ErrRejected, d.Extend(ctx, 0))
			fails(s, fakequeue.ErrRejected, d.Nack(ctx, time.Second))
		}},
	})
}
