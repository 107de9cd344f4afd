package sched_test

import (
	"fmt"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A fake makes each of its operations a call.
func ExampleProcess_Call() {
	sim.Search(nil, func(s *sim.Sim) {
		hits := 0
		hit := func(p *sched.Process) {
			call := p.Call(sched.Op{On: "counter", Name: "hit"})
			defer call.End()
			hits++
			call.Eventf("hit %d", hits)
			call.Changed()
		}
		s.Go("a", func() { hit(s.Root().Sched()) })
		s.Go("b", func() { hit(s.Root().Sched()) })
		s.Settle()
		fmt.Println(hits)
	}, sim.Runs(1))
	// Output: 2
}
