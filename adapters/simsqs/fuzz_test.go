package simsqs_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/simsqs"
	"github.com/settlesim/settle/sim"
)

// Whatever a request holds, the reply is JSON that says what happened. An error is
// the sender's fault, and stores nothing.
func FuzzRequest(f *testing.F) {
	for _, seed := range [][2]string{
		{"SendMessage", `{"QueueUrl":"q","MessageBody":"a","DelaySeconds":1,"MessageAttributes":{"n":{"DataType":"Binary","BinaryValue":"AA=="}}}`},
		{"SendMessage", `{"QueueUrl":"q.fifo","MessageBody":"a","MessageGroupId":"g","MessageDeduplicationId":"d"}`},
		{"SendMessageBatch", `{"QueueUrl":"q","Entries":[{"Id":"1","MessageBody":"a"},{"Id":"2"},null]}`},
		{"ReceiveMessage", `{"QueueUrl":"q","MaxNumberOfMessages":10,"VisibilityTimeout":0,"WaitTimeSeconds":20,"AttributeNames":["All"]}`},
		{"DeleteMessage", `{"QueueUrl":"q","ReceiptHandle":"q/0"}`},
		{"ChangeMessageVisibility", `{"QueueUrl":"q","ReceiptHandle":"q/0","VisibilityTimeout":2147483647}`},
		{"DeleteMessageBatch", `{"QueueUrl":"q","Entries":[{"Id":"1","ReceiptHandle":"q/-1"}]}`},
		{"CreateQueue", `{"QueueName":"r","Attributes":{"DelaySeconds":"5","RedrivePolicy":"{\"deadLetterTargetArn\":\"q\",\"maxReceiveCount\":2}"}}`},
		{"GetQueueAttributes", `{"QueueUrl":"q.fifo","AttributeNames":["All"]}`},
		{"GetQueueUrl", `{"QueueName":"q"} {}`},
		{"", `null`},
	} {
		f.Add(seed[0], []byte(seed[1]))
	}
	f.Fuzz(func(t *testing.T, operation string, request []byte) {
		script(t, "q", simsqs.Settings{}, func(s *sim.Sim, w world) {
			fifo := w.service.NewQueue("q.fifo", simsqs.Settings{})
			post := func(operation string, request []byte) (status int, reply map[string]any) {
				r, err := http.NewRequestWithContext(ctx, http.MethodPost, *w.url, bytes.NewReader(request))
				require.NoError(s, err)
				r.Header.Set("X-Amz-Target", "AmazonSQS."+operation)
				response, err := w.service.Do(r)
				require.NoError(s, err)
				require.NoError(s, json.NewDecoder(response.Body).Decode(&reply))
				require.NoError(s, response.Body.Close())
				return response.StatusCode, reply
			}
			for range 2 {
				post("SendMessage", []byte(`{"QueueUrl":"q","MessageBody":"a"}`))
			}
			post("ReceiveMessage", []byte(`{"QueueUrl":"q"}`))

			if status, reply := post(operation, request); status != http.StatusOK {
				require.Equal(s, 4, status/100, reply)
				require.NotEmpty(s, reply["__type"])
				require.NotEmpty(s, reply["message"])
				require.Equal(s, 2, w.queue.Len()+fifo.Len())
			} else {
				require.True(s, json.Valid(request))
			}
		})
	})
}
