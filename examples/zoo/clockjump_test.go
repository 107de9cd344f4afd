package zoo_test

import (
	"testing"
	"time"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/fakeclock"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func clockJump(s *sim.Sim, fixed bool) {
	const every = 5 * time.Second
	clk := fakeclock.New(s, fakeclock.Jumps(time.Hour))
	var last time.Time
	s.Process("cron", func(p *sim.Process) {
		cron := zoo.Cron{Clock: clk.For(p), Every: every, Job: func() {
			if gap := clk.Since(last); gap < every/2 {
				s.Fatalf("a job of every %v runs again after %v", every, gap)
			}
			last = clk.Now()
		}}
		p.Loop("cron", twin(fixed, cron.Run, cron.RunFixed))
	})
}

func TestClockJump(t *testing.T) {
	exhibit.Twins(t, clockJump, exhibit.Bug{
		Title: "A clock jump replays every missed tick",
		Kind:  sched.Assertion,
		Says:  "runs again after",
		Shrunk: []string{
			"jump clock",
			"advance time; pause", // under full control, a frozen process misses ticks too
		},
	})
}
