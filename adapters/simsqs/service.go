package simsqs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

const (
	endpoint = "https://sqs.settle.invalid"
	region   = "us-east-1"
	account  = "000000000000"
)

// A Service is one process's handle on SQS.
type Service struct {
	*state
	process *sim.Process
}

// state is what all the handles share.
type state struct {
	sim    *sim.Sim
	name   string
	faults faults
	queues map[string]*Queue
	// queuesByMessageID holds the queue to which each message was sent.
	queuesByMessageID map[string]*Queue
}

// New returns a service with no queues, bound to the root process.
func New(s *sim.Sim, name string, options ...Option) *Service {
	if name == "" {
		s.Misusef("simsqs: a service needs a name, for reports and histories")
	}
	faults, err := newFaults(options)
	if err != nil {
		s.Misusef("simsqs %s: %v", name, err)
	}
	st := &state{sim: s, name: name, faults: faults, queues: map[string]*Queue{}, queuesByMessageID: map[string]*Queue{}}
	s.UseTime() // the client sleeps between its attempts
	return &Service{state: st, process: s.Root()}
}

// For returns a handle bound to a process, so that a crash cuts its clients off.
func (s *Service) For(p *sim.Process) *Service { return &Service{state: s.state, process: p} }

// Client returns a client that talks to the service.
func (s *Service) Client(options ...func(*sqs.Options)) *sqs.Client {
	return sqs.NewFromConfig(s.Config(), options...)
}

// Config is for production code that builds its own client. It has dummy
// credentials, and the SDK's standard retryer without the jitter, which would keep
// a run from replaying under plain control.
func (s *Service) Config() aws.Config {
	return aws.Config{
		Region: region, BaseEndpoint: aws.String(endpoint), HTTPClient: s,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "settle", SecretAccessKey: "settle"}, nil
		}),
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) { o.Backoff = retry.BackoffDelayerFunc(backoff) })
		},
	}
}

func backoff(attempt int, _ error) (time.Duration, error) {
	return min(time.Second<<min(max(attempt-1, 0), 5), retry.DefaultMaxBackoff), nil
}

// Do implements [aws.HTTPClient]. It serves the request, whatever its host.
func (s *Service) Do(r *http.Request) (*http.Response, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	var result any
	switch refused, throttled := s.request(); {
	case r.Context().Err() != nil:
		return nil, r.Context().Err()
	case refused:
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	case throttled:
		err = errThrottled.because("the fault %q struck", s.faults.throttled.Name)
	default:
		result, err = s.serve(r.Context(), r.Header.Get("X-Amz-Target"), body)
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	if s.replyLost(err) {
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}
	return reply(r, result, err)
}

// maxRequest is well above a full batch with every character escaped.
const maxRequest = 16 << 20

func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRequest+1))
	return body, errors.Join(err, r.Body.Close())
}

func reply(r *http.Request, result any, err error) (*http.Response, error) {
	header, status := http.Header{"Content-Type": {"application/x-amz-json-1.0"}}, http.StatusOK
	if err != nil {
		e := asAPIError(err)
		header.Set("X-Amzn-Query-Error", e.code+";"+e.blame())
		status, result = e.status, map[string]string{"__type": "com.amazonaws.sqs#" + e.shape, "message": e.message}
	}
	body, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: status, Status: fmt.Sprint(status, " ", http.StatusText(status)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: header,
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)), Request: r,
	}, nil
}

// lock guards the state of the service and of its queues.
func (s *Service) lock() sched.Call { return s.process.Sched().Peek(s.name) }
