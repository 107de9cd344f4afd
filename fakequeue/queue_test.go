package fakequeue_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

var errBusy = errors.New("busy")

// record returns a handler that appends to a list.
func record(list *[]string) func(context.Context, string) error {
	return func(_ context.Context, payload string) error {
		*list = append(*list, payload)
		return nil
	}
}

func TestFaults(t *testing.T) {
	checkRules(t, nil, []rule{
		{"a duplicate comes once, and holds its key back", nil, func(s *sim.Sim, q bench) {
			q.put("a", fakequeue.Key("k"))
			q.put("b", fakequeue.Key("k"))
			s.Inject("q", "duplicate")
			ok(s, q.one("a").Ack(ctx))
			second := q.get("a")[0]
			q.get()
			ok(s, second.Nack(ctx, 0))
			ok(s, q.get("b")[0].Ack(ctx))
			s.Advance(time.Hour)
			q.get()
			require.Equal(s, fakequeue.Counts{Acked: 2}, q.Counts())
		}},
		{"a batch keeps a duplicate in order", nil, func(s *sim.Sim, q bench) {
			q.put("a", fakequeue.Key("k"))
			q.put("b", fakequeue.Key("k"))
			s.Inject("q", "duplicate")
			q.get("a", "a")
		}},
		{"reorder passes over another key, not its own", nil, func(s *sim.Sim, q bench) {
			q.put("a", fakequeue.Key("k"))
			q.put("b", fakequeue.Key("k"))
			q.put("c")
			s.Inject("q", "reorder")
			q.get("c", "a", "b")
		}},
		{"delay", nil, func(s *sim.Sim, q bench) {
			s.Inject("q", "delay")
			q.put("a")
			q.after(time.Second, "a")
		}},
		{"a refused publish stores nothing, and an unconfirmed one does", nil, func(s *sim.Sim, q bench) {
			s.Inject("q", "publish refused")
			fails(s, fakequeue.ErrUnavailable, q.Publish(ctx, "a"))
			s.Inject("q", "publish unconfirmed")
			fails(s, fakequeue.ErrUnavailable, q.Publish(ctx, "b"))
			require.Equal(s, []string{"b"}, q.Published())
		}},
		{"a lost ack is silent", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			s.Inject("q", "ack lost")
			ok(s, q.one("a").Ack(ctx))
			q.after(30*time.Second, "a")
		}},
	})
}

