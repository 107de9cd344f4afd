package simsqs_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/simsqs"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

// consume is production code: it knows only the SDK.
func consume(ctx context.Context, client *sqs.Client, url string, handle func(body string)) error {
	for ctx.Err() == nil {
		out, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &url, WaitTimeSeconds: 20})
		if err != nil {
			continue
		}
		for _, m := range out.Messages {
			handle(*m.Body)
			_, _ = client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &url, ReceiptHandle: m.ReceiptHandle})
		}
	}
	return ctx.Err()
}

func orders(deduplicate bool, faults ...simsqs.Option) func(*sim.Sim) {
	return func(s *sim.Sim) {
		var shipped []string
		ship := func(order string) {
			if !deduplicate || !slices.Contains(shipped, order) {
				shipped = append(shipped, order)
			}
		}

		service := simsqs.New(s, "sqs", faults...)
		queue := service.NewQueue("orders", simsqs.Settings{})
		s.Process("shipper", func(p *sim.Process) {
			client := service.For(p).Client()
			p.Loop("shipper", func(ctx context.Context) error { return consume(ctx, client, queue.URL(), ship) })
		}, sim.MayCrash())

		client, placed := service.Client(), 0
		s.Command("order", func(c *sim.Step) {
			placed++
			_, _ = client.SendMessage(c.Context(), &sqs.SendMessageInput{QueueUrl: new(queue.URL()), MessageBody: new(strconv.Itoa(placed))})
		})
		s.AtRest("each stored order is shipped once", func() error {
			stored := map[string]bool{}
			for _, m := range queue.Published() {
				stored[m.Body] = true
			}
			if len(shipped) != len(stored) {
				return fmt.Errorf("%d stored, and %v shipped", len(stored), shipped)
			}
			return nil
		})
	}
}

func TestFindsAnOrderShippedTwice(t *testing.T) {
	r := simtest.Finds(t, "invariant", orders(false))
	require.Equal(t, []string{"order", "deliver message orders"}, r.Failure.Steps, r.Text)
	t.Log(r.Text)
	simtest.Passes(t, simtest.Soak(40, 2000), orders(true, simsqs.Refused(0.05), simsqs.Throttled(0.05), simsqs.ReplyLost(0.05)), sim.Steps(15))
}

func TestRunsWithRetriesRepeat(t *testing.T) {
	digest := func() string {
		return simtest.Passes(t, 15, orders(true, simsqs.Refused(0.05), simsqs.Throttled(0.05), simsqs.ReplyLost(0.05)), sim.Steps(15)).Digest
	}
	require.Equal(t, digest(), digest())
}

// The client fills caches on first use, which must not change a run.
func TestRunsRepeatInANewProcess(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestRunsWithRetriesRepeat$").CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func Example() {
	r := sim.Search(nil, func(s *sim.Sim) {
		service := simsqs.New(s, "sqs")
		queue := service.NewQueue("orders", simsqs.Settings{})
		s.Inject("sqs", "reply lost")
		_, err := service.Client().SendMessage(s.Context(), &sqs.SendMessageInput{QueueUrl: new(queue.URL()), MessageBody: new("order 1")})
		fmt.Println(err, queue.Published())
	}, sim.Runs(1))
	fmt.Println(r.Failure == nil)
	// Output:
	// <nil> [order 1 order 1]
	// true
}

// BenchmarkMessage times the three requests that send, receive and delete a message.
func BenchmarkMessage(b *testing.B) {
	b.ReportAllocs()
	r := sim.Search(nil, func(s *sim.Sim) {
		s.Advance(0)
		service := simsqs.New(s, "sqs")
		w := world{Client: service.Client(), s: s, url: new(service.NewQueue("q", simsqs.Settings{}).URL())}
		for range b.N {
			w.send(body("a"))
			require.NoError(s, w.delete(w.get("a")[0]))
		}
	}, sim.Runs(1))
	if r.Failure != nil {
		b.Fatal(r.Text)
	}
}
