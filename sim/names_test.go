package sim_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// newNamedScenario has every built-in step, and fails once the named command has run limit times.
func newNamedScenario(name string, limit int) func(*sim.Sim) {
	return func(s *sim.Sim) {
		runCount, db := 0, newCells(s)
		s.UseTime()
		s.Process("api", func(p *sim.Process) {
			p.Worker("relay", func(context.Context) error { db.For(p).get("n"); return nil })
		}, sim.MayCrash(), sim.MayStop())
		s.Command(name, func(c *sim.Step) {
			sim.Draw(c, name, rapid.Just(name))
			runCount++
		}, sim.Repeatable())
		s.AtRest(name, func() error {
			if runCount >= limit {
				return errors.New("too many")
			}
			return nil
		})
	}
}

func TestCommandMayHaveAnyName(t *testing.T) {
	for _, name := range []string{
		"drain", "resume", "advance time", "stop", "crash", "restart", "repeat", "run worker", "deliver message",
		"crash api", "command", "(drain)", "caf\xe9", "a@1#2\\x\xff",
	} {
		t.Run(name, func(t *testing.T) {
			found := simtest.Finds(t, sched.Invariant, newNamedScenario(name, 1))
			require.Equal(t, []string{name}, found.Failure.Steps)
			replayed := simtest.Finds(t, sched.Invariant, newNamedScenario(name, 1), sim.Replay(found.Failure.History))
			require.Equal(t, found.Failure.Story, replayed.Failure.Story)
			require.Equal(t, found.Failure.Name, replayed.Failure.Name)
			simtest.Passes(t, 1, newNamedScenario(name, 2), sim.Replay(found.Failure.History))
		})
	}
}

func TestCommandAndBuiltInStepOfSameNameStayDistinct(t *testing.T) {
	counts := simtest.Passes(t, 50, newNamedScenario("drain", 1000)).Counts
	require.Positive(t, counts["built-in drain"])
	require.Greater(t, counts["drain"], counts["built-in drain"])

	builtIn := sim.Replay([]byte(`{"version": 1, "level": "plain", "steps": [{"step": "drain"}]}`))
	simtest.Passes(t, 1, newNamedScenario("resume", 1), builtIn)
	command := sim.Replay([]byte(`{"version": 1, "level": "plain", "steps": [{"step": "drain"}, {"step": "command", "target": "drain"}]}`))
	require.Len(t, simtest.Finds(t, sched.Invariant, newNamedScenario("drain", 1), command).Failure.Steps, 2)
}

func TestMisuseNameHoldsNoFormat(t *testing.T) {
	require.NotContains(t, simtest.Finds(t, sched.Misuse, func(s *sim.Sim) { s.Misusef("limit is %d", 0) }).Failure.Name, "%")
}
