package simsqs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/settlesim/settle/fakequeue"
)

// A Queue is an SQS queue. The fake queue in it is there for inspection, and for
// steps by hand.
type Queue struct {
	*fakequeue.Queue[Message]
	settings Settings

	receipts     []*receipt
	attempts     map[string]attempt
	firstReceive map[int]time.Time
}

// Settings are a queue's attributes. Each duration is in whole seconds.
type Settings struct {
	VisibilityTimeout time.Duration // zero means 30 seconds
	Delay             time.Duration
	ReceiveWait       time.Duration // of a receive that names none
	Retention         time.Duration // zero means for ever

	ContentBasedDeduplication bool // of a FIFO queue

	// DeadLetters gets a message that was received MaxReceiveCount times, and not
	// deleted. Nil means that there is no limit.
	DeadLetters     *Queue
	MaxReceiveCount int // zero means 10
}

// A span is an attribute that is a number of seconds.
type span struct {
	name        string
	value       *time.Duration
	least, most time.Duration
}

func (c *Settings) spans() [4]span {
	return [...]span{
		{"VisibilityTimeout", &c.VisibilityTimeout, time.Second, 12 * time.Hour},
		{"DelaySeconds", &c.Delay, 0, 15 * time.Minute},
		{"ReceiveMessageWaitTimeSeconds", &c.ReceiveWait, 0, 20 * time.Second},
		{"MessageRetentionPeriod", &c.Retention, time.Minute, 14 * 24 * time.Hour},
	}
}

func (s span) check() error {
	if d := *s.value; d < s.least || d > s.most || d%time.Second != 0 {
		return errAttributeValue.because("%s is %v; it must be whole seconds from %v to %v", s.name, d, s.least, s.most)
	}
	return nil
}

func isFIFO(name string) bool { return strings.HasSuffix(name, ".fifo") }

// complete fills in the defaults, and checks the result.
func (c *Settings) complete(name string) error {
	c.VisibilityTimeout = cmp.Or(c.VisibilityTimeout, 30*time.Second)
	if c.DeadLetters != nil {
		c.MaxReceiveCount = cmp.Or(c.MaxReceiveCount, 10)
	}
	for _, s := range c.spans() {
		if err := s.check(); err != nil && *s.value != 0 {
			return err
		}
	}
	switch {
	case len(name) > 80 || !isName(strings.TrimSuffix(name, ".fifo"), 80, "-_"):
		return errParameter.because("the name %q is not 1 to 80 letters, digits, hyphens and underscores", name)
	case c.ContentBasedDeduplication && !isFIFO(name):
		return errAttributeName.because("only a FIFO queue has ContentBasedDeduplication")
	case c.DeadLetters != nil && isFIFO(c.DeadLetters.Name()) != isFIFO(name):
		return errParameter.because("a queue and its dead-letter queue must both be FIFO, or both standard")
	case c.MaxReceiveCount < 0 || c.MaxReceiveCount > 0 && c.DeadLetters == nil:
		return errParameter.because("maxReceiveCount must be positive, and needs a dead-letter queue")
	}
	return nil
}

// NewQueue adds a queue, which is FIFO if its name ends in ".fifo". Use the options
// to turn its faults on or off.
func (s *Service) NewQueue(name string, settings Settings, options ...fakequeue.Option) *Queue {
	defer s.lock().End()
	if err := settings.complete(name); err != nil {
		s.sim.Misusef("simsqs: the queue %q: %s", name, asAPIError(err).message)
	}
	all := []fakequeue.Option{fakequeue.SQSStandard(), fakequeue.Lease(settings.VisibilityTimeout), fakequeue.QueueDelay(settings.Delay)}
	if isFIFO(name) {
		all[0] = fakequeue.SQSFIFO()
	}
	if settings.Retention > 0 {
		all = append(all, fakequeue.Retention(settings.Retention))
	}
	if settings.DeadLetters != nil {
		all = append(all, fakequeue.DeadLetterAfter(settings.MaxReceiveCount))
	}
	q := &Queue{
		Queue: fakequeue.New[Message](s.sim, name, append(all, options...)...), settings: settings,
		attempts: map[string]attempt{}, firstReceive: map[int]time.Time{},
	}
	if settings.DeadLetters != nil {
		q.DeadLetterTo(settings.DeadLetters.Queue)
	}
	s.queues[name] = q
	return q
}

// Queue returns the named queue, or nil if there is none. It is for one that
// production code has created.
func (s *Service) Queue(name string) *Queue {
	defer s.lock().End()
	return s.queues[name]
}

// URL returns the queue's URL. Any URL that ends in the queue's name will do.
func (q *Queue) URL() string { return endpoint + "/" + account + "/" + q.Name() }

const arnPrefix = "arn:aws:sqs:" + region + ":" + account + ":"

// ARN returns the queue's Amazon Resource Name.
func (q *Queue) ARN() string { return arnPrefix + q.Name() }

