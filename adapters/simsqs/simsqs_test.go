package simsqs_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/simsqs"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

var ctx = context.Background()

// A world is a service with one queue, and a client.
type world struct {
	*sqs.Client
	s       *sim.Sim
	service *simsqs.Service
	queue   *simsqs.Queue
	url     *string
}

// script runs a hand-written scenario, in which only injected faults strike.
func script(t *testing.T, queue string, settings simsqs.Settings, scenario func(*sim.Sim, world)) {
	t.Helper()
	simtest.Passes(t, 2, func(s *sim.Sim) {
		s.Advance(0)
		service := simsqs.New(s, "sqs")
		q := service.NewQueue(queue, settings)
		scenario(s, world{service.Client(), s, service, q, aws.String(q.URL())})
	})
}

func (w world) send(in sqs.SendMessageInput) *sqs.SendMessageOutput {
	w.s.Helper()
	in.QueueUrl = w.url
	out, err := w.SendMessage(ctx, &in)
	require.NoError(w.s, err)
	return out
}

func (w world) receive(in sqs.ReceiveMessageInput, want ...string) []types.Message {
	w.s.Helper()
	in.QueueUrl, in.MaxNumberOfMessages = w.url, 10
	out, err := w.ReceiveMessage(ctx, &in)
	require.NoError(w.s, err)
	var got []string
	for _, m := range out.Messages {
		got = append(got, *m.Body)
	}
	require.Equal(w.s, want, got)
	return out.Messages
}

func (w world) get(want ...string) []types.Message {
	w.s.Helper()
	return w.receive(sqs.ReceiveMessageInput{}, want...)
}

func (w world) delete(m types.Message) error {
	return second(w.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: w.url, ReceiptHandle: m.ReceiptHandle}))
}

func (w world) hide(m types.Message, seconds int32) error {
	return second(w.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
		QueueUrl: w.url, ReceiptHandle: m.ReceiptHandle, VisibilityTimeout: seconds,
	}))
}

func second[T any](_ T, err error) error { return err }

func body(text string) sqs.SendMessageInput { return sqs.SendMessageInput{MessageBody: &text} }

func inGroup(text, group string) sqs.SendMessageInput {
	return sqs.SendMessageInput{MessageBody: &text, MessageGroupId: &group}
}

func wantType[E error](s *sim.Sim, err error) {
	s.Helper()
	if _, ok := errors.AsType[E](err); !ok {
		s.Fatalf("want a %T, got %v", *new(E), err)
	}
}

func wantCode(s *sim.Sim, code string, err error) {
	s.Helper()
	if e, ok := errors.AsType[smithy.APIError](err); !ok || e.ErrorCode() != code {
		s.Fatalf("want the code %s, got %v", code, err)
	}
}

func attribute(kind, value string) types.MessageAttributeValue {
	return types.MessageAttributeValue{DataType: &kind, StringValue: &value}
}

func TestVisibility(t *testing.T) {
	script(t, "q", simsqs.Settings{}, func(s *sim.Sim, w world) {
		sent := w.send(body("a <é>\n"))
		first := w.receive(sqs.ReceiveMessageInput{VisibilityTimeout: 5}, "a <é>\n")[0]
		require.Equal(s, *sent.MessageId, *first.MessageId)
		require.NoError(s, w.hide(first, 10))
		s.Advance(9 * time.Second)
		w.get()
		s.Advance(time.Second)
		again := w.get("a <é>\n")[0]
		require.NotEqual(s, *first.ReceiptHandle, *again.ReceiptHandle)
		require.NoError(s, w.hide(first, 10))
		wantCode(s, "InvalidParameterValue", w.hide(again, 12*3600+1))
		wantCode(s, "InvalidParameterValue", w.hide(again, -1))
		require.NoError(s, w.hide(again, 0))
		s.Advance(time.Second)
		require.NoError(s, w.delete(w.get("a <é>\n")[0]))
		require.Zero(s, w.queue.Len())
		wantCode(s, "InvalidParameterValue", w.hide(again, 10))
		wantType[*types.ReceiptHandleIsInvalid](s, w.delete(types.Message{ReceiptHandle: aws.String("q/99")}))
	})
}

func TestAReceiptOutlivesTheProcessThatGotIt(t *testing.T) {
	script(t, "q", simsqs.Settings{}, func(s *sim.Sim, w world) {
		other := w
		s.Process("p", func(p *sim.Process) { other.Client = w.service.For(p).Client() })
		w.send(body("a"))
		m := other.get("a")[0]
		s.Crash("p")
		require.NoError(s, w.delete(m))
		require.Zero(s, w.queue.Len())
	})
}

