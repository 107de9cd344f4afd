package fakequeue_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

// struck returns those of four faults that strike in a search.
func struck(t *testing.T, byHand bool, given options) []string {
	t.Helper()
	seen := map[string]bool{}
	note := func(fault string, shows bool) { seen[fault] = seen[fault] || shows }
	simtest.Passes(t, 100, func(s *sim.Sim) {
		if byHand {
			s.Advance(0)
		}
		q := fakequeue.New[int](s, "q", given...)
		for n := range 5 {
			note("publish refused", q.Publish(ctx, n) != nil)
		}
		batch, _ := q.Fetch(ctx, fakequeue.Batch{Max: 10})
		note("duplicate", len(batch) > q.Counts().InFlight)
		for i, d := range batch {
			note("reorder", i > 0 && d.ID < batch[i-1].ID)
			_ = d.Ack(ctx)
		}
		note("ack lost", q.Counts().InFlight > 0)
	}, sim.Stall(0))
	return slices.DeleteFunc([]string{"duplicate", "reorder", "ack lost", "publish refused"}, func(name string) bool { return !seen[name] })
}

func TestFaultOptionsApplyInOrder(t *testing.T) {
	all, none := fakequeue.AllFaults(), fakequeue.NoFaults()
	const usual, others = "duplicate, reorder", "ack lost, publish refused"
	for name, c := range map[string]struct {
		given             options
		generated, byHand string
	}{
		"no option":        {nil, usual, ""},
		"odds of 0":        {options{fakequeue.Duplicate(0)}, "reorder", ""},
		"odds of 1":        {options{fakequeue.AckLost(1)}, usual + ", ack lost", "ack lost"},
		"a default, asked": {options{fakequeue.Duplicate(1)}, usual, "duplicate"},
		"the last odds":    {options{fakequeue.AckLost(1), fakequeue.AckLost(0)}, usual, ""},
		"none":             {options{none}, "", ""},
		"none, then one":   {options{none, fakequeue.Reorder(1)}, "reorder", "reorder"},
		"one, then none":   {options{fakequeue.AckLost(1), none}, "", ""},
		"all":              {options{all}, usual + ", " + others, others},
		"all but one":      {options{all, fakequeue.AckLost(0)}, usual + ", publish refused", "publish refused"},
		"all but one, all": {options{fakequeue.Duplicate(0), all}, usual + ", " + others, "duplicate, " + others},
		"all, then none":   {options{all, none}, "", ""},
		"none, then all":   {options{none, all}, usual + ", " + others, usual + ", " + others},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.generated, strings.Join(struck(t, false, c.given), ", "))
			require.Equal(t, c.byHand, strings.Join(struck(t, true, c.given), ", "))
		})
	}
}

// refusals counts the runs by how many of their 50 publishes were refused.
func refusals(t *testing.T, given ...fakequeue.Option) map[int]int {
	t.Helper()
	runs := map[int]int{}
	simtest.Passes(t, 40, func(s *sim.Sim) {
		q := fakequeue.New[int](s, "q", given...)
		for n := range 50 {
			_ = q.Publish(ctx, n)
		}
		runs[50-q.Len()]++
	})
	return runs
}

func TestOddsOfOneStrikeAtEveryChanceOfSomeRuns(t *testing.T) {
	runs := refusals(t, fakequeue.PublishRefused(1))
	require.Positive(t, runs[50])
	require.Positive(t, runs[0], "the search also leaves a fault out of some runs")
}

func TestAllFaultsKeepsChosenOdds(t *testing.T) {
	require.Positive(t, refusals(t, fakequeue.PublishRefused(1), fakequeue.AllFaults())[50])
}

func TestInjectStrikesAFaultThatIsOff(t *testing.T) {
	for _, off := range []fakequeue.Option{fakequeue.PublishRefused(0), fakequeue.NoFaults()} {
		script(t, func(s *sim.Sim) {
			q := fakequeue.New[int](s, "q", off)
			s.Inject("q", "publish refused")
			fails(s, fakequeue.ErrUnavailable, q.Publish(ctx, 1))
			ok(s, q.Publish(ctx, 1))
		})
	}
}
