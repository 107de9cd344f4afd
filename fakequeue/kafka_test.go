package fakequeue_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

type member = fakequeue.Member[string]

// A cluster is a topic "t" and its group "g".
type cluster struct {
	*fakequeue.Group[string]
	topic *fakequeue.Kafka[string]
	s     *sim.Sim
}

func (c cluster) put(payloads ...string) {
	for _, payload := range payloads {
		ok(c.s, c.topic.Publish(ctx, payload))
	}
}

func (c cluster) poll(m *member, want ...string) []fakequeue.Record[string] {
	c.s.Helper()
	records, err := m.Poll(ctx)
	ok(c.s, err)
	var got []string
	for _, r := range records {
		got = append(got, r.Payload)
	}
	require.Equal(c.s, want, got)
	return records
}

func (c cluster) offset() int64 {
	next, _ := c.Committed(0)
	return next
}

func at(next int64) fakequeue.Offset { return fakequeue.Offset{Next: next} }

func TestKafka(t *testing.T) {
	for _, r := range []struct {
		name       string
		partitions int
		options    options
		run        func(*sim.Sim, cluster)
	}{
		{"a key stays in one partition, and others go round", 3, nil, func(s *sim.Sim, c cluster) {
			c.put("a", "b", "c")
			for range 3 {
				ok(s, c.topic.Publish(ctx, "keyed", fakequeue.Key("k")))
			}
			lengths := []int{len(c.topic.Records(0)), len(c.topic.Records(1)), len(c.topic.Records(2))}
			require.Equal(s, []int{1, 1, 4}, sorted(lengths))
			ok(s, c.topic.Publish(ctx, "placed", fakequeue.Partition(2)))
			require.Len(s, c.topic.Records(2), lengths[2]+1)
			for _, option := range []fakequeue.PublishOption{fakequeue.Partition(3), fakequeue.After(1), fakequeue.DedupID("x")} {
				fails(s, fakequeue.ErrRejected, c.topic.Publish(ctx, "x", option))
			}
		}},
		{"a poll moves on, and a new owner replays from the commit", 1, nil, func(s *sim.Sim, c cluster) {
			c.put("a", "b", "c")
			m := c.Join()
			records := c.poll(m, "a", "b", "c")
			c.poll(m)
			ok(s, m.Commit(ctx, records[1].Done()))
			require.Equal(s, 1, c.Lag())
			ok(s, m.Close())
			ok(s, m.Close())
			fails(s, fakequeue.ErrRejected, m.CommitPolled(ctx))
			c.poll(c.Join(), "c")
		}},
		{"groups are independent", 1, nil, func(s *sim.Sim, c cluster) {
			c.put("a")
			m := c.Join()
			c.poll(m, "a")
			ok(s, m.CommitPolled(ctx))
			c.poll(c.topic.Group("other").Join(), "a")
			require.Zero(s, c.topic.Group("g").Lag())
		}},
		{"members share the partitions", 2, nil, func(_ *sim.Sim, c cluster) {
			c.put("a", "b")
			first, second := c.Join(), c.Join()
			c.poll(first, "b")
			c.poll(second, "a")
		}},
		{"a seek brings records back, after a moment", 1, nil, func(s *sim.Sim, c cluster) {
			c.put("a", "b")
			m := c.Join()
			c.poll(m, "a", "b")
			ok(s, m.Seek(at(1)))
			c.poll(m)
			s.Advance(time.Millisecond)
			c.poll(m, "b")
			c.Join()
			fails(s, fakequeue.ErrRejected, m.Seek(at(0)))
		}},
		{"a commit checks the generation, and not the owner or the direction", 1, nil, func(s *sim.Sim, c cluster) {
			c.put("a", "b")
			former := c.Join()
			r := c.poll(former, "a", "b")[0]
			owner := c.Join()
			c.poll(owner, "a", "b")
			ok(s, owner.CommitPolled(ctx))
			fails(s, fakequeue.ErrIllegalGeneration, former.CommitIn(ctx, r.Generation, r.Done()))
			require.EqualValues(s, 2, c.offset())
			ok(s, former.Commit(ctx, r.Done()))
			require.EqualValues(s, 1, c.offset())
			fails(s, fakequeue.ErrRejected, former.Commit(ctx, fakequeue.Offset{Partition: 1}))
		}},
		{"a rebalance takes commits as it prepares, and not as it completes", 1, nil, func(s *sim.Sim, c cluster) {
			c.put("a", "b")
			first := c.Join()
			s.Inject("g", "slow rebalance")
			second := c.Join()
			c.poll(first)
			ok(s, first.Commit(ctx, at(1)))
			s.Advance(3 * time.Second)
			fails(s, fakequeue.ErrRebalanceInProgress, first.Commit(ctx, at(2)))
			s.Advance(time.Second)
			c.poll(second, "b")
		}},
		{"a crashed member holds the group up for 45 s", 1, nil, func(s *sim.Sim, c cluster) {
			c.put("a")
			s.Process("p", func(p *sim.Process) { c.For(p).Join() })
			s.Crash("p")
			m := c.Join()
			s.Advance(45*time.Second - 1)
			c.poll(m)
			s.Advance(1)
			c.poll(m, "a")
		}},
		{"a member that does not poll for 5 min is dropped, and rejoins", 1, nil, func(s *sim.Sim, c cluster) {
			c.put("a")
			m := c.Join()
			c.poll(m, "a")
			s.Advance(5*time.Minute - 1)
			ok(s, m.Commit(ctx, at(0)))
			s.Advance(1)
			fails(s, fakequeue.ErrUnknownMember, m.Commit(ctx, at(1)))
			c.poll(m, "a")
		}},
		{"one that waits in a poll is not", 1, nil, func(s *sim.Sim, c cluster) {
			m := c.Join()
			s.Go("reader", func() {
				_, err := m.Receive(ctx)
				fails(s, fakequeue.ErrRejected, err)
			})
			s.Advance(time.Hour)
			require.Equal(s, 1, c.Generation())
			ok(s, m.Close())
			s.Settle()
			require.False(s, c.Deliver(), "Close has ended the wait")
		}},
		{"a blocking rebalance waits for the next poll", 1, options{fakequeue.BlockRebalance()}, func(s *sim.Sim, c cluster) {
			c.put("a", "b")
			first := c.Join()
			r := c.poll(first, "a", "b")[0]
			second := c.Join()
			c.poll(second)
			ok(s, first.CommitIn(ctx, r.Generation, r.Done()))
			c.poll(first)
			c.poll(second, "b")
		}},
		{"a blocking member loses records only with its membership", 1, options{fakequeue.BlockRebalance()}, func(s *sim.Sim, c cluster) {
			c.put("a")
			m := c.Join()
			s.Inject("g", "rebalance")
			r := c.poll(m, "a")[0]
			fails(s, fakequeue.ErrUnknownMember, m.Commit(ctx, r.Done()))
			require.Empty(s, m.Positions())
			c.poll(m, "a")
			require.Equal(s, []fakequeue.Offset{at(1)}, m.Positions())
		}},
		{"both timeouts can be set", 1, options{fakequeue.SessionTimeout(6 * time.Second), fakequeue.MaxPollInterval(time.Minute)},
			func(s *sim.Sim, c cluster) {
				c.put("a")
				s.Process("p", func(p *sim.Process) { c.topic.For(p).Group("g").Join() })
				s.Crash("p")
				m := c.Join()
				s.Advance(6 * time.Second)
				c.poll(m, "a")
				s.Advance(time.Minute)
				fails(s, fakequeue.ErrUnknownMember, m.CommitPolled(ctx))
			}},
		{"auto-commit covers earlier polls, and a close", 1, options{fakequeue.AutoCommit(5 * time.Second)}, func(s *sim.Sim, c cluster) {
			c.put("a")
			m := c.Join()
			c.poll(m, "a")
			c.poll(m)
			s.Advance(5 * time.Second)
			require.Zero(s, c.offset())
			c.put("b")
			c.poll(m, "b")
			require.EqualValues(s, 1, c.offset())
			ok(s, m.Close())
			require.EqualValues(s, 2, c.offset())
		}},
		{"auto-commit goes on while a poll waits", 1, options{fakequeue.AutoCommit(5 * time.Second)}, func(s *sim.Sim, c cluster) {
			c.put("a")
			m := c.Join()
			c.poll(m, "a")
			s.Go("reader", func() { _, _ = m.Receive(s.Context()) })
			s.Advance(5*time.Second - 1)
			require.Zero(s, c.offset())
			s.Advance(1)
			require.EqualValues(s, 1, c.offset())
			c.put("b")
			require.True(s, c.Deliver())
			start := time.Now()
			records, err := m.Fetch(ctx, fakequeue.Batch{Wait: time.Minute})
			ok(s, err)
			require.Empty(s, records)
			require.Equal(s, time.Minute, time.Since(start))
			require.EqualValues(s, 2, c.offset())
		}},
		{"latest skips what is there", 1, options{fakequeue.FromLatest()}, func(_ *sim.Sim, c cluster) {
			c.put("a")
			m := c.Join()
			c.put("b")
			c.poll(m, "b")
		}},
		{"an offset beyond the end is reset", 1, nil, func(s *sim.Sim, c cluster) {
			c.put("a")
			m := c.Join()
			ok(s, m.Commit(ctx, at(7)))
			c.poll(c.Join(), "a")
		}},
		{"offsets have gaps, and a producer may store twice", 1, nil, func(s *sim.Sim, c cluster) {
			s.Inject("t", "offset gap")
			s.Inject("t", "publish retried")
			c.put("a")
			records := c.poll(c.Join(), "a", "a")
			require.Equal(s, []int64{1, 2}, []int64{records[0].Offset, records[1].Offset})
		}},
		{"a poll takes 500", 1, nil, func(s *sim.Sim, c cluster) {
			c.put(make([]string, 501)...)
			c.poll(c.Join(), make([]string, 500)...)
		}},
		{"Consume retries in place, and leaves when it stops", 1, nil, func(s *sim.Sim, c cluster) {
			var got []string
			s.Process("p", func(p *sim.Process) {
				c.For(p).Consume(func(_ context.Context, r fakequeue.Record[string]) error {
					if got = append(got, r.Payload); len(got) == 1 {
						return errBusy
					}
					return nil
				})
			})
			start := time.Now()
			c.put("a", "b")
			c.Drain()
			s.Stop("p")
			s.Restart("p")
			c.put("c")
			require.True(s, c.Deliver())
			require.Equal(s, []string{"a", "a", "b", "c"}, got)
			require.Equal(s, time.Second, time.Since(start))
		}},
	} {
		t.Run(r.name, func(t *testing.T) {
			script(t, func(s *sim.Sim) {
				topic := fakequeue.NewKafka[string](s, "t", r.partitions)
				r.run(s, cluster{topic.Group("g", r.options...), topic, s})
			})
		})
	}
}

