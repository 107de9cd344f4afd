package jetstreamtest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/settlesim/settle/internal/simtest"
)

// settings are those of a stream and its two consumers.
type settings struct {
	ackWait       time.Duration
	backOff       []time.Duration
	maxDeliver    int
	maxAckPending int
	window        time.Duration
}

const consumers = 2

// A delivery is what either side hands out.
type delivery struct {
	consumer, sequence, attempt int
	answer                      func(verb string, delay time.Duration)
}

// A stream is either side. A call returns once the broker has acted on it.
type stream interface {
	publish(id string) (sequence int)
	fetch(consumer, most int) []delivery
	// pending counts the consumer's messages that are not done.
	pending(consumer int) int
}

// Both sides take time for some things, in ways that the profile does not promise:
// the server looks at its timers up to 10 ms late, and the fake holds a nak back
// for up to a second. So operations are a tick apart, and every span ends half way
// between two ticks. Each kind of span has an offset of its own there, so that only
// the leases of one fetch ever run out together.
const tick = 4 * time.Second

func span(ticks, offset int) time.Duration {
	return time.Duration(ticks)*tick + tick/4 + time.Duration(offset)*100*time.Millisecond
}

func generate(r *rand.Rand) settings {
	c := settings{ackWait: span(1+r.IntN(8), 0), maxAckPending: []int{1, 2, 4, 1000}[r.IntN(4)], window: span(r.IntN(20), 0)}
	if r.IntN(3) == 0 {
		c.backOff = []time.Duration{c.ackWait, span(9, 1), span(12, 2)}
	}
	if r.IntN(2) == 0 {
		c.maxDeliver = max(len(c.backOff), 1) + r.IntN(3)
	}
	return c
}

// transcript makes the operations of a seed, and says what came of each.
func transcript(seed uint64, c settings, s stream) (lines []string) {
	r := rand.New(rand.NewPCG(seed, 1))
	var held []delivery
	postponed := map[[2]int]bool{} // by consumer and sequence
	start := time.Now()
	for i := range 80 {
		var line string
		switch n := r.IntN(10); {
		case n < 2:
			id := []string{"", "", "a", "b"}[r.IntN(4)]
			line = fmt.Sprintf("publish %q: sequence %d", id, s.publish(id))
		case n < 6:
			consumer, most := r.IntN(consumers+1)%consumers, 1+r.IntN(3)
			line = fmt.Sprintf("fetch %d from %d:", most, consumer)
			batch := s.fetch(consumer, most)
			for _, d := range batch {
				line += fmt.Sprintf(" [%d attempt %d]", d.sequence, d.attempt)
				delete(postponed, [2]int{consumer, d.sequence})
			}
			if held = append(held, batch...); len(batch) < most {
				line += fmt.Sprintf(" %d pending", s.pending(consumer))
			}
		case n < 9 && len(held) > 0:
			d := held[len(held)-1-r.IntN(min(len(held), 5))]
			verb, delay := []string{"ack", "ack", "nak", "nak later", "in progress", "term"}[r.IntN(6)], span(r.IntN(6), 5+i%5*3)
			// Progress can bring a postponed message's deadline forward. The server does
			// not then move its timer, and delivers at some later time.
			message := [2]int{d.consumer, d.sequence}
			if verb == "in progress" && postponed[message] {
				verb = "nak later"
			}
			postponed[message] = postponed[message] || verb == "nak later"
			d.answer(verb, delay)
			line = fmt.Sprintf("%s (%v) to %d: [%d attempt %d]", verb, delay, d.consumer, d.sequence, d.attempt)
		default:
			line = "wait"
		}
		lines = append(lines, fmt.Sprintf("%v %s", time.Duration(i)*tick, line))
		time.Sleep(time.Until(start.Add(time.Duration(i+1) * tick)))
	}
	return lines
}

// difference returns "" if the transcripts agree, and otherwise how they part.
func difference(server, fake []string) string {
	for i := range server {
		if server[i] != fake[i] {
			return fmt.Sprintf("%s\nserver: %s\nfake:   %s", strings.Join(server[:i], "\n"), server[i], fake[i])
		}
	}
	return ""
}

var ctx = context.Background()

func TestTheProfileAgreesWithTheServer(t *testing.T) {
	simtest.PlainOnly(t)
	var all strings.Builder
	cases, r := make([]settings, simtest.Soak(100, 1500)), rand.New(rand.NewPCG(1, 0))
	for i := range cases {
		cases[i] = generate(r)
	}
	for seed, server := range onServer(t, cases) {
		c := cases[seed]
		if diff := difference(server, onFake(t, uint64(seed), c)); diff != "" {
			t.Errorf("seed %d, %+v:\n%s", seed, c, diff)
		}
		all.WriteString(strings.Join(server, "\n"))
	}
	for _, seen := range []string{"attempt 4]", "] [", " 0 pending"} {
		if !strings.Contains(all.String(), seen) {
			t.Errorf("no history has %q", seen)
		}
	}
}

func TestTheComparisonNoticesEachWrongSetting(t *testing.T) {
	simtest.PlainOnly(t)
	right := settings{ackWait: span(3, 0), maxDeliver: 3, maxAckPending: 3, window: span(10, 0)}
	server := onServer(t, slices.Repeat([]settings{right}, 20))
	for name, spoil := range map[string]func(*settings){
		"AckWait":       func(c *settings) { c.ackWait += tick },
		"BackOff":       func(c *settings) { c.backOff = []time.Duration{c.ackWait, 2 * c.ackWait} },
		"MaxDeliver":    func(c *settings) { c.maxDeliver++ },
		"MaxAckPending": func(c *settings) { c.maxAckPending++ },
		"Duplicates":    func(c *settings) { c.window *= 2 },
	} {
		wrong, noticed := right, false
		spoil(&wrong)
		for seed, lines := range server {
			noticed = noticed || difference(lines, onFake(t, uint64(seed), wrong)) != ""
		}
		if !noticed {
			t.Errorf("a wrong %s went unnoticed", name)
		}
	}
}