func TestDelaysAndLongPolls(t *testing.T) {
	script(t, "q", simsqs.Settings{Delay: 15 * time.Second, ReceiveWait: 10 * time.Second}, func(s *sim.Sim, w world) {
		start := time.Now()
		w.send(body("a"))
		w.send(sqs.SendMessageInput{MessageBody: aws.String("b"), DelaySeconds: 28})
		w.get()
		require.Equal(s, 10*time.Second, time.Since(start))
		w.get("a")
		w.receive(sqs.ReceiveMessageInput{WaitTimeSeconds: 20}, "b")
		require.Equal(s, 28*time.Second, time.Since(start))

		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		require.ErrorIs(s, second(w.ReceiveMessage(brief, &sqs.ReceiveMessageInput{QueueUrl: w.url})), context.DeadlineExceeded)
	})
}

func TestAttributes(t *testing.T) {
	script(t, "q", simsqs.Settings{}, func(s *sim.Sim, w world) {
		in := body("a")
		in.MessageAttributes = map[string]types.MessageAttributeValue{
			"timestamp": attribute("Number", "1493147359900"),
			"x.text":    attribute("String.label", "hello"),
			"x.bytes":   {DataType: aws.String("Binary"), BinaryValue: []byte{0, 1}},
		}
		in.MessageSystemAttributes = map[string]types.MessageSystemAttributeValue{
			"AWSTraceHeader": {DataType: aws.String("String"), StringValue: aws.String("Root=1")},
		}
		sent := w.send(in)
		receive := func(names ...string) types.Message {
			s.Advance(time.Minute)
			return w.receive(sqs.ReceiveMessageInput{
				MessageAttributeNames: names, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
			}, "a")[0]
		}
		all := receive("All")
		require.Equal(s, in.MessageAttributes, all.MessageAttributes)
		require.Equal(s, *sent.MD5OfMessageAttributes, *all.MD5OfMessageAttributes)
		require.Len(s, receive("x.*").MessageAttributes, 2)
		require.Empty(s, receive().MessageAttributes)
		one := receive("timestamp")
		// The digest that the test suites of moto and LocalStack give for this attribute.
		require.Equal(s, "235c5c510d26fb653d073faed50ae77c", *one.MD5OfMessageAttributes)
		require.Equal(s, map[string]string{
			"ApproximateReceiveCount": "4", "SenderId": "000000000000", "AWSTraceHeader": "Root=1",
			"SentTimestamp": "946684800000", "ApproximateFirstReceiveTimestamp": "946684860000",
		}, one.Attributes)
		require.Equal(s, in.MessageAttributes, receive("*").MessageAttributes)
	})
}

func TestFIFO(t *testing.T) {
	script(t, "q.fifo", simsqs.Settings{ContentBasedDeduplication: true}, func(s *sim.Sim, w world) {
		first, repeat := w.send(inGroup("a", "g")), w.send(inGroup("a", "g"))
		require.Equal(s, *first.MessageId, *repeat.MessageId)
		explicit := inGroup("a", "g")
		explicit.MessageDeduplicationId = aws.String("other")
		require.Greater(s, *w.send(explicit).SequenceNumber, *first.SequenceNumber)

		attempt := sqs.ReceiveMessageInput{ReceiveRequestAttemptId: aws.String("try")}
		s.Inject("sqs", "reply lost")
		batch := w.receive(attempt, "a", "a")
		s.Advance(29 * time.Second)
		require.Equal(s, batch, w.receive(attempt, "a", "a"))
		s.Advance(29 * time.Second)
		require.NoError(s, w.delete(batch[0]))
		w.receive(attempt)
		s.Advance(time.Second)
		wantCode(s, "InvalidParameterValue", w.delete(batch[1]))

		wantCode(s, "MissingParameter", second(w.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: w.url, MessageBody: aws.String("b")})))
		wantCode(s, "InvalidParameterValue", second(w.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: w.url, Entries: []types.SendMessageBatchRequestEntry{
			{Id: new("1"), MessageBody: new("b"), MessageGroupId: new("g")}, {Id: new("2"), MessageBody: new("c")},
		}})))
		require.Len(s, w.queue.Published(), 2)
		explicit.QueueUrl, explicit.DelaySeconds = w.url, 1
		wantCode(s, "InvalidParameterValue", second(w.SendMessage(ctx, &explicit)))
	})
}

