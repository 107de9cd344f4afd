//go:build unix

package rabbitmqtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
)

const (
	channelCount   = 2
	operationCount = 60
	// A closing channel returns the messages of basic.get in the order of their delivery tags
	// as text, so 10 comes before 9. The profile does not model that.
	maxDeliveriesPerChannel = 9
)

// A verb is a consumer's answer to a delivery.
type verb string

const (
	ack    verb = "ack"
	nack   verb = "nack"
	reject verb = "reject"
)

// A delivery is a message that either implementation has handed out.
type delivery struct {
	channel, message, attempt int
	answer                    func(verb)
}

// A queue is either implementation.
type queue interface {
	publish(message int)
	get(channel int) (d delivery, ok bool)
	// reopenChannel closes a channel, and opens another in its place.
	reopenChannel(channel int)
	// waitForCount returns once that many messages are ready or dead.
	waitForCount(readyOrDeadCount int)
	listDeadLetters() []int
}

// runOperations makes the operations of a seed, and returns one line for each.
func runOperations(seed uint64, q queue) (lines []string) {
	rng := rand.New(rand.NewPCG(seed, 0))
	var held []delivery
	var deliveryCounts [channelCount]int
	publishedCount, ackedCount := 0, 0
	for range operationCount {
		channel := rng.IntN(channelCount)
		switch n := rng.IntN(20); {
		case n < 4:
			publishedCount++
			q.publish(publishedCount)
			lines = append(lines, fmt.Sprint("publish ", publishedCount))
		case n < 13 && deliveryCounts[channel] < maxDeliveriesPerChannel:
			d, ok := q.get(channel)
			if ok {
				held = append(held, d)
				deliveryCounts[channel]++
			}
			lines = append(lines, fmt.Sprintf("get on %d: message %d, attempt %d", channel, d.message, d.attempt))
		case 13 <= n && n < 18 && len(held) > 0:
			i, v := rng.IntN(len(held)), []verb{ack, reject, nack, nack, nack, nack}[rng.IntN(6)]
			if held[i].answer(v); v == ack {
				ackedCount++
			}
			lines = append(lines, fmt.Sprintf("%s message %d", v, held[i].message))
			held = slices.Delete(held, i, i+1)
		default:
			q.reopenChannel(channel)
			deliveryCounts[channel] = 0
			held = slices.DeleteFunc(held, func(d delivery) bool { return d.channel == channel })
			lines = append(lines, fmt.Sprint("close ", channel))
		}
		q.waitForCount(publishedCount - ackedCount - len(held))
	}
	return append(lines, fmt.Sprint("dead letters: ", q.listDeadLetters()))
}

func TestProfileMatchesServer(t *testing.T) {
	url := startServer(t)
	// Each limit is also compared with a profile that has the next one, to show that the comparison can fail.
	limits := []int{-1, 0, 1, 2, defaultLimit}
	for i, limit := range limits {
		t.Run(fmt.Sprint("limit=", limit), func(t *testing.T) {
			detectedWrongLimit := false
			for seed := range uint64(simtest.Soak(20, 200)) {
				expected := runOnServer(t, url, seed, limit)
				require.Equal(t, expected, runOnFake(t, seed, limit), "seed %d", seed)
				detectedWrongLimit = detectedWrongLimit || !slices.Equal(expected, runOnFake(t, seed, limits[(i+1)%len(limits)]))
			}
			require.True(t, detectedWrongLimit)
		})
	}
}