func TestKafkaFindsAConsumerThatDoesNotDeduplicate(t *testing.T) {
	scenario := func(deduplicates bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			topic := fakequeue.NewKafka[int](s, "t", 1)
			var got []int
			topic.Group("g").Consume(func(_ context.Context, r fakequeue.Record[int]) error {
				if !deduplicates || !slices.Contains(got, r.Payload) {
					got = append(got, r.Payload)
				}
				return nil
			})
			sent := sender(s, topic.Publish)
			s.AtRest("each is handled once, in order", func() error { return same(*sent, got) })
		}
	}
	onEachSeed(t, scenario(false), 1, "send", "deliver message g")
	quiet(t, scenario(true))
}

// reader runs a loop that receives records, and commits each with commit.
func reader(g *fakequeue.Group[int], each func(*fakequeue.Member[int], fakequeue.Record[int]) error) func(*sim.Process) {
	return func(p *sim.Process) {
		p.Loop(p.Name(), func(ctx context.Context) error {
			m := g.For(p).Join()
			for {
				r, err := m.Receive(ctx)
				if err != nil {
					return m.Close()
				}
				// After the last record, no later commit would make up for a lost one. After
				// a rebalance, the position is no longer this record's to move.
				if each(m, r) != nil && g.Generation() == r.Generation {
					_ = m.Seek(fakequeue.Offset{Partition: r.Partition, Next: r.Offset})
				}
			}
		})
	}
}