func TestBatches(t *testing.T) {
	script(t, "q", simsqs.Settings{}, func(s *sim.Sim, w world) {
		send := func(text string, ids ...string) (*sqs.SendMessageBatchOutput, error) {
			entries := []types.SendMessageBatchRequestEntry{}
			for _, id := range ids {
				entries = append(entries, types.SendMessageBatchRequestEntry{Id: &id, MessageBody: aws.String(id + text)})
			}
			return w.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: w.url, Entries: entries})
		}
		wantType[*types.EmptyBatchRequest](s, second(send("")))
		wantType[*types.TooManyEntriesInBatchRequest](s, second(send("", strings.Split("abcdefghijk", "")...)))
		wantType[*types.BatchEntryIdsNotDistinct](s, second(send("", "a", "a")))
		wantType[*types.InvalidBatchEntryId](s, second(send("", "a b")))
		wantType[*types.BatchRequestTooLong](s, second(send(strings.Repeat("x", 1<<19), "a", "b")))

		s.Inject("q", "publish refused")
		sent, err := send("", "a", "b", "c")
		require.NoError(s, err)
		require.Len(s, sent.Successful, 2)
		require.Equal(s, "a InternalError false", fmt.Sprint(*sent.Failed[0].Id, " ", *sent.Failed[0].Code, " ", sent.Failed[0].SenderFault))

		got := w.get("b", "c")
		hidden, err := w.ChangeMessageVisibilityBatch(ctx, &sqs.ChangeMessageVisibilityBatchInput{
			QueueUrl: w.url,
			Entries:  []types.ChangeMessageVisibilityBatchRequestEntry{{Id: aws.String("1"), ReceiptHandle: got[1].ReceiptHandle, VisibilityTimeout: 1}},
		})
		require.NoError(s, err)
		require.Len(s, hidden.Successful, 1)
		deleted, err := w.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: w.url, Entries: []types.DeleteMessageBatchRequestEntry{
			{Id: aws.String("1"), ReceiptHandle: got[0].ReceiptHandle}, {Id: aws.String("2"), ReceiptHandle: aws.String("junk")},
		}})
		require.NoError(s, err)
		require.Equal(s, []string{"1", "ReceiptHandleIsInvalid"}, []string{*deleted.Successful[0].Id, *deleted.Failed[0].Code})
		s.Advance(time.Second)
		w.get("c")
	})
}

func TestTheClientRetriesByItself(t *testing.T) {
	for _, c := range []struct {
		fake, fault string
		stored      int
	}{
		{"sqs", "refused", 1}, {"sqs", "throttled", 1}, {"sqs", "reply lost", 2},
		{"q", "publish refused", 1}, {"q", "publish unconfirmed", 2},
	} {
		script(t, "q", simsqs.Settings{}, func(s *sim.Sim, w world) {
			start := time.Now()
			s.Inject(c.fake, c.fault)
			w.send(body("a"))
			require.Len(s, w.queue.Published(), c.stored, c.fault)
			require.Equal(s, time.Second, time.Since(start), c.fault)
		})
	}
	script(t, "q", simsqs.Settings{}, func(s *sim.Sim, w world) {
		for range 3 {
			s.Inject("sqs", "throttled")
		}
		wantType[*types.RequestThrottled](s, second(w.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: w.url})))
	})
}

