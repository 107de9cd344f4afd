// Package simsqs runs the AWS SDK's SQS client, unchanged, on [fakequeue]. It
// serves the client's wire protocol in the calling task. No socket is opened, and
// no credentials or settings are read from the machine.
//
// A [Service] stands for SQS in one account and region. Its queues follow
// [fakequeue.SQSStandard], or [fakequeue.SQSFIFO] if their name ends in ".fifo".
// In a test with steps, a long poll gets its messages by the step "deliver
// message", and a short poll takes what is there.
//
// The point "request", on the service's name, comes before each request, and the
// faults "refused", "throttled" and "reply lost" go by that name too. The queue's
// own points and faults go by the queue's name.
//
// # Limits
//
// The operations are SendMessage, ReceiveMessage, DeleteMessage,
// ChangeMessageVisibility, their batches, CreateQueue, GetQueueUrl and
// GetQueueAttributes. Any other is an UnsupportedOperation. Signatures are not
// checked, and there are no quotas.
package simsqs