func TestConsumers(t *testing.T) {
	checkRules(t, nil, []rule{
		{"a handler starts only by the step", nil, func(s *sim.Sim, q bench) {
			var got []string
			q.Consume(record(&got))
			q.put("a")
			s.Advance(time.Hour)
			require.Empty(s, got)
			require.True(s, q.Deliver())
			require.False(s, q.Deliver())
			require.Equal(s, []string{"a"}, got)
			require.Zero(s, q.Len())
		}},
		{"so does a background receive", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			var got *delivery
			s.Go("reader", func() { got, _ = q.Receive(ctx) })
			s.Advance(time.Hour)
			require.Nil(s, got)
			require.True(s, q.Deliver())
			require.Equal(s, "a", got.Payload)
		}},
		{"the scenario function needs no step", nil, func(s *sim.Sim, q bench) {
			start := time.Now()
			q.put("a", fakequeue.After(time.Minute))
			d, err := q.Receive(ctx)
			ok(s, err)
			require.Equal(s, fakequeue.Message[string]{ID: 1, Payload: "a", Time: start}, d.Message)
			require.Equal(s, time.Minute, time.Since(start))
		}},
		{"errors wait for the retry delays", options{fakequeue.RetryDelay(time.Second, time.Minute), fakequeue.DeadLetterAfter(4)},
			func(s *sim.Sim, q bench) {
				start := time.Now()
				var at []time.Duration
				q.Consume(func(context.Context, string) error { at = append(at, time.Since(start)); return errBusy })
				q.put("a")
				q.Drain()
				require.Equal(s, []time.Duration{0, time.Second, 61 * time.Second, 121 * time.Second}, at)
				require.Equal(s, []string{"a"}, payloadsOf(q.DeadLetters()))
			}},
		{"a handler may answer for itself", nil, func(s *sim.Sim, q bench) {
			q.ConsumeDeliveries(func(ctx context.Context, d *delivery) error { return d.Nack(ctx, time.Minute) })
			q.put("a")
			q.Deliver()
			d := q.after(time.Minute, "a")[0]
			require.Equal(s, 2, d.Attempt)
			ok(s, d.Ack(ctx))
		}},
		{"consumers take turns, one message at a time", nil, func(s *sim.Sim, q bench) {
			var first, second []string
			q.Consume(record(&first))
			q.Consume(record(&second))
			for _, payload := range []string{"a", "b", "c", "d"} {
				q.put(payload)
			}
			s.PauseAt("q", "ack")
			for range 3 {
				require.True(s, q.Deliver())
			}
			s.Resume()
			s.Inject("q", "reroute")
			q.Deliver()
			require.Equal(s, [][]string{{"a"}, {"b", "c", "d"}}, [][]string{first, second})
		}},
		{"a crash before the ack costs a lease", nil, func(s *sim.Sim, q bench) {
			var got []string
			s.Process("p", func(p *sim.Process) { q.For(p).Consume(record(&got)) })
			q.put("a")
			s.PauseAt("q", "ack")
			q.Deliver()
			s.Crash("p")
			s.Advance(30 * time.Second)
			require.False(s, q.Deliver())
			s.Restart("p")
			require.True(s, q.Deliver())
			require.Equal(s, []string{"a", "a"}, got)
		}},
		{"a stop lets the handler ack, and starts no other", nil, func(s *sim.Sim, q bench) {
			s.Process("p", func(p *sim.Process) {
				q.For(p).Consume(func(ctx context.Context, _ string) error { <-ctx.Done(); return nil })
			})
			q.put("a")
			q.put("b")
			q.Deliver()
			s.Stop("p")
			require.False(s, q.Deliver())
			require.Equal(s, fakequeue.Counts{Waiting: 1, Acked: 1}, q.Counts())
			ok(s, q.one("b").Ack(ctx))
		}},
		{"a crashed or cancelled receiver gets nothing", nil, func(s *sim.Sim, q bench) {
			s.Process("p", func(p *sim.Process) { p.Go("reader", func() { _, _ = q.Receive(p.Context()) }) })
			s.Go("reader", func() {
				brief, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				_, err := q.Receive(brief)
				fails(s, context.DeadlineExceeded, err)
			})
			s.Advance(time.Second)
			s.Crash("p")
			q.put("a")
			require.False(s, q.Deliver())
			q.get("a")
		}},
		{"Drain waits for handlers that outlast their leases", nil, func(s *sim.Sim, q bench) {
			q.Consume(func(context.Context, string) error { time.Sleep(time.Minute); return nil })
			q.put("a")
			q.put("b")
			q.Drain()
			require.Equal(s, fakequeue.Counts{Acked: 2}, q.Counts())
		}},
		{"Drain leaves what nobody consumes", nil, func(s *sim.Sim, q bench) {
			start := time.Now()
			q.put("a")
			q.Drain()
			require.Equal(s, 1, q.Len())
			require.Zero(s, time.Since(start))
		}},
	})
}

func TestSubscriptionsAndDeadLetters(t *testing.T) {
	checkRules(t, nil, []rule{
		{"each subscription gets what follows it", nil, func(s *sim.Sim, q bench) {
			var early, late, whole []string
			q.Subscribe("early").Consume(record(&early))
			q.put("a")
			q.Subscribe("late").Consume(record(&late))
			q.Subscribe("whole", fakequeue.FromStart())
			q.put("b")
			q.Subscribe("whole").Consume(record(&whole))
			require.True(s, s.Deliver("late"))
			require.Empty(s, early)
			q.Subscribe("whole").Drain()
			require.Equal(s, [][]string{nil, {"a", "b"}}, [][]string{early, whole})
			q.Drain()
			require.Equal(s, [][]string{{"a", "b"}, {"b"}, {"a", "b"}}, [][]string{early, late, whole})
		}},
		{"a dead letter frees its key and moves on", options{fakequeue.DeadLetterAfter(1)}, func(s *sim.Sim, q bench) {
			dead := fakequeue.New[string](s, "dead")
			q.DeadLetterTo(dead)
			q.put("a", fakequeue.Key("k"))
			q.put("b", fakequeue.Key("k"))
			q.one("a")
			d, err := dead.Receive(ctx) // nothing else looks at q as the lease runs out
			ok(s, err)
			require.Equal(s, []string{"k", "a"}, []string{d.Key, d.Payload})
			q.get("b")
		}},
		{"a message can be looked up, and acked by another process", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			d := crashHolding(s, q, "a")[0]
			ok(s, d.For(s.Root()).Ack(ctx))
			m, found := q.Message(1)
			require.Equal(s, []fakequeue.Message[string]{m}, q.Acked())
			_, beyond := q.Message(2)
			require.True(s, found && !beyond)
		}},
		{"After overrides the queue's delay", options{fakequeue.QueueDelay(time.Minute)}, func(_ *sim.Sim, q bench) {
			q.put("a")
			q.put("b", fakequeue.After(0))
			ok(q.s, q.get("b")[0].Ack(ctx))
			q.after(time.Minute, "a")
		}},
		{"the longest delay does not wrap around", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			d := q.one("a")
			ok(s, d.Extend(ctx, math.MaxInt64))
			s.Advance(time.Hour)
			q.get()
			ok(s, d.Ack(ctx))
		}},
	})
}

