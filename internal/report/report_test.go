package report_test

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

// generateReport returns a report of any events in any order, with at most four faults.
func generateReport(rng *rand.Rand) (r report.Report, faults []string) {
	r.Failure = &record.Failure{Kind: record.Assertion, Task: record.Task{TaskID: record.TaskID{Name: "a"}}, Message: strings.Repeat("line\x1b\n", rng.IntN(200))}
	kinds := []record.EventKind{record.OperationEvent, record.OperationEvent, record.OperationEvent, record.LogEvent, record.MarkerEvent, record.SyncEvent, record.ResumeEvent, record.StepEvent}
	texts := []string{"poll", "poll", "run worker a", "deliver message q", "row 1", "row 22", "", "\r\n\x00", strings.Repeat("é", 500)}
	var now time.Duration
	for n := range rng.IntN(400) {
		now += time.Duration(rng.IntN(2)) * time.Second
		e := report.Event{
			Number: n + 1, Kind: kinds[rng.IntN(len(kinds))], Step: len(r.Steps), Time: now, Text: texts[rng.IntN(len(texts))],
			Task: record.TaskID{Name: []string{"main", "a", "b", ""}[rng.IntN(4)], Instance: rng.IntN(2)}, Write: rng.IntN(4) == 0,
		}
		if e.Kind == record.StepEvent {
			e.Step++
			r.Steps = append(r.Steps, history.Step{ID: e.Step, Name: e.Text})
		} else if len(faults) < 4 && rng.IntN(50) == 0 {
			e.Kind, e.Text, e.Deviation = record.FaultEvent, fmt.Sprintf("FAULT %c", 'A'+len(faults)), len(faults)+1
			faults = append(faults, e.Text)
		}
		r.Events = append(r.Events, e)
	}
	return r, faults
}

func TestRandomReportIsBoundedEscapedAndKeepsFaults(t *testing.T) {
	for seed := range uint64(100) {
		r, faults := generateReport(rand.New(rand.NewPCG(seed, 0)))
		short, full := r.String(), r.FormatFull()
		require.Less(t, strings.Count(short, "\n"), 200, "seed %d", seed)
		require.False(t, strings.ContainsFunc(short+full, func(c rune) bool { return unicode.IsControl(c) && c != '\n' }), "seed %d", seed)
		for _, fault := range faults {
			require.True(t, strings.Contains(short, fault), "seed %d: %s", seed, fault)
		}
		if strings.Contains(short, "left out") || strings.Contains(short, "…") {
			require.True(t, r.IsTruncated(), "seed %d", seed)
		}
		for _, e := range r.Events {
			require.True(t, strings.Contains(full, fmt.Sprintf("\n%d", e.Number)), "seed %d: event %d", seed, e.Number)
		}

		decoded, err := report.Decode(report.Encode(r))
		require.NoError(t, err)
		require.Equal(t, full, decoded.FormatFull(), "seed %d", seed)

		var wire bytes.Buffer
		var received report.Report
		require.NoError(t, gob.NewEncoder(&wire).Encode(r))
		require.NoError(t, gob.NewDecoder(&wire).Decode(&received))
		require.Equal(t, full, received.FormatFull(), "seed %d", seed)
	}
}

// A history that had no time to shrink keeps faults that have nothing to do with it.
func TestOnlyRequiredDeviationsAreHighlighted(t *testing.T) {
	scenario := func(s *sim.Sim) {
		noise, post := &tray{lossProbability: 0.5}, &tray{lossProbability: 0.5}
		for range 8 {
			noise.put(s.Root(), "noise")
		}
		if post.put(s.Root(), "letter"); len(post.items) == 0 {
			s.Fatalf("the letter is lost")
		}
	}
	unneeded := 0
	for seed := range uint64(10) {
		text := simtest.Finds(t, record.Assertion, scenario, sim.Seed(seed), sim.Stall(0), sim.ShrinkTime(1)).Text
		require.Regexp(t, `\n\* .*FAULT lost.*\n.*post\.put`, text)
		require.Equal(t, 2, strings.Count(text, "\n* "), "the fault and the legend:\n%s", text)
		unneeded += strings.Count(text, "FAULT lost") - 1
	}
	require.Positive(t, unneeded)
}

func TestCompare(t *testing.T) {
	before := report.Report{Failure: &record.Failure{Kind: record.Assertion, Message: "twice"}}
	for i, text := range []string{"begin", "get 1", "get 2", "get 3", "put", "commit"} {
		before.Events = append(before.Events, report.Event{Number: i + 1, Task: record.TaskID{Name: "relay"}, On: "db", Text: text})
	}
	withChange := func(change func(*report.Report)) report.Report {
		r := before
		r.Failure, r.Events = new(*r.Failure), slices.Clone(r.Events)
		change(&r)
		return r
	}

	text, differ := report.Compare(before, withChange(func(r *report.Report) {
		r.Failure, r.Events = nil, r.Events[:5]
		r.Events[4].Text = "roll back"
	}), "before", "after")
	require.True(t, differ)
	require.Equal(t, `- before fails: assertion
+ after passes

The first event that differed, after 4 that did not:

   no.  time  task   event          at
   2    0s    relay  db: get 1
   3    0s    relay  db: get 2
   4    0s    relay  db: get 3
-  5    0s    relay  db: put
-  6    0s    relay  db: commit
+  5    0s    relay  db: roll back
`, text)

	for expected, change := range map[string]func(*report.Report){
		"(the run ends)":       func(r *report.Report) { r.Events = r.Events[:2] },
		"+  3    1s":           func(r *report.Report) { r.Events[2].Time = time.Second },
		"Only the outcome did": func(r *report.Report) { r.Failure.Message = "thrice" },
	} {
		text, differ = report.Compare(before, withChange(change), "a", "b")
		require.True(t, differ, expected)
		require.Contains(t, text, expected)
	}

	_, differ = report.Compare(before, withChange(func(r *report.Report) { r.Events[1].Location.Line = 99 }), "a", "b")
	require.False(t, differ, "code that has only moved")
}

func FuzzDecode(f *testing.F) {
	r, _ := generateReport(rand.New(rand.NewPCG(1, 0)))
	r.Events = r.Events[:min(len(r.Events), 5)]
	f.Add(report.Encode(r))
	f.Add([]byte(`{"Trace":2,"Events":[{"Kind":200,"Step":-7}]}`))
	f.Fuzz(func(_ *testing.T, data []byte) {
		if r, err := report.Decode(data); err == nil {
			_, _ = r.String(), r.FormatFull()
			report.Compare(r, r, "a", "b")
		}
	})
}
