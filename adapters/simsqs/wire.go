package simsqs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// The requests and replies of the JSON protocol. A field has its name on the wire,
// but for case in a request.
type (
	sendInput struct {
		MessageBody             string
		DelaySeconds            *int32
		MessageAttributes       map[string]Attribute
		MessageSystemAttributes map[string]Attribute
		MessageDeduplicationID  *string
		MessageGroupID          *string
	}
	receiptInput    struct{ ReceiptHandle string }
	visibilityInput struct {
		receiptInput
		VisibilityTimeout int32
	}
	receiveInput struct {
		AttributeNames, MessageSystemAttributeNames, MessageAttributeNames []string
		MaxNumberOfMessages, VisibilityTimeout, WaitTimeSeconds            *int32
		ReceiveRequestAttemptID                                            string
	}
	attributesInput struct{ AttributeNames []string }
	urlInput        struct{ QueueName, QueueOwnerAWSAccountID string }
	createInput     struct {
		QueueName        string
		Attributes, Tags map[string]string
	}

	// outcome is the reply to one send, delete or change of visibility.
	outcome struct {
		ID                           string `json:"Id,omitempty"`
		MessageID                    string `json:"MessageId,omitempty"`
		MD5OfMessageBody             string `json:",omitempty"`
		MD5OfMessageAttributes       string `json:",omitempty"`
		MD5OfMessageSystemAttributes string `json:",omitempty"`
		SequenceNumber               string `json:",omitempty"`
	}
	failure struct {
		ID            string `json:"Id"`
		Code, Message string
		SenderFault   bool
	}
	batchOutput struct {
		Successful []outcome
		Failed     []failure
	}
	received struct {
		MessageID                      string `json:"MessageId"`
		ReceiptHandle, Body, MD5OfBody string
		Attributes                     map[string]string    `json:",omitempty"`
		MessageAttributes              map[string]Attribute `json:",omitempty"`
		MD5OfMessageAttributes         string               `json:",omitempty"`
	}
	receiveOutput struct {
		Messages []received `json:",omitempty"`
	}
	attributesOutput struct{ Attributes map[string]string }
	urlOutput        struct {
		QueueURL string `json:"QueueUrl"`
	}
)

// serve decodes a request, and does what it asks.
func (s *Service) serve(ctx context.Context, target string, body []byte) (any, error) {
	if len(body) > maxRequest {
		return nil, errParameter.because("the request is longer than %d bytes", maxRequest)
	}
	switch operation, _ := strings.CutPrefix(target, "AmazonSQS."); operation {
	case "SendMessage":
		return single(ctx, s, body, session.send)
	case "DeleteMessage":
		return single(ctx, s, body, session.delete)
	case "ChangeMessageVisibility":
		return single(ctx, s, body, session.changeVisibility)
	case "ReceiveMessage":
		return single(ctx, s, body, session.receive)
	case "GetQueueAttributes":
		return single(ctx, s, body, session.attributes)
	case "SendMessageBatch":
		return batch(ctx, s, body, session.send)
	case "DeleteMessageBatch":
		return batch(ctx, s, body, session.delete)
	case "ChangeMessageVisibilityBatch":
		return batch(ctx, s, body, session.changeVisibility)
	case "GetQueueUrl":
		return plain(body, s.queueURL)
	case "CreateQueue":
		return plain(body, s.createQueue)
	default:
		return nil, errUnsupported.because("simsqs does not have the operation %q", operation)
	}
}

// decode reads one JSON object into v. The field named aside is not v's: its
// string is returned. A field that neither knows is an error, so that no request
// succeeds with a part of it ignored.
func decode(data []byte, aside string, v any) (string, error) {
	var fields map[string]json.RawMessage
	var text string
	err := json.Unmarshal(data, &fields)
	if raw, ok := fields[aside]; ok && err == nil {
		err = json.Unmarshal(raw, &text)
		delete(fields, aside)
		data, _ = json.Marshal(fields) // they have just been parsed
	}
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(v)
	}
	if err != nil {
		return "", errParameter.because("simsqs cannot read the request: %v", err)
	}
	return text, nil
}

func plain[In any](body []byte, do func(In) (urlOutput, error)) (any, error) {
	var in In
	if _, err := decode(body, "", &in); err != nil {
		return nil, err
	}
	return do(in)
}

// open decodes a request to a queue.
func open[In any](s *Service, body []byte) (q session, in In, err error) {
	url, err := decode(body, "QueueUrl", &in)
	if err != nil {
		return q, in, err
	}
	queue, err := s.find(url[strings.LastIndexByte(url, '/')+1:])
	return session{service: s, queue: queue}, in, err
}

func single[In, Out any](ctx context.Context, s *Service, body []byte, do func(session, context.Context, In) (Out, error)) (any, error) {
	q, in, err := open[In](s, body)
	if err != nil {
		return nil, err
	}
	return do(q, ctx, in)
}

const maxEntries = 10

// batch does each entry in turn. An entry can fail while the request succeeds.
func batch[In any](ctx context.Context, s *Service, body []byte, do func(session, context.Context, In) (outcome, error)) (any, error) {
	q, request, err := open[struct{ Entries []json.RawMessage }](s, body)
	if err != nil {
		return nil, err
	}
	ids, inputs, err := entries[In](request.Entries)
	if err != nil {
		return nil, err
	}
	for _, in := range inputs {
		// SQS fails the whole request for this, and with one code for both ids.
		if send, ok := any(in).(sendInput); ok {
			if err := q.queue.checkRequiredIDs(send); err != nil {
				return nil, errParameter.because("%s", asAPIError(err).message)
			}
		}
	}
	out := batchOutput{Successful: []outcome{}, Failed: []failure{}}
	for i, in := range inputs {
		switch result, err := do(q, ctx, in); {
		case err == nil:
			result.ID = ids[i]
			out.Successful = append(out.Successful, result)
		case errors.Is(err, ctx.Err()):
			return nil, err
		default:
			e := asAPIError(err)
			out.Failed = append(out.Failed, failure{ID: ids[i], Code: e.code, Message: e.message, SenderFault: e.sendersFault()})
		}
	}
	return out, nil
}

func entries[In any](raw []json.RawMessage) (ids []string, inputs []In, err error) {
	switch {
	case len(raw) == 0:
		return nil, nil, errEmptyBatch.because("a batch needs at least one entry")
	case len(raw) > maxEntries:
		return nil, nil, errTooManyEntries.because("a batch has at most %d entries, not %d", maxEntries, len(raw))
	}
	inputs, size := make([]In, len(raw)), 0
	for i := range raw {
		id, err := decode(raw[i], "Id", &inputs[i])
		switch {
		case err != nil:
			return nil, nil, err
		case !isName(id, 80, "-_"):
			return nil, nil, errEntryID.because("the id %q is not 1 to 80 letters, digits, hyphens and underscores", id)
		case slices.Contains(ids, id):
			return nil, nil, errIDsNotDistinct.because("the id %q is used twice", id)
		}
		ids = append(ids, id)
		if send, ok := any(inputs[i]).(sendInput); ok {
			size += send.size()
		}
	}
	if size > maxMessageSize {
		return nil, nil, errBatchTooLong.because("the messages have %d bytes in all, and the limit is %d", size, maxMessageSize)
	}
	return ids, inputs, nil
}

// isName reports whether s is 1 to most ASCII letters, digits and other characters.
func isName(s string, most int, others string) bool {
	return s != "" && len(s) <= most && !strings.ContainsFunc(s, func(r rune) bool {
		plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !plain && !strings.ContainsRune(others, r)
	})
}