func TestKafkaFindsAFormerOwnerThatMovesTheOffsetBack(t *testing.T) {
	scenario := func(fenced bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			topic := fakequeue.NewKafka[int](s, "t", 1)
			g := topic.Group("g")
			for _, name := range []string{"a", "b"} {
				s.Process(name, reader(g, func(m *fakequeue.Member[int], r fakequeue.Record[int]) error {
					if fenced {
						return m.CommitIn(ctx, r.Generation, r.Done())
					}
					return m.Commit(ctx, r.Done())
				}))
			}
			sender(s, topic.Publish)
			var highest int64
			s.Invariant("the offset never falls", func() error {
				next, _ := g.Committed(0)
				if highest = max(highest, next); next < highest {
					return fmt.Errorf("it fell from %d to %d", highest, next)
				}
				return nil
			})
		}
	}
	simtest.Finds(t, "invariant", scenario(false))
	quiet(t, scenario(true))
}

func TestKafkaLosesNothingAndKeepsPartitionsInOrder(t *testing.T) {
	keys := rapid.SampledFrom([]string{"a", "b", "c"})
	for _, given := range []options{nil, {fakequeue.BlockRebalance()}} {
		quiet(t, func(s *sim.Sim) {
			topic := fakequeue.NewKafka[int](s, "t", 3, fakequeue.AllFaults())
			g := topic.Group("g", given...)
			handled := map[int]bool{}
			handle := func(r fakequeue.Record[int]) {
				s.Yield()
				for _, earlier := range topic.Records(r.Partition) {
					if earlier.Offset < r.Offset && !handled[earlier.ID] {
						s.Fatalf("offset %d of partition %d came before %d", r.Offset, r.Partition, earlier.Offset)
					}
				}
				handled[r.ID] = true
			}
			s.Process("push", func(p *sim.Process) {
				g.For(p).Consume(func(_ context.Context, r fakequeue.Record[int]) error { handle(r); return nil })
			}, sim.MayCrash(), sim.MayStop())
			s.Process("loop", reader(g, func(m *fakequeue.Member[int], r fakequeue.Record[int]) error {
				handle(r)
				return m.CommitIn(ctx, r.Generation, r.Done())
			}), sim.MayCrash(), sim.MayStop())
			s.Process("pull", func(p *sim.Process) {
				m := g.For(p).Join()
				p.Worker("pull", func(ctx context.Context) error {
					records, _ := m.Poll(ctx)
					for _, r := range records {
						handle(r)
					}
					return m.CommitPolled(ctx)
				})
			}, sim.MayCrash(), sim.MayStop())
			s.Command("send", func(c *sim.Step) { _ = topic.Publish(ctx, 0, fakequeue.Key(sim.Draw(c, "key", keys))) })
			s.AtRest("all are handled and committed", func() error {
				if stored := len(topic.Published()); len(handled) != stored || g.Lag() > 0 {
					return fmt.Errorf("%d stored, %d handled, a lag of %d", stored, len(handled), g.Lag())
				}
				return nil
			})
		})
	}
}

func TestWaitingMemberAutoCommitsPositionZero(t *testing.T) {
	for _, slowRebalance := range []bool{false, true} {
		script(t, func(s *sim.Sim) {
			topic := fakequeue.NewKafka[string](s, "orders", 1)
			group := topic.Group("billing", fakequeue.FromLatest(), fakequeue.AutoCommit(5*time.Second))
			if slowRebalance {
				s.Inject("billing", "slow rebalance")
			}
			s.Process("consumer", func(p *sim.Process) {
				p.Go("receive", func() { _, _ = group.For(p).Join().Receive(p.Context()) })
			})
			s.Advance(time.Minute)
			s.Crash("consumer")
			ok(s, topic.Publish(ctx, "order"))
			s.Advance(time.Minute)
			records, err := group.Join().Poll(ctx)
			ok(s, err)
			require.Len(s, records, 1)
		})
	}
}
