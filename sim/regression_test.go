package sim_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// internal/test/clitest prints regression tests, and sees them fail and then pass.

func TestTally(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) {
		pending, tally, model := 0, 0, 0
		s.Command("add", func(c *sim.Step) {
			n := sim.Draw(c, "n", rapid.IntRange(1, 9))
			pending, model = pending+n, model+n
		})
		s.Worker("tallier", func(context.Context) error {
			taken := pending
			s.Yield()
			tally, pending = tally+taken, pending-taken
			return nil
		})
		s.AtRest("nothing is lost", func() error {
			if tally != model {
				return fmt.Errorf("the tally is %d, want %d", tally, model)
			}
			return nil
		})
	}, sim.Runs(100))
}

// TestTallyRegression replays a history that failed:
//
//	at rest: "nothing is lost"
//	the tally is 0, want 1
func TestTallyRegression(t *testing.T) {
	sim.Regression(t, TestTally, func(h *sim.Script) {
		h.RunWorker("tallier") // 1
		h.Pause(sim.At{Task: "tallier@1", Op: "yield"})
		h.Command("add").Arg("n", 1) // 2
	})
}

func TestRegressionRunsJustItsHistory(t *testing.T) {
	var seen []string
	scenario := func(s *sim.Sim) {
		start := time.Now()
		s.UseTime()
		s.Command("note", func(c *sim.Step) {
			wait, tags := sim.Draw(c, "wait", rapid.Just(time.Hour)), sim.Draw(c, "tags", rapid.Just([]string{}))
			s.Yield()
			seen = append(seen, fmt.Sprint(time.Since(start), wait, tags))
		}, sim.Overlap())
	}
	test := func(t *testing.T) {
		sim.Check(t, func(s *sim.Sim) { s.Fatalf("this search is not the history's") })
		t.Run("sub", func(t *testing.T) { sim.Check(t, scenario) })
	}
	sim.Regression(t, test, func(h *sim.Script) {
		h.Search("/sub")
		if sched.Control() == sched.Full {
			h.FullControl(0)
		}
		h.Advance(time.Minute)
		h.Command("note").Arg("wait", time.Second).Arg("tags", []string{"a"})
		h.Pause(sim.At{Task: "note@2", Op: "yield"})
		h.Command("note").Arg("wait", "2s").Arg("tags", json.RawMessage(`["b"]`))
		h.Resume("note@2")
	})
	runs := map[sched.Level]int{sched.Plain: 1, sched.Full: 2}[sched.Control()] // a pass has to repeat
	require.Equal(t, slices.Repeat([]string{"1m0s 2s [b]", "1m0s 1s [a]"}, runs), seen)
}

func ExampleProcess_Logger() {
	r := sim.Search(nil, func(s *sim.Sim) {
		s.Process("mailer", func(p *sim.Process) {
			logger := p.Logger()
			logger.Info("connected", "attempt", 2)
		})
		s.Fatalf("no mail was sent")
	})
	fmt.Println(regexp.MustCompile(`\[mailer\].*=2`).FindString(r.Text))
	// Output: [mailer] INFO connected attempt=2
}
