package zoo_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/examples/kvstore"
	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func join(s *sim.Sim, fixed bool) {
	flags := kvstore.New[bool](s, "flags")
	tasks := fakequeue.New[zoo.Member](s, "tasks")
	callbacks := outbox.NewEffects[string](s, "callbacks")
	for _, name := range []string{"worker1", "worker2"} {
		s.Process(name, func(p *sim.Process) {
			joiner := zoo.Joiner{Flags: flags.For(p), Callback: effectOn(callbacks.For(p))}
			tasks.For(p).Consume(twin(fixed, joiner.Finish, joiner.FinishFixed))
		})
	}

	groups := names{prefix: "group"}
	s.Command("start group", func(c *sim.Step) {
		group, size := groups.next(), sim.Draw(c, "size", rapid.IntRange(1, 3))
		for i := range size {
			require.NoError(c, tasks.Publish(c.Context(), zoo.Member{Group: group, Index: i, Size: size}))
		}
	})
	s.AtRest("one callback for each group", func() error { return outbox.Once(groups.all, callbacks.Done()) })
}

func TestJoin(t *testing.T) {
	exhibit.Twins(t, join, exhibit.Bug{
		Title:  "A join callback fires more than once",
		Kind:   sched.Invariant,
		Says:   "one callback for each group",
		Shrunk: []string{"deliver message tasks, deliver message tasks, start group; pause"},
	})
}
