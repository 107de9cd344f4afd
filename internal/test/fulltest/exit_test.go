package fulltest

import (
	"io"
	"log"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func TestExitIsFailureThatReplays(t *testing.T) {
	for _, test := range []struct {
		name, message string
		exit          func()
	}{
		{"os.Exit", "status 3", func() { os.Exit(3) }},
		{"os.Exit with status 0", "status 0", func() { os.Exit(0) }},
		{"syscall.Exit", "status 4", func() { syscall.Exit(4) }},
		{"log.Fatal", "status 1: no route", func() { log.Fatal("no route") }},
		{"log.Fatalf", "status 1: 2 errors", func() { log.Fatalf("%d errors", 2) }},
		{"Logger.Fatalln", "status 1: a b", func() { log.New(io.Discard, "", 0).Fatalln("a", "b") }},
	} {
		t.Run(test.name, func(t *testing.T) {
			var deferCount atomic.Int32
			scenario := func(s *sim.Sim) {
				s.Command("log", func(*sim.Step) { log.Print("the logger is usable") })
				s.Command("exit", func(*sim.Step) {
					defer deferCount.Add(1)
					test.exit()
				})
			}
			result := simtest.Finds(t, sched.Exit, scenario)
			assertContains(t, result.Text, test.message, "1 step")
			assertContains(t, result.Failure.Name, "exit_test.go:")
			simtest.Finds(t, sched.Exit, scenario, sim.Replay(result.Failure.History))
			if count := deferCount.Load(); count != 0 {
				t.Errorf("deferCount=%d, expected 0", count)
			}
		})
	}
}
