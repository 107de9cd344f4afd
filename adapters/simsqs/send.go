package simsqs

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/settlesim/settle/fakequeue"
)

// A Message is what a client sent. Its group is the key of the fake queue's message.
type Message struct {
	ID              string
	Body            string
	Attributes      map[string]Attribute
	DeduplicationID string
	TraceHeader     string
}

// String returns the body.
func (m Message) String() string { return m.Body }

// An Attribute is a typed value that goes with a message.
type Attribute struct {
	DataType    string // String, Number or Binary, and perhaps a dot and a label
	StringValue string `json:",omitempty"`
	BinaryValue []byte `json:",omitempty"`
}

const (
	maxMessageSize = 1 << 20
	maxAttributes  = 10
	traceHeader    = "AWSTraceHeader"
	punctuation    = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
)

func (s session) send(ctx context.Context, in sendInput) (outcome, error) {
	fifo := isFIFO(s.queue.Name())
	if err := cmp.Or(s.queue.checkRequiredIDs(in), in.check()); err != nil {
		return outcome{}, err
	}
	deduplicationID := aws.ToString(in.MessageDeduplicationID)
	if deduplicationID == "" && s.queue.settings.ContentBasedDeduplication {
		deduplicationID = fmt.Sprintf("%x", sha256.Sum256([]byte(in.MessageBody)))
	}
	options := []fakequeue.PublishOption{fakequeue.Key(aws.ToString(in.MessageGroupID)), fakequeue.DedupID(deduplicationID)}
	if d := in.DelaySeconds; d != nil && (*d != 0 || !fifo) {
		options = append(options, fakequeue.After(seconds(*d)))
	}
	q := s.bound()
	id, err := q.Send(ctx, Message{
		ID: s.service.newID(s.queue), Body: in.MessageBody, Attributes: in.MessageAttributes,
		DeduplicationID: deduplicationID, TraceHeader: in.MessageSystemAttributes[traceHeader].StringValue,
	}, options...)
	if err != nil {
		return outcome{}, err
	}
	stored, _ := q.Message(id) // the first one, if this was a repeat
	return outcome{
		MessageID: stored.Payload.ID, MD5OfMessageBody: md5Of([]byte(in.MessageBody)), SequenceNumber: s.queue.sequenceNumber(id),
		MD5OfMessageAttributes: md5OfAttributes(in.MessageAttributes), MD5OfMessageSystemAttributes: md5OfAttributes(in.MessageSystemAttributes),
	}, nil
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// newID returns a UUID that is the same in each run, for a message that is sent to q.
func (s *Service) newID(q *Queue) string {
	defer s.lock().End()
	id := fmt.Sprintf("00000000-0000-4000-8000-%012d", len(s.queuesByMessageID)+1)
	s.queuesByMessageID[id] = q
	return id
}

func (q *Queue) sequenceNumber(id int) string {
	if !isFIFO(q.Name()) {
		return ""
	}
	return fmt.Sprintf("2%019d", id) // too large for 64 bits, as a real one may be
}

func (in sendInput) size() int {
	size := len(in.MessageBody)
	for name, a := range in.MessageAttributes {
		size += len(name) + len(a.DataType) + len(a.StringValue) + len(a.BinaryValue)
	}
	return size
}

// checkRequiredIDs returns an error if q is a FIFO queue, and the message lacks an id that it requires.
func (q *Queue) checkRequiredIDs(in sendInput) error {
	switch {
	case !isFIFO(q.Name()):
	case in.MessageGroupID == nil:
		return errMissingParameter.because("a FIFO queue needs a MessageGroupId")
	case in.MessageDeduplicationID == nil && !q.settings.ContentBasedDeduplication:
		return errParameter.because("a FIFO queue needs a MessageDeduplicationId, or ContentBasedDeduplication")
	}
	return nil
}

func (in sendInput) check() error {
	trace, traced := in.MessageSystemAttributes[traceHeader]
	switch {
	case in.MessageBody == "":
		return errMissingParameter.because("a message needs a body")
	case !isText(in.MessageBody):
		return errContents.because("the body has a character that XML does not allow")
	case in.size() > maxMessageSize:
		return errParameter.because("the message has %d bytes, and the limit is %d", in.size(), maxMessageSize)
	case in.DelaySeconds != nil && *in.DelaySeconds < 0:
		return errParameter.because("DelaySeconds cannot be negative")
	case !isOptionalID(in.MessageGroupID) || !isOptionalID(in.MessageDeduplicationID):
		return errParameter.because("a group id or a deduplication id is 1 to 128 letters, digits and punctuation marks")
	case len(in.MessageAttributes) > maxAttributes:
		return errParameter.because("a message has at most %d attributes", maxAttributes)
	case len(in.MessageSystemAttributes) > 1 || len(in.MessageSystemAttributes) == 1 && (!traced || trace.DataType != "String"):
		return errParameter.because("the only system attribute is %s, a String", traceHeader)
	}
	for _, name := range slices.Sorted(maps.Keys(in.MessageAttributes)) {
		if problem := in.MessageAttributes[name].problem(name); problem != "" {
			return errParameter.because("the attribute %q %s", name, problem)
		}
	}
	return nil
}

func isToken(s string) bool { return s == "" || isName(s, 128, punctuation) }

func isOptionalID(id *string) bool { return id == nil || *id != "" && isToken(*id) }

func isText(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
	})
}

func (a Attribute) problem(name string) string {
	kind, _, _ := strings.Cut(a.DataType, ".")
	lower := strings.ToLower(name)
	switch {
	case !isName(name, 256, "-_.") || strings.Contains("."+name+".", ".."):
		return "needs a name of letters, digits, hyphens, underscores and single inner dots"
	case strings.HasPrefix(lower, "aws.") || strings.HasPrefix(lower, "amazon."):
		return "has a reserved prefix"
	case kind != "String" && kind != "Number" && kind != "Binary":
		return "needs the type String, Number or Binary"
	case (kind == "Binary") != (len(a.BinaryValue) > 0) || (kind == "Binary") != (a.StringValue == ""):
		return "needs one value, of its type"
	case !isText(a.StringValue):
		return "has a character that XML does not allow"
	case kind == "Number" && !isNumber(a.StringValue):
		return "is not a number"
	}
	return ""
}

func isNumber(s string) bool {
	_, err := strconv.ParseFloat(s, 64)
	return err == nil && strings.Trim(s, "0123456789+-.eE") == ""
}

func md5Of(data []byte) string { return fmt.Sprintf("%x", md5.Sum(data)) }

// md5OfAttributes is the digest that SQS's clients check: of each attribute in the
// order of the names, with a length before each part.
func md5OfAttributes(attributes map[string]Attribute) string {
	if len(attributes) == 0 {
		return ""
	}
	var data []byte
	add := func(part string) { data = append(binary.BigEndian.AppendUint32(data, uint32(len(part))), part...) }
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		a := attributes[name]
		add(name)
		add(a.DataType)
		if len(a.BinaryValue) > 0 {
			data = append(data, 2)
			add(string(a.BinaryValue))
		} else {
			data = append(data, 1)
			add(a.StringValue)
		}
	}
	return md5Of(data)
}
