package simsqs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/settlesim/settle/fakequeue"
)

// A receipt is what a receipt handle stands for.
type receipt struct {
	handle   string
	delivery *fakequeue.Delivery[Message]
	modified bool // by a delete or a change of visibility
}

// An attempt is a FIFO receive that a client may repeat.
type attempt struct {
	at       time.Time
	receipts []*receipt
}

const attemptWindow = 5 * time.Minute

func (s session) receive(ctx context.Context, in receiveInput) (out receiveOutput, err error) {
	batch, err := s.batchFor(in)
	if err != nil {
		return out, err
	}
	names := slices.Concat(in.AttributeNames, in.MessageSystemAttributeNames)
	if _, err := choose(s.systemAttributes(&fakequeue.Delivery[Message]{}), names); err != nil {
		return out, err
	}
	receipts := s.repeat(ctx, in.ReceiveRequestAttemptID, batch.Lease)
	if receipts == nil {
		deliveries, err := s.bound().Fetch(ctx, batch)
		if err != nil {
			return out, err
		}
		receipts = s.issue(deliveries, in.ReceiveRequestAttemptID)
	}
	for _, r := range receipts {
		m := r.delivery.Payload
		system, _ := choose(s.systemAttributes(r.delivery), names)
		attributes := matching(m.Attributes, in.MessageAttributeNames)
		out.Messages = append(out.Messages, received{
			MessageID: m.ID, ReceiptHandle: r.handle, Body: m.Body, MD5OfBody: md5Of([]byte(m.Body)),
			Attributes: system, MessageAttributes: attributes, MD5OfMessageAttributes: md5OfAttributes(attributes),
		})
	}
	return out, nil
}

func (s session) batchFor(in receiveInput) (fakequeue.Batch, error) {
	batch := fakequeue.Batch{Max: 1, Wait: s.queue.settings.ReceiveWait}
	if n := in.MaxNumberOfMessages; n != nil {
		batch.Max = int(*n)
	}
	if n := in.WaitTimeSeconds; n != nil {
		batch.Wait = seconds(*n)
	}
	if n := in.VisibilityTimeout; n != nil {
		if batch.Lease = seconds(*n); *n == 0 {
			batch.Lease = time.Millisecond // a redelivery always takes time
		}
	}
	switch id := in.ReceiveRequestAttemptID; {
	case batch.Max < 1:
		return batch, errParameter.because("MaxNumberOfMessages must be from 1 to 10")
	case !isToken(id) || id != "" && !isFIFO(s.queue.Name()):
		return batch, errParameter.because("ReceiveRequestAttemptId is for FIFO queues, and is up to 128 letters, digits and punctuation marks")
	}
	return batch, nil
}

func (s session) issue(deliveries []*fakequeue.Delivery[Message], attemptID string) (receipts []*receipt) {
	defer s.service.lock().End()
	q := s.queue
	for _, d := range deliveries {
		r := &receipt{handle: q.Name() + "/" + strconv.Itoa(len(q.receipts)), delivery: d}
		q.receipts, receipts = append(q.receipts, r), append(receipts, r)
		if _, known := q.firstReceive[d.ID]; !known {
			q.firstReceive[d.ID] = time.Now()
		}
	}
	if attemptID != "" {
		q.attempts[attemptID] = attempt{at: time.Now(), receipts: receipts}
	}
	return receipts
}

// repeat returns the receipts of an earlier attempt with their timeouts started
// again, or nil if that is no longer possible.
func (s session) repeat(ctx context.Context, attemptID string, lease time.Duration) []*receipt {
	receipts := s.untouched(attemptID)
	for _, r := range receipts {
		if r.delivery.For(s.service.process).Extend(ctx, lease) != nil {
			return nil
		}
	}
	return receipts
}

func (s session) untouched(attemptID string) []*receipt {
	defer s.service.lock().End()
	a := s.queue.attempts[attemptID]
	if time.Since(a.at) >= attemptWindow || slices.ContainsFunc(a.receipts, func(r *receipt) bool { return r.modified }) {
		return nil
	}
	return a.receipts
}

func (s session) systemAttributes(d *fakequeue.Delivery[Message]) map[string]string {
	defer s.service.lock().End()
	return map[string]string{
		"SenderId":                         account,
		"SentTimestamp":                    strconv.FormatInt(d.Time.UnixMilli(), 10),
		"ApproximateFirstReceiveTimestamp": strconv.FormatInt(s.queue.firstReceive[d.ID].UnixMilli(), 10),
		"ApproximateReceiveCount":          strconv.Itoa(d.Attempt),
		"MessageGroupId":                   d.Key,
		"MessageDeduplicationId":           d.Payload.DeduplicationID,
		"SequenceNumber":                   s.queue.sequenceNumber(d.ID),
		traceHeader:                        d.Payload.TraceHeader,
		"DeadLetterQueueSourceArn":         s.findSourceARN(d.Payload.ID),
	}
}

// findSourceARN returns the ARN of the queue that dead-lettered a message to this one, or "".
func (s session) findSourceARN(messageID string) string {
	for q := s.service.queuesByMessageID[messageID]; q != nil; q = q.settings.DeadLetters {
		if q.settings.DeadLetters == s.queue {
			return q.ARN()
		}
	}
	return ""
}

// matching returns the attributes that a receive asked for: by name, by "prefix.*",
// or all.
func matching(all map[string]Attribute, patterns []string) map[string]Attribute {
	chosen := maps.Clone(all)
	maps.DeleteFunc(chosen, func(name string, _ Attribute) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			prefix, wild := strings.CutSuffix(pattern, ".*")
			return pattern == name || pattern == "All" || pattern == "*" || wild && strings.HasPrefix(name, prefix)
		})
	})
	return chosen
}

// modify returns the delivery of a receipt handle, as the calling process sees it.
func (s session) modify(handle string) (*fakequeue.Delivery[Message], error) {
	defer s.service.lock().End()
	receipts := s.queue.receipts
	i, err := strconv.Atoi(strings.TrimPrefix(handle, s.queue.Name()+"/"))
	if err != nil || i < 0 || i >= len(receipts) || receipts[i].handle != handle {
		return nil, errReceipt.because("%q is no receipt handle of the queue %s", handle, s.queue.Name())
	}
	receipts[i].modified = true
	return receipts[i].delivery.For(s.service.process), nil
}

func (s session) delete(ctx context.Context, in receiptInput) (outcome, error) {
	d, err := s.modify(in.ReceiptHandle)
	if err != nil {
		return outcome{}, err
	}
	if err = d.Ack(ctx); errors.Is(err, fakequeue.ErrLeaseLost) {
		err = errParameter.because("the ReceiptHandle %q has expired", in.ReceiptHandle)
	}
	return outcome{}, err
}

func (s session) changeVisibility(ctx context.Context, in visibilityInput) (outcome, error) {
	d, err := s.modify(in.ReceiptHandle)
	switch {
	case err != nil:
	case in.VisibilityTimeout == 0:
		err = d.Nack(ctx, 0)
	default:
		err = d.Extend(ctx, seconds(in.VisibilityTimeout))
	}
	if errors.Is(err, fakequeue.ErrLeaseLost) {
		err = errParameter.because("the message of the ReceiptHandle %q does not exist, or its visibility cannot be changed", in.ReceiptHandle)
	}
	return outcome{}, err
}
