package history_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

func generateHistories() *rapid.Generator[history.History] {
	return rapid.Custom(func(t *rapid.T) history.History {
		name := rapid.OneOf(rapid.StringN(1, 8, -1), rapid.SampledFrom([]string{"a@1", "a#2", "@end", "a@1#3\n", "caf\xe9", `\xe9"`}))
		h := history.History{
			Test: name.Draw(t, "test"), Level: record.Plain, Seed: rapid.Uint64().Draw(t, "seed"),
			Failure: record.Failure{Kind: record.Panic, Name: name.Draw(t, "failure"), Message: rapid.String().Draw(t, "message")},
		}
		steps := rapid.IntRange(0, 4).Draw(t, "steps")
		task := rapid.Custom(func(t *rapid.T) record.TaskID {
			return record.TaskID{Name: name.Draw(t, "name"), Step: rapid.IntRange(history.End, steps).Draw(t, "step"), Instance: rapid.IntRange(0, 3).Draw(t, "instance")}
		})
		drawDeviations := func(step int) {
			for _, kind := range rapid.SliceOfN(rapid.SampledFrom([]record.DeviationKind{record.Switch, record.Pause, record.Stall, record.Inject}), 0, 3).Draw(t, "kinds") {
				d := record.Deviation{
					Step: step, Task: task.Draw(t, "task"), Op: record.Op{On: name.Draw(t, "on"), Name: name.Draw(t, "op")},
					Occurrence: rapid.IntRange(1, 99).Draw(t, "occurrence"), Kind: kind,
				}
				if kind == record.Switch {
					d.To = task.Draw(t, "to")
				} else if kind != record.Pause {
					d.Value = rapid.Int64Min(1).Draw(t, "value")
				}
				h.Deviations = append(h.Deviations, d)
			}
		}
		drawDeviations(history.Setup)
		for id := 1; id <= steps; id++ {
			h.Steps = append(h.Steps, history.Step{
				ID: id, Name: name.Draw(t, "step"), By: time.Duration(rapid.Int64Min(0).Draw(t, "by")), Task: task.Draw(t, "task"),
				Args: []history.Arg{
					{Label: "a", JSON: history.NewArg("a", 0, rapid.Int64().Draw(t, "a")).JSON},
					{Label: "b", Seed: rapid.Uint64().Draw(t, "b"), Printed: name.Draw(t, "printed")},
					{Label: "c", Ref: &history.Ref{Step: id - 1, N: 2}},
				},
			})
			drawDeviations(id)
		}
		drawDeviations(history.End)
		return h
	})
}

func TestRoundTrip(t *testing.T) {
	for seed := range 500 {
		h := generateHistories().Example(seed)
		decoded, err := history.Decode(history.Encode(h))
		require.NoError(t, err)
		require.Equal(t, h, decoded)
	}
}

// Every later release must read this file as it is read here.
func TestVersion1(t *testing.T) {
	data, err := os.ReadFile("testdata/version1.json")
	require.NoError(t, err)
	h, err := history.Decode(data)
	require.NoError(t, err)
	main, create := record.TaskID{Name: "main"}, record.TaskID{Name: "create", Step: 1}
	require.Equal(t, history.History{
		Test: "TestBooking", Level: record.Full, Seed: 7,
		Failure: record.Failure{Kind: record.Invariant, Name: `at rest: "published"`, Message: "row 1 was never published"},
		Steps: []history.Step{
			{ID: 1, Name: "create", Args: []history.Arg{{Label: "id", JSON: json.RawMessage(`"b1"`)}, {Label: "guest", Seed: 3, Printed: "{name:x}"}}},
			{ID: 2, Name: "advance time", By: 90 * time.Second},
			{ID: 3, Name: "resume", Task: create},
			{ID: 4, Name: "repeat", Target: "create", Args: []history.Arg{{Label: "of", Ref: &history.Ref{Step: 1}}}},
			{ID: 5, Name: "deliver message", Target: "events"},
		},
		Deviations: []record.Deviation{
			{Task: main, Op: record.Op{Name: "lock"}, Occurrence: 2, Kind: record.Stall, Value: int64(500 * time.Millisecond)},
			{Step: 1, Task: create, Op: record.Op{On: "db", Name: "commit"}, Occurrence: 1, Kind: record.Pause},
			{Step: 5, Task: main, Op: record.Op{On: "events", Name: "reorder"}, Occurrence: 1, Kind: record.Inject, Value: 2},
			{Step: history.End, Task: main, Op: record.Op{Name: "wait"}, Occurrence: 1, Kind: record.Switch, To: record.TaskID{Name: "relay", Step: history.End, Instance: 1}},
		},
	}, h)
}

