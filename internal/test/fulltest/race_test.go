//go:build race

package fulltest

import (
	"fmt"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

const raceEnabled = true

// The points on both sides of the write go through the scheduler, which must not order the two.
func TestSchedulerAddsNoHappensBeforeEdge(t *testing.T) {
	output, passed := runInChild(t, func() {
		sim.Check(t, func(*sim.Sim) {
			shared := 0
			write := func() {
				runLocked(new(sync.Mutex), func() { shared++ })
			}
			runConcurrently(write, write)
		}, sim.Runs(1))
	})
	if passed {
		t.Error("the race was missed")
	}
	assertContains(t, output, "WARNING: DATA RACE", "race_test.go:", "found in run 1")
}

// startLateWrite starts a goroutine that writes *value after a second.
func startLateWrite(value *int) {
	go func() {
		time.Sleep(time.Second)
		*value = 1
	}()
}

func TestLateRaceIsReported(t *testing.T) {
	for name, scenario := range map[string]func(*sim.Sim){
		"after the scenario function": func(*sim.Sim) {
			value := new(int)
			startLateWrite(value)
			*value = 2
		},
		"beside an invariant": func(s *sim.Sim) {
			value := new(int)
			startLateWrite(value)
			*value = 2
			s.Invariant("reads the value", func() error { return checkNotNegative(*value) })
		},
		"between two timers": func(*sim.Sim) {
			value := new(int)
			startLateWrite(value)
			go func() { time.Sleep(time.Minute); *value = 2 }()
		},
		"beside a leak": func(*sim.Sim) {
			value := new(int)
			go func() { *value = 1; select {} }()
			go func() { *value = 2 }()
		},
	} {
		t.Run(name, func(t *testing.T) {
			output, passed := runInChild(t, func() { sim.Check(t, scenario, sim.Runs(1)) })
			if passed || !regexp.MustCompile(`(?m)^\s+race$`).MatchString(output) {
				t.Errorf("passed=%v, expected a failure of the kind race:\n%s", passed, output)
			}
		})
	}
}

func checkNotNegative(value int) error {
	if value < 0 {
		return fmt.Errorf("value=%d, expected at least 0", value)
	}
	return nil
}

func TestUnsynchronizedObserverIsNoRace(t *testing.T) {
	requirePassInChild(t, func() {
		simtest.Passes(t, 50, func(s *sim.Sim) {
			value := new(int)
			startLateWrite(value)
			s.Process("server", func(p *sim.Process) {
				go func() { time.Sleep(time.Second); s.ProcessNamed(p.Name()).Up() }()
			})
			s.Invariant("reads the value", func() error { return checkNotNegative(*value) })
			s.AtRest("reads it again", func() error { return checkNotNegative(*value) })
			s.Cleanup(func() { *value = 3 })
		})
		simtest.Passes(t, 50, func(s *sim.Sim) {
			value := new(int)
			startLateWrite(value)
			s.Settle()
			*value = 2
		}, sim.Stall(0))
	})
}
