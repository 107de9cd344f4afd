package fakequeue_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

// onEachSeed is the first half of a finder's test.
func onEachSeed(t *testing.T, scenario func(*sim.Sim), faults int, steps ...string) {
	t.Helper()
	for seed := range uint64(simtest.Soak(3, 20)) {
		wantMinimum(t, simtest.Finds(t, "invariant", scenario, sim.Seed(seed+1)), faults, steps...)
	}
}

// quiet is the second half.
func quiet(t *testing.T, scenario func(*sim.Sim)) {
	t.Helper()
	simtest.Passes(t, simtest.Soak(500, 20_000), scenario)
}

// sender adds the command "send", which publishes 1, 2, 3 and so on.
func sender(s *sim.Sim, publish func(context.Context, int, ...fakequeue.PublishOption) error, options ...fakequeue.PublishOption) *[]int {
	var sent []int
	s.Command("send", func(*sim.Step) {
		sent = append(sent, len(sent)+1)
		ok(s, publish(ctx, len(sent), options...))
	})
	return &sent
}

func same(want, got []int) error {
	if !slices.Equal(want, got) {
		return fmt.Errorf("sent %v, handled %v", want, got)
	}
	return nil
}

func sorted(numbers []int) []int { return slices.Sorted(slices.Values(numbers)) }

func TestFindsAConsumerThatDoesNotDeduplicate(t *testing.T) {
	scenario := func(deduplicates bool, options ...fakequeue.Option) func(*sim.Sim) {
		return func(s *sim.Sim) {
			q := fakequeue.New[int](s, "q", options...)
			var got []int
			q.Consume(func(_ context.Context, n int) error {
				if !deduplicates || !slices.Contains(got, n) {
					got = append(got, n)
				}
				return nil
			})
			sent := sender(s, q.Publish)
			s.AtRest("each is handled once", func() error { return same(*sent, sorted(got)) })
		}
	}
	for _, profile := range []options{nil, {fakequeue.SQSStandard()}, {fakequeue.JetStream()}, {fakequeue.RabbitMQQuorum()}} {
		onEachSeed(t, scenario(false, profile...), 1, "send", "deliver message q")
		quiet(t, scenario(true, profile...))
	}
}

func TestFindsAConsumerThatCountsOnOrderWithoutAKey(t *testing.T) {
	scenario := func(key string) func(*sim.Sim) {
		return func(s *sim.Sim) {
			q := fakequeue.New[int](s, "q")
			var got []int
			q.Consume(func(_ context.Context, n int) error { got = append(got, n); return nil })
			sender(s, q.Publish, fakequeue.Key(key))
			s.AtRest("they come in order", func() error { return same(sorted(got), got) })
		}
	}
	onEachSeed(t, scenario(""), 1, "send", "send")
	quiet(t, scenario("k"))
}

func TestFindsAnAckBeforeTheWork(t *testing.T) {
	scenario := func(ackFirst bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			q := fakequeue.New[int](s, "q")
			var got []int
			s.Process("p", func(p *sim.Process) {
				p.Loop("reader", func(ctx context.Context) error {
					for {
						d, err := q.For(p).Receive(ctx)
						if err != nil {
							return err
						}
						if ackFirst {
							_ = d.Ack(ctx)
						}
						s.Yield()
						got = append(got, d.Payload)
						_ = d.Ack(ctx)
					}
				})
			}, sim.MayCrash())
			sent := sender(s, q.Publish)
			s.AtRest("none is lost", func() error { return same(*sent, slices.Compact(sorted(got))) })
		}
	}
	onEachSeed(t, scenario(true), 0, "send", "deliver message q", "crash p")
	quiet(t, scenario(false))
}

func TestFindsACheckThenActBetweenCompetingConsumers(t *testing.T) {
	scenario := func(atomic bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			q := fakequeue.New[int](s, "q")
			var got []int
			for range 2 {
				q.Consume(func(_ context.Context, n int) error {
					seen := slices.Contains(got, n)
					if s.Yield(); !seen && (!atomic || !slices.Contains(got, n)) {
						got = append(got, n)
					}
					return nil
				})
			}
			sent := sender(s, q.Publish)
			s.AtRest("each is handled once", func() error { return same(*sent, sorted(got)) })
		}
	}
	simtest.Finds(t, "invariant", scenario(false))
	quiet(t, scenario(true))
}

func TestFindsARetryOfAnUnconfirmedPublish(t *testing.T) {
	scenario := func(withID bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			q := fakequeue.New[int](s, "q", fakequeue.AllFaults())
			sent := sender(s, func(ctx context.Context, n int, options ...fakequeue.PublishOption) error {
				if withID {
					options = append(options, fakequeue.DedupID(strconv.Itoa(n)))
				}
				for q.Publish(ctx, n, options...) != nil {
					s.Yield()
				}
				return nil
			})
			s.Compare("each is stored once", func() error { return same(*sent, q.Published()) })
		}
	}
	onEachSeed(t, scenario(false), 1, "send")
	quiet(t, scenario(true))
}