func TestBadFilesNameTheCause(t *testing.T) {
	const head = `{"version": 1, "level": "plain", `
	for text, expected := range map[string]string{
		"{\n\n oops":                           "line 3 is not valid JSON",
		`{}`:                                   `no "version"`,
		`{"version": 2, "novelty": true}`:      "format version 2",
		`{"version": 1, "steps": []}`:          `"level" is ""`,
		head + `"seed": 1}`:                    `no "steps"`,
		head + `"steps": []} {}`:               "not valid JSON",
		head + "\n" + `"steps": [{"id":"x"}]}`: `line 2: "steps.id" cannot be a string`,
		head + `"steps": 7}`:                   `line 1: "steps" cannot be a number`,
		head + `"steps": [{"stepp": "a"}]}`:    `unknown field "stepp"`,
		head + `"escaped": true, "steps": [{"step": "\\q"}]}`:               "Go string literal",
		head + `"steps": [{}]}`:                                             `step 1: it has no "step" name`,
		head + `"steps": [{"step": "a", "id": 1}, {"step": "a", "id": 1}]}`: "step 2: its id 1",
		head + `"steps": [{"step": "advance time", "by": "30"}]}`:           `"by" is "30", not a positive duration`,
		head + `"steps": [{"step": "resume", "task": "create"}]}`:           "name@step",
		head + `"steps": [], "end": [{"kind": "nap"}]}`:                     `end: a deviation has the unknown kind "nap"`,
	} {
		_, err := history.Decode([]byte(text))
		require.Error(t, err, text)
		require.Regexp(t, regexp.QuoteMeta(expected)+`|line 2: "steps\.0\.id" cannot`, err.Error(), text)
	}
	_, err := history.Decode(make([]byte, history.MaxSize+1))
	require.ErrorContains(t, err, "larger than 256 MiB")
}

func FuzzDecode(f *testing.F) {
	data, err := os.ReadFile("testdata/version1.json")
	require.NoError(f, err)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := history.Decode(data)
		if err != nil {
			return
		}
		written := history.Encode(h)
		again, err := history.Decode(written)
		require.NoError(t, err, "%s", written)
		require.Equal(t, string(written), string(history.Encode(again)))
	})
}

func TestEntryLimitCountsStepsArgumentsAndDeviations(t *testing.T) {
	const head = `{"version": 1, "level": "plain", "failure": {"kind": "panic"}, "end": [{}], "steps": [`
	const step = `{"args": {"a": [[1, 2], {"b": 3}]}, "refs": {"c": {}}, "departures": [{"op": "x"}]}`
	_, err := history.Decode([]byte(head + strings.Repeat("{},", history.MaxEntries) + step + "]}"))
	require.ErrorContains(t, err, "it has 1000005 steps, arguments and deviations, and the limit is 1000000")
}

func TestStepWithoutIDKeepsItsDeviations(t *testing.T) {
	h, err := history.Decode([]byte(`{"version": 1, "level": "plain", "steps": [
		{"step": "a", "departures": [{"kind": "pause", "task": "a@8", "op": "x", "occurrence": 1}]}, {"id": 7, "step": "b"}]}`))
	require.NoError(t, err)
	require.Equal(t, []int{8, 7, 8}, []int{h.Steps[0].ID, h.Steps[1].ID, h.Deviations[0].Step})
}

func TestCommandIsDistinctFromBuiltInStepOfSameName(t *testing.T) {
	for _, name := range []string{history.Drain, history.Resume, history.AdvanceTime, history.Crash, history.Repeat, "command"} {
		h, err := history.Decode(history.Encode(history.History{Level: record.Plain, Steps: []history.Step{history.NewCommandStep(name)}}))
		require.NoError(t, err)
		command, isCommand := h.Steps[0].CommandName()
		require.True(t, isCommand, name)
		require.Equal(t, name, command)
		require.Equal(t, name, h.Steps[0].Title())
		require.False(t, h.Steps[0].IsBuiltIn(name), name)
	}
	require.True(t, history.Step{Name: history.Drain}.IsBuiltIn(history.Drain))
}
