package fakequeue_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/sim"
)

// A load publishes n messages, and has the last drain deliver them. It returns a
// count of those that are left.
type load func(s *sim.Sim, n int) (left func() int)

func queueLoad(keys int, options ...fakequeue.Option) load {
	return func(s *sim.Sim, n int) func() int {
		q := fakequeue.New[int](s, "q", options...)
		q.Consume(func(context.Context, int) error { return nil })
		for i := range n {
			if keys == 0 {
				ok(s, q.Publish(ctx, i))
			} else {
				ok(s, q.Publish(ctx, i, fakequeue.Key(strconv.Itoa(i%keys)), fakequeue.DedupID(strconv.Itoa(i))))
			}
		}
		return q.Len
	}
}

func kafkaLoad(s *sim.Sim, n int) func() int {
	topic := fakequeue.NewKafka[int](s, "t", 4)
	g := topic.Group("g")
	g.Consume(func(context.Context, fakequeue.Record[int]) error { return nil })
	for i := range n {
		ok(s, topic.Publish(ctx, i))
	}
	return g.Lag
}

func (l load) time(b *testing.B, n, runs int) time.Duration {
	start := time.Now()
	r := sim.Search(nil, func(s *sim.Sim) {
		s.Advance(0)
		left := l(s, n)
		s.AtRest("none is left", func() error { return sim.Diff(0, left()) })
	}, sim.Seed(1), sim.Runs(runs))
	if r.Failure != nil {
		b.Fatal(r.Text)
	}
	return time.Since(start)
}

// BenchmarkBacklog times 100,000 messages from publish to ack, and compares that
// with 10,000.
func BenchmarkBacklog(b *testing.B) {
	for _, c := range []struct {
		name string
		load load
	}{
		{"default", queueLoad(0)},
		{"one-key", queueLoad(1)},
		{"sqs", queueLoad(0, fakequeue.SQSStandard())},
		{"sqs-fifo", queueLoad(1000, fakequeue.SQSFIFO())},
		{"jetstream", queueLoad(0, fakequeue.JetStream())},
		{"rabbitmq", queueLoad(0, fakequeue.RabbitMQQuorum())},
		{"kafka", kafkaLoad},
	} {
		b.Run(c.name, func(b *testing.B) {
			small := c.load.time(b, 10_000, b.N)
			b.ResetTimer()
			large := c.load.time(b, 100_000, b.N)
			b.ReportMetric(float64(large)/float64(b.N)/100_000, "ns/message")
			b.ReportMetric(float64(large)/float64(small), "x-tenth")
		})
	}
}

// BenchmarkRun times a run with a queue, a consumer and one message.
func BenchmarkRun(b *testing.B) {
	b.ReportAllocs()
	queueLoad(0).time(b, 1, b.N)
}