func TestDeadLetterToTakesNoEarlierOnes(t *testing.T) {
	checkRules(t, options{fakequeue.DeadLetterAfter(1)}, []rule{{"even if nobody has looked", nil, func(s *sim.Sim, q bench) {
		dead := fakequeue.New[string](s, "dead")
		q.put("a")
		q.one("a")
		time.Sleep(time.Minute)
		q.DeadLetterTo(dead)
		require.Empty(s, dead.Published())
	}}})
}

func TestCallsHonourTheirContext(t *testing.T) {
	checkRules(t, nil, []rule{{"cancelled", nil, func(s *sim.Sim, q bench) {
		q.put("a")
		q.put("b")
		d := q.one("a")
		over, cancel := context.WithCancel(ctx)
		cancel()
		_, receive := q.Receive(over)
		_, poll := q.Poll(over)
		for _, err := range []error{q.Publish(over, "c"), receive, poll, d.Ack(over), d.Nack(over, 0), d.Extend(over, 1), d.Reject(over)} {
			fails(s, context.Canceled, err)
		}
		require.Equal(s, fakequeue.Counts{Waiting: 1, InFlight: 1}, q.Counts())
	}}})
}

func TestPayloadsAreCopied(t *testing.T) {
	script(t, func(s *sim.Sim) {
		q := fakequeue.New[map[string][]int](s, "q")
		sent := map[string][]int{"n": {1}}
		ok(s, q.Publish(ctx, sent))
		sent["n"][0] = 2
		d, _ := q.Receive(ctx)
		d.Payload["n"][0] = 3
		q.Published()[0]["n"][0] = 4
		q.Pending()[0].Payload["n"][0] = 5
		d, _ = q.Receive(ctx)
		require.Equal(s, map[string][]int{"n": {1}}, d.Payload)
	})
}

func TestAReceiptThatIsHandedOn(t *testing.T) {
	t.Run("has its own payload", func(t *testing.T) {
		script(t, func(s *sim.Sim) {
			q := fakequeue.New[[]int](s, "q")
			ok(s, q.Publish(ctx, []int{1}))
			d, _ := q.Poll(ctx)
			d.For(s.Root()).Payload[0] = 2
			require.Equal(s, []int{1}, d.Payload)
		})
	})
	checkRules(t, options{fakequeue.RabbitMQQuorum()}, []rule{{"settles the handler's delivery", nil, func(s *sim.Sim, q bench) {
		q.put("held")
		held := q.one("held")
		q.ConsumeDeliveries(func(ctx context.Context, d *delivery) error { return d.For(s.Root()).Ack(ctx) })
		q.put("a")
		require.True(s, q.Deliver())
		ok(s, held.Ack(ctx)) // a second ack of "a" would have closed the channel
	}}})
}