func TestQueuesThatTheClientCreates(t *testing.T) {
	script(t, "dead", simsqs.Settings{}, func(s *sim.Sim, dead world) {
		create := func(name string, attributes map[string]string) error {
			return second(dead.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes}))
		}
		policy := fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":1}`, dead.queue.ARN())
		attributes := map[string]string{"VisibilityTimeout": "5", "RedrivePolicy": strings.Replace(policy, ":1}", `:"1"}`, 1)}
		require.NoError(s, errors.Join(create("q", attributes), create("q", attributes), create("q", nil)))
		wantType[*types.QueueNameExists](s, create("q", map[string]string{"VisibilityTimeout": "6"}))
		wantType[*types.InvalidAttributeName](s, create("r", map[string]string{"KmsMasterKeyId": "k"}))
		wantType[*types.InvalidAttributeValue](s, create("r", map[string]string{"DelaySeconds": "901"}))
		wantCode(s, "InvalidParameterValue", create("r.fifo", nil))
		wantCode(s, "InvalidParameterValue", create("r.fifo", map[string]string{"FifoQueue": "true", "RedrivePolicy": policy}))
		require.NoError(s, create("r.fifo", map[string]string{"FifoQueue": "True", "ContentBasedDeduplication": "True"}))

		w := dead
		found, err := w.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: aws.String("q")})
		require.NoError(s, err)
		w.url = found.QueueUrl
		sent := w.send(body("a"))
		w.get("a")
		w.send(body("b"))
		w.send(sqs.SendMessageInput{MessageBody: aws.String("c"), DelaySeconds: 60})
		got, err := w.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: w.url, AttributeNames: []types.QueueAttributeName{
			"RedrivePolicy", "FifoQueue", "VisibilityTimeout",
			"ApproximateNumberOfMessages", "ApproximateNumberOfMessagesDelayed", "ApproximateNumberOfMessagesNotVisible",
		}})
		require.NoError(s, err)
		require.Equal(s, map[string]string{
			"RedrivePolicy": policy, "VisibilityTimeout": "5",
			"ApproximateNumberOfMessages": "1", "ApproximateNumberOfMessagesDelayed": "1", "ApproximateNumberOfMessagesNotVisible": "1",
		}, got.Attributes)
		s.Advance(5 * time.Second)
		withSource := sqs.ReceiveMessageInput{MessageSystemAttributeNames: []types.MessageSystemAttributeName{"DeadLetterQueueSourceArn"}}
		deadLetter := dead.receive(withSource, "a")[0]
		require.Equal(s, *sent.MessageId, *deadLetter.MessageId)
		require.Equal(s, map[string]string{"DeadLetterQueueSourceArn": w.service.Queue("q").ARN()}, deadLetter.Attributes)
		require.Empty(s, w.receive(withSource, "b")[0].Attributes)
		require.Equal(s, 2, w.service.Queue("q").Len())
	})
}

func TestBadRequests(t *testing.T) {
	script(t, "q", simsqs.Settings{}, func(s *sim.Sim, w world) {
		send := func(in sqs.SendMessageInput) error {
			in.QueueUrl = w.url
			return second(w.SendMessage(ctx, &in))
		}
		wantType[*types.InvalidMessageContents](s, send(body("\x00")))
		wantCode(s, "MissingParameter", send(body("")))
		for _, in := range []sqs.SendMessageInput{
			body(strings.Repeat("x", 1<<20+1)), inGroup("a", "two words"), inGroup("a", ""),
			{MessageBody: aws.String("a"), DelaySeconds: 901},
			{MessageBody: aws.String("a"), MessageDeduplicationId: aws.String("x")},
		} {
			wantCode(s, "InvalidParameterValue", send(in))
		}
		for name, value := range map[string]types.MessageAttributeValue{
			"AWS.x": attribute("String", "v"), "a..b": attribute("String", "v"), "empty": attribute("String", ""),
			"kind": attribute("Text", "v"), "number": attribute("Number", "NaN"), "binary": attribute("Binary", "v"),
		} {
			wantCode(s, "InvalidParameterValue", send(sqs.SendMessageInput{
				MessageBody: aws.String("a"), MessageAttributes: map[string]types.MessageAttributeValue{name: value},
			}))
		}
		wantCode(s, "InvalidParameterValue", second(w.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: w.url, MaxNumberOfMessages: 11})))
		wantCode(s, "InvalidParameterValue", second(w.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: w.url, WaitTimeSeconds: 21})))
		wantType[*types.UnsupportedOperation](s, second(w.PurgeQueue(ctx, &sqs.PurgeQueueInput{QueueUrl: w.url})))
		require.Empty(s, w.queue.Published())

		w.url = aws.String(w.queue.URL() + "x")
		wantType[*types.QueueDoesNotExist](s, send(body("a")))
		wantCode(s, "AWS.SimpleQueueService.NonExistentQueue", send(body("a")))
	})
}

func TestMisuse(t *testing.T) {
	for text, scenario := range map[string]func(*sim.Sim){
		"needs a name": func(s *sim.Sim) { simsqs.New(s, "") },
		"from 0 to 1":  func(s *sim.Sim) { simsqs.New(s, "sqs", simsqs.Throttled(5)) },
		"whole seconds": func(s *sim.Sim) {
			simsqs.New(s, "sqs").NewQueue("q", simsqs.Settings{VisibilityTimeout: time.Millisecond})
		},
		"needs a dead-letter queue": func(s *sim.Sim) { simsqs.New(s, "sqs").NewQueue("q", simsqs.Settings{MaxReceiveCount: 3}) },
	} {
		require.Contains(t, simtest.Finds(t, sched.Misuse, scenario).Failure.Message, text)
	}
}
