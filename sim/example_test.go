package sim_test

import (
	"fmt"

	"pgregory.net/rapid"

	"github.com/settlesim/settle/sim"
)

// A ring is a bounded queue, with a bug: when it is full, it looks empty.
type ring struct {
	items      [2]int
	head, tail int
}

func (r *ring) Len() int { return (r.tail - r.head + len(r.items)) % len(r.items) }

func (r *ring) Put(n int) { r.items[r.tail], r.tail = n, (r.tail+1)%len(r.items) }

func (r *ring) Get() (n int) {
	n, r.head = r.items[r.head], (r.head+1)%len(r.items)
	return n
}

func boundedQueue(s *sim.Sim) {
	var queue ring
	var model []int
	s.Command("put", func(c *sim.Step) {
		n := sim.Draw(c, "n", rapid.IntRange(0, 99))
		queue.Put(n)
		model = append(model, n)
	}, sim.When(func() bool { return len(model) < 2 }))
	s.Command("get", func(c *sim.Step) {
		if got := queue.Get(); got != model[0] {
			c.Fatalf("got %d, want %d", got, model[0])
		}
		model = model[1:]
	}, sim.When(func() bool { return len(model) > 0 }))
	s.Compare("length", func() error { return sim.Diff(len(model), queue.Len()) })
}

// A bounded queue against a slice. In a test, this is sim.Check(t, boundedQueue).
func Example() {
	fmt.Println(sim.Search(nil, boundedQueue).Failure.Story)
	// Output: [put(n=0) put(n=0)]
}

func twoIncrements(s *sim.Sim) {
	count := 0
	for _, name := range []string{"a", "b"} {
		s.Go(name, func() {
			seen := count
			s.Yield()
			count = seen + 1
		})
	}
	s.AtRest("both counted", func() error { return sim.Diff(2, count) })
}

func ExampleSim_Go() {
	failure := sim.Search(nil, twoIncrements).Failure
	fmt.Println(failure.Name, "fails with", failure.Switches, "switch")
	// Output: at rest: "both counted" fails with 1 switch
}

func ExampleExhaustive() {
	threeTasks := func(s *sim.Sim) {
		for range 3 {
			s.Go("task", s.Yield)
		}
	}
	result := sim.Search(nil, threeTasks, sim.Exhaustive(sim.Bounds{Switches: 10}))
	fmt.Println(result.Complete, result.Runs)
	// Output: true 90
}

func ExamplePossible() {
	var balance sim.Possible[int]
	balance.Maybe(func(n int) int { return n + 5 }) // a deposit whose reply was lost
	fmt.Println(&balance)
	fmt.Println(balance.Observe(5), &balance)
	fmt.Println(balance.Observe(0))
	// Output:
	// 0 or 5
	// <nil> 5
	// the system is in state 0, and the model in 5
}