func TestRetention(t *testing.T) {
	checkRules(t, options{fakequeue.Retention(time.Minute)}, []rule{
		{"frees a key for a task that waits", nil, func(s *sim.Sim, q bench) {
			q.put("old", fakequeue.Key("k"), fakequeue.After(time.Hour))
			s.Advance(30 * time.Second)
			q.put("young", fakequeue.Key("k"))
			q.fetch(fakequeue.Batch{Wait: 2 * time.Hour}, "young")
		}},
		{"frees a key in a drain", nil, func(s *sim.Sim, q bench) {
			var got []string
			q.Consume(record(&got))
			q.put("old", fakequeue.Key("k"), fakequeue.After(time.Hour))
			s.Advance(30 * time.Second)
			q.put("young", fakequeue.Key("k"))
			s.Drain()
			require.Equal(s, []string{"young"}, got)
		}},
	})
	checkRules(t, options{fakequeue.RabbitMQQuorum(), fakequeue.Retention(time.Minute)}, []rule{
		{"spares what a channel holds, until it comes back", nil, func(s *sim.Sim, q bench) {
			q.put("a")
			q.put("b")
			held := q.get("a", "b")
			s.Advance(time.Minute)
			ok(s, held[0].Ack(ctx))
			ok(s, held[1].Nack(ctx, 0))
			require.Equal(s, fakequeue.Counts{Acked: 1, Expired: 1}, q.Counts())
		}},
	})
}

func TestWithoutStepsMessagesFlowFreely(t *testing.T) {
	r := simtest.Passes(t, 500, func(s *sim.Sim) {
		q := fakequeue.New[int](s, "q")
		seen := make(chan int, 100)
		for range 2 {
			s.Go("reader", func() {
				for d, err := q.Receive(s.Context()); err == nil; d, err = q.Receive(s.Context()) {
					seen <- d.Payload
					_ = d.Ack(ctx)
				}
			})
		}
		for n := range 3 {
			ok(s, q.Publish(ctx, n))
		}
		for distinct := map[int]bool{}; len(distinct) < 3; {
			distinct[<-seen] = true
		}
	})
	for _, fault := range []string{"duplicate", "delay", "reorder"} {
		if !strings.Contains(r.Text, "q: "+fault) {
			t.Errorf("the fault %s never struck:\n%s", fault, r.Text)
		}
	}
}

func TestAWorkerThatWaitsForMessagesIsDrained(t *testing.T) {
	for _, wait := range []time.Duration{time.Millisecond, time.Second, 20 * time.Second} {
		simtest.Passes(t, 100, func(s *sim.Sim) {
			q := fakequeue.New[int](s, "q")
			s.Worker("reader", func(ctx context.Context) error {
				batch, err := q.Fetch(ctx, fakequeue.Batch{Wait: wait})
				for _, d := range batch {
					err = d.Ack(ctx)
				}
				return err
			})
			s.Command("send", func(*sim.Step) { ok(s, q.Publish(ctx, 1)) })
			s.AtRest("it is empty", func() error { return sim.Diff(0, q.Len()) })
		})
	}
}

func TestAQueueWithNoConsumerIsNotCalledOut(t *testing.T) {
	r := simtest.Passes(t, 50, func(s *sim.Sim) { sender(s, fakequeue.New[int](s, "q").Publish) })
	require.NotContains(t, r.Text, sim.DeliverMessage)
}

func TestAWorkerThatWaitsForEverIsAtRest(t *testing.T) {
	simtest.Passes(t, 100, func(s *sim.Sim) {
		q := fakequeue.New[int](s, "q")
		s.Worker("reader", func(ctx context.Context) error {
			d, err := q.Receive(ctx)
			if err != nil {
				return err
			}
			return d.Ack(ctx)
		})
		sender(s, q.Publish)
		s.AtRest("it is empty", func() error { return sim.Diff(0, q.Len()) })
	})
}

func TestAPoisonMessageIsALimitAndNotAHang(t *testing.T) {
	for name, drain := range map[string]func(*sim.Sim, *fakequeue.Queue[int]){
		"message 1 (":                        func(s *sim.Sim, _ *fakequeue.Queue[int]) { s.Drain() },
		"q does not drain within DrainLimit": func(_ *sim.Sim, q *fakequeue.Queue[int]) { q.Drain() },
	} {
		r := simtest.Finds(t, sched.Limit, func(s *sim.Sim) {
			q := fakequeue.New[int](s, "q")
			q.Consume(func(context.Context, int) error { return errBusy })
			ok(s, q.Publish(ctx, 1))
			drain(s, q)
		})
		require.Contains(t, r.Text, name)
	}
}