func (s *Service) find(name string) (*Queue, error) {
	if q := s.Queue(name); q != nil {
		return q, nil
	}
	return nil, errNoQueue.because("there is no queue %q; make it with NewQueue or CreateQueue", name)
}

func (s *Service) queueURL(in urlInput) (urlOutput, error) {
	q, err := s.find(in.QueueName)
	if err != nil {
		return urlOutput{}, err
	}
	return urlOutput{QueueURL: q.URL()}, nil
}

func (s *Service) createQueue(in createInput) (urlOutput, error) {
	call := s.lock()
	defer call.End()
	q, settings := s.queues[in.QueueName], Settings{}
	if q != nil {
		settings = q.settings // only the attributes that are given have to match
	}
	if len(in.Tags) > 0 {
		return urlOutput{}, errUnsupported.because("simsqs does not have tags")
	}
	if strings.EqualFold(in.Attributes["FifoQueue"], "true") != isFIFO(in.QueueName) {
		return urlOutput{}, errParameter.because(`FifoQueue must be true if the name ends in ".fifo", and only then`)
	}
	for _, name := range slices.Sorted(maps.Keys(in.Attributes)) {
		if err := s.set(&settings, name, in.Attributes[name]); err != nil {
			return urlOutput{}, err
		}
	}
	switch err := settings.complete(in.QueueName); {
	case err != nil:
		return urlOutput{}, err
	case q == nil:
		q = s.NewQueue(in.QueueName, settings)
		call.Eventf("create a queue")
		call.Detail(q.Name)
	case q.settings != settings:
		return urlOutput{}, errQueueExists.because("the queue %q exists with other attributes", in.QueueName)
	}
	return urlOutput{QueueURL: q.URL()}, nil
}

type redrivePolicy struct {
	Target string      `json:"deadLetterTargetArn"`
	Count  json.Number `json:"maxReceiveCount"`
}

// set reads one attribute of CreateQueue.
func (s *Service) set(c *Settings, name, value string) error {
	bad := errAttributeValue.because("%s cannot be %q", name, value)
	for _, span := range c.spans() {
		if span.name == name {
			n, err := strconv.ParseInt(value, 10, 32)
			if err != nil {
				return bad
			}
			*span.value = time.Duration(n) * time.Second
			return span.check()
		}
	}
	switch name {
	case "FifoQueue", "ContentBasedDeduplication":
		if value = strings.ToLower(value); value != "true" && value != "false" {
			return bad
		}
		if name != "FifoQueue" {
			c.ContentBasedDeduplication = value == "true"
		}
	case "RedrivePolicy":
		policy := redrivePolicy{Count: "10"}
		if json.Unmarshal([]byte(value), &policy) != nil {
			return bad
		}
		count, err := strconv.Atoi(policy.Count.String())
		c.DeadLetters, c.MaxReceiveCount = s.queues[strings.TrimPrefix(policy.Target, arnPrefix)], count
		if err != nil || count < 1 || c.DeadLetters == nil {
			return bad
		}
	default:
		return errAttributeName.because("simsqs does not have the attribute %q", name)
	}
	return nil
}

// A session is one process's request to one queue.
type session struct {
	service *Service
	queue   *Queue
}

func (s session) bound() *fakequeue.Queue[Message] { return s.queue.For(s.service.process) }

func (s session) attributes(_ context.Context, in attributesInput) (attributesOutput, error) {
	q, counts := s.queue, s.bound().Counts()
	settings := q.settings
	all := map[string]string{
		"QueueArn":                              q.ARN(),
		"MaximumMessageSize":                    strconv.Itoa(maxMessageSize),
		"ApproximateNumberOfMessages":           strconv.Itoa(counts.Waiting - counts.Delayed),
		"ApproximateNumberOfMessagesDelayed":    strconv.Itoa(counts.Delayed),
		"ApproximateNumberOfMessagesNotVisible": strconv.Itoa(counts.InFlight),
		"FifoQueue":                             "", "ContentBasedDeduplication": "", "RedrivePolicy": "",
	}
	settings.Retention = cmp.Or(settings.Retention, 14*24*time.Hour) // the longest that SQS can report
	for _, span := range settings.spans() {
		all[span.name] = strconv.Itoa(int(*span.value / time.Second))
	}
	if isFIFO(q.Name()) {
		all["FifoQueue"], all["ContentBasedDeduplication"] = "true", strconv.FormatBool(settings.ContentBasedDeduplication)
	}
	if to := settings.DeadLetters; to != nil {
		all["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, to.ARN(), settings.MaxReceiveCount)
	}
	chosen, err := choose(all, in.AttributeNames)
	return attributesOutput{Attributes: chosen}, err
}

// choose returns the named attributes, but for those that are empty.
func choose(all map[string]string, names []string) (map[string]string, error) {
	for _, name := range names {
		if _, known := all[name]; !known && name != "All" {
			return nil, errAttributeName.because("simsqs does not have the attribute %q", name)
		}
	}
	maps.DeleteFunc(all, func(name, value string) bool {
		return value == "" || !slices.Contains(names, name) && !slices.Contains(names, "All")
	})
	return all, nil
}