// Under every fault, with crashes, stops, errors and all kinds of consumer, each
// stored message is handled, and those of one key are first seen in order.
func TestNothingIsLostAndKeysStayInOrder(t *testing.T) {
	keys := rapid.SampledFrom([]string{"a", "b"})
	for name, c := range map[string]struct {
		options options
		ordered bool
	}{
		"default":      {nil, true},
		"SQS standard": {options{fakequeue.SQSStandard()}, false},
		"SQS FIFO":     {options{fakequeue.SQSFIFO()}, true},
		"JetStream":    {options{fakequeue.JetStream(), fakequeue.MaxAckPending(2)}, true},
		"RabbitMQ":     {options{fakequeue.RabbitMQQuorum(), fakequeue.DeliveryLimit(-1)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			quiet(t, func(s *sim.Sim) {
				q := fakequeue.New[int](s, "q", append(slices.Clone(c.options), fakequeue.AllFaults())...)
				var received []*fakequeue.Delivery[int]
				handled := map[int]bool{}
				seen := map[int]bool{}
				s.Invariant("a key's messages go out in order", func() error {
					for _, m := range slices.Concat(q.InFlight(), q.Acked()) {
						seen[m.ID] = true
					}
					for _, d := range received {
						seen[d.ID] = true
					}
					missing := map[string]int{}
					for _, m := range q.Messages() {
						if !seen[m.ID] {
							missing[m.Key] = m.ID
						} else if c.ordered && missing[m.Key] > 0 {
							return fmt.Errorf("message %d went out before %d", m.ID, missing[m.Key])
						}
					}
					return nil
				})
				handle := func(_ context.Context, d *fakequeue.Delivery[int]) error {
					received = append(received, d)
					if s.Yield(); d.ID%3 == 0 && d.Attempt == 1 {
						return errBusy
					}
					handled[d.ID] = true
					return nil
				}
				s.Process("push", func(p *sim.Process) { q.For(p).ConsumeDeliveries(handle) }, sim.MayCrash(), sim.MayStop())
				s.Process("pull", func(p *sim.Process) {
					p.Worker("pull", func(ctx context.Context) error {
						batch, err := q.For(p).Fetch(ctx, fakequeue.Batch{Max: 3})
						for _, d := range batch {
							if handle(ctx, d) == nil {
								err = d.Ack(ctx)
							}
						}
						return err
					})
				}, sim.MayCrash(), sim.MayStop())
				s.Command("send", func(step *sim.Step) {
					options := []fakequeue.PublishOption{fakequeue.Key(sim.Draw(step, "key", keys))}
					if name == "SQS FIFO" {
						options = append(options, fakequeue.DedupID(strconv.Itoa(len(q.Published()))))
					} else if name == "default" && sim.Draw(step, "later", rapid.Bool()) {
						options = append(options, fakequeue.After(5*time.Second))
					}
					_ = q.Publish(ctx, 0, options...)
				})
				s.AtRest("all are handled", func() error {
					if stored := len(q.Published()); len(handled) != stored || q.Counts() != (fakequeue.Counts{Acked: stored}) {
						return fmt.Errorf("%d stored, %d handled, %+v", stored, len(handled), q.Counts())
					}
					return nil
				})
			})
		})
	}
}

func TestAConsumerCanBeReachedWhileItsProcessStarts(t *testing.T) {
	scenario := func(warmsUpFirst bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			q, sent, handled := fakequeue.New[int](s, "q"), 0, map[int]bool{}
			s.Process("p", func(p *sim.Process) {
				warm := warmsUpFirst
				q.For(p).Consume(func(_ context.Context, n int) error {
					if warm {
						handled[n] = true
					}
					return nil
				})
				s.Yield()
				warm = true
			}, sim.MayCrash())
			s.Command("send", func(c *sim.Step) { sent++; _ = q.Publish(c.Context(), sent) })
			s.AtRest("all are handled", func() error { return sim.Diff(sent, len(handled)) })
		}
	}
	simtest.Finds(t, "invariant", scenario(false))
	simtest.Passes(t, 500, scenario(true))
}

// The default faults hold messages back for longer than the span.
func TestEventuallyDoesNotCountInjectedDelays(t *testing.T) {
	for name, connect := range map[string]func(s *sim.Sim, handle func(int)) (publish func(int) error){
		"queue": func(s *sim.Sim, handle func(int)) func(int) error {
			q := fakequeue.New[int](s, "q")
			q.Consume(func(_ context.Context, n int) error { handle(n); return nil })
			return func(n int) error { return q.Publish(ctx, n) }
		},
		"Kafka": func(s *sim.Sim, handle func(int)) func(int) error {
			k := fakequeue.NewKafka[int](s, "q", 2)
			k.Group("g").Consume(func(_ context.Context, r fakequeue.Record[int]) error { handle(r.Payload); return nil })
			return func(n int) error { return k.Publish(ctx, n) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			simtest.Passes(t, 300, func(s *sim.Sim) {
				seen, sent := map[int]bool{}, 0
				publish := connect(s, func(n int) { seen[n] = true })
				s.Command("publish", func(c *sim.Step) { sent++; require.NoError(c, publish(sent)) })
				s.Eventually("all are consumed", 3*time.Second, func() error { return sim.Diff(sent, len(seen)) })
			})
		})
	}
}