func TestMisuse(t *testing.T) {
	for text, given := range map[string]options{
		"Lease must be positive":                        {fakequeue.Lease(0)},
		"at least one delay":                            {fakequeue.RetryDelay()},
		"DeadLetterAfter must be at least 1":            {fakequeue.DeadLetterAfter(0)},
		"from 0 to 1":                                   {fakequeue.AckLost(-1)},
		`SQS FIFO does not have the fault "duplicate"`:  {fakequeue.SQSFIFO(), fakequeue.Duplicate(0.1)},
		"must be the first option":                      {fakequeue.Lease(1), fakequeue.JetStream()},
		"does not have the option Prefetch":             {fakequeue.Prefetch(1)},
		"SQS FIFO does not have the option DedupWindow": {fakequeue.SQSFIFO(), fakequeue.DedupWindow(1)},
		"longer than the broker allows":                 {fakequeue.SQSStandard(), fakequeue.Lease(13 * time.Hour)},
		"does not have the option AutoCommit":           {fakequeue.AutoCommit(1)},
	} {
		wantMisuse(t, text, func(s *sim.Sim) { fakequeue.New[int](s, "q", given...) })
	}
	for text, scenario := range map[string]func(*sim.Sim, *fakequeue.Queue[string]){
		"needs a name":             func(s *sim.Sim, _ *fakequeue.Queue[string]) { fakequeue.New[int](s, "") },
		"declared twice":           func(s *sim.Sim, _ *fakequeue.Queue[string]) { fakequeue.New[int](s, "q") },
		"Consume needs a function": func(_ *sim.Sim, q *fakequeue.Queue[string]) { q.Consume(nil) },
		"use For": func(s *sim.Sim, q *fakequeue.Queue[string]) {
			s.Process("p", func(*sim.Process) { q.Consume(record(nil)) })
		},
		"belong to the queue": func(_ *sim.Sim, q *fakequeue.Queue[string]) {
			q.Subscribe("s", fakequeue.PublishRefused(0.1))
		},
		"would come back": func(s *sim.Sim, q *fakequeue.Queue[string]) {
			other := fakequeue.New[string](s, "other")
			q.DeadLetterTo(other)
			other.DeadLetterTo(q)
		},
		"has no subscriptions": func(s *sim.Sim, _ *fakequeue.Queue[string]) {
			fakequeue.New[int](s, "sqs", fakequeue.SQSStandard()).Subscribe("s")
		},
		"cannot go to SQS FIFO": func(s *sim.Sim, _ *fakequeue.Queue[string]) {
			fakequeue.New[int](s, "a", fakequeue.SQSStandard()).DeadLetterTo(fakequeue.New[int](s, "b", fakequeue.SQSFIFO()))
		},
		"has no dead-letter queues": func(s *sim.Sim, _ *fakequeue.Queue[string]) {
			fakequeue.New[int](s, "a", fakequeue.JetStream()).DeadLetterTo(fakequeue.New[int](s, "b", fakequeue.JetStream()))
		},
		"needs a queue": func(_ *sim.Sim, q *fakequeue.Queue[string]) { q.DeadLetterTo(nil) },
		"belongs to the topic": func(s *sim.Sim, _ *fakequeue.Queue[string]) {
			fakequeue.NewKafka[int](s, "k", 1).Group("g", fakequeue.Delay(0))
		},
		"from 1 to 10,000 partitions": func(s *sim.Sim, _ *fakequeue.Queue[string]) { fakequeue.NewKafka[int](s, "k", 0) },
		"Kafka does not have the option DeadLetterAfter": func(s *sim.Sim, _ *fakequeue.Queue[string]) {
			fakequeue.NewKafka[int](s, "k", 1).Group("g", fakequeue.DeadLetterAfter(1))
		},
	} {
		wantMisuse(t, text, func(s *sim.Sim) { scenario(s, fakequeue.New[string](s, "q")) })
	}
}

func TestAReportShowsPayloadsOnOneShortLine(t *testing.T) {
	type link struct{ Next *link }
	r := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
		q := fakequeue.New[any](s, "q", fakequeue.NoFaults())
		ring := &link{}
		ring.Next = ring
		for _, payload := range []any{"two\nlines", &link{Next: &link{}}, ring, strings.Repeat("x", 1000), nil} {
			ok(s, q.Publish(ctx, payload))
		}
		_ = q.Publish(ctx, 1, fakequeue.Partition(1))
		s.Fatalf("show the story")
	})
	require.Contains(t, r.Text, "publish fails: fakequeue: rejected by the default broker")
	for i, want := range []string{`"two\nlines"`, "{Next:{}}", "{Next:{Next:…}}", strings.Repeat("x", 60) + "…", "nil"} {
		require.Contains(t, r.Text, fmt.Sprintf("publish message %d %s", i+1, want))
	}
}
