package regression

import (
	"encoding/json"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// internal/test/clitest compiles and runs what is printed.

func TestPrint(t *testing.T) {
	relay, late := record.TaskID{Name: "relay", Step: 20}, record.TaskID{Name: "relay", Step: history.End, Instance: 1}
	source, err := Print(history.History{
		Test: "TestShop/sub~2", Level: record.Full, Seed: 7, Failure: record.Failure{Kind: record.Panic, Message: "boom"},
		Steps: []history.Step{
			{ID: 10, Name: "order", Args: []history.Arg{{Label: "n", JSON: []byte("-3")}, {Label: "big", JSON: []byte("12345678901")}, {Label: "z", Seed: 4, Printed: "(1+2i)"}}},
			{ID: 20, Name: history.RunWorker, Target: "relay"},
			{ID: 30, Name: history.AdvanceTime, By: 1500 * time.Millisecond},
			{ID: 40, Name: history.Repeat, Target: "order", Args: []history.Arg{{Label: "of", Ref: &history.Ref{Step: 10}}}},
			{ID: 50, Name: history.Resume, Task: relay},
		},
		Deviations: []record.Deviation{
			{Step: history.Setup, Task: record.TaskID{Name: "main"}, Op: record.Op{Name: "lock"}, Occurrence: 1, Kind: record.Stall, Value: int64(time.Second)},
			{Step: 20, Task: relay, Op: record.Op{On: "q", Name: "reorder"}, Occurrence: 2, Kind: record.Inject, Value: 3},
			{Step: history.End, Task: relay, Op: record.Op{Name: "wait"}, Occurrence: 1, Kind: record.Switch, To: late},
		},
	}, Origin{Func: "TestShop", Package: "shop_test", Constraint: "linux"}, "TestBoom")
	require.NoError(t, err)
	require.Equal(t, `//go:build linux

package shop_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/settlesim/settle/sim"
)

// TestBoom replays a history that failed:
//
//	panic
//	boom
func TestBoom(t *testing.T) {
	sim.Regression(t, TestShop, func(h *sim.Script) {
		h.Search("/sub~2")
		h.FullControl(7)
		h.Stall(sim.At{Task: "main@0", Op: "lock"}, 1*time.Second)
		h.Command("order").Arg("n", -3).Arg("big", json.RawMessage(`+"`12345678901`"+`)).Seeded("z", 4, "(1+2i)") // 1
		h.RunWorker("relay")                                                                                // 2
		h.FaultOption(sim.At{Task: "relay@2", On: "q", Op: "reorder", Nth: 2}, 3)
		h.Advance(1500 * time.Millisecond)         // 3
		h.Take("repeat", "order").From("of", 1, 0) // 4
		h.Resume("relay@2")                        // 5
		h.End()
		h.Switch(sim.At{Task: "relay@2", Op: "wait"}, "relay@end#2")
	})
}
`, string(source))
}

func TestUserTextIsEscaped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\nfunc init() {}", "`+x+`", "\r", "\ufeff", "*/", "%!"})).Draw(t, "text")
		data, err := json.Marshal([]string{text})
		require.NoError(t, err)
		source, err := Print(history.History{
			Test: "TestShop/" + text, Failure: record.Failure{Kind: record.Invariant, Name: text, Message: text},
			Steps: []history.Step{{ID: 1, Name: text, Args: []history.Arg{{Label: text, JSON: data}, {Label: text, JSON: data[1 : len(data)-1]}}}},
		}, Origin{Func: "TestShop", Package: "shop"}, "TestAny")
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
		require.NoError(t, err)
		require.Len(t, file.Decls, 2, "the imports and the test")
	})
}

func TestImportsAvoidDeclaredNames(t *testing.T) {
	directory := t.TempDir()
	for name, source := range map[string]string{
		"shop.go":      "package shop\nvar json, json2 = 1, 2\ntype time int\nfunc (time) testing() { var TestShopRegression2 int }",
		"shop_test.go": "package shop\nconst TestShopRegression = 1\nfunc sim() {}\nfunc TestShop() {}",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(directory, name), []byte(source), 0o666))
	}
	origin, err := FindOrigin(directory, "TestShop")
	require.NoError(t, err)
	source, err := Print(history.History{
		Steps:      []history.Step{{ID: 1, Name: "order", Args: []history.Arg{{Label: "ids", JSON: []byte("[1]")}}}},
		Deviations: []record.Deviation{{Step: 1, Task: record.TaskID{Name: "main"}, Op: record.Op{Name: "lock"}, Kind: record.Stall, Value: 1}},
	}, origin, origin.FreeName())
	require.NoError(t, err)
	require.Equal(t, `package shop

import (
	json3 "encoding/json"
	"testing"
	time2 "time"

	sim2 "github.com/settlesim/settle/sim"
)

func TestShopRegression2(t *testing.T) {
	sim2.Regression(t, TestShop, func(h *sim2.Script) {
		h.Command("order").Arg("ids", json3.RawMessage(`+"`[1]`"+`)) // 1
		h.Stall(sim2.At{Task: "main@0", Op: "lock"}, 1*time2.Nanosecond)
	})
}
`, string(source))
}

func TestCommandWithBuiltInNameIsPrintedAsCommand(t *testing.T) {
	for _, name := range []string{history.Drain, history.Resume, history.AdvanceTime, history.Stop, history.RunWorker, "command"} {
		source, err := Print(history.History{Steps: []history.Step{history.NewCommandStep(name)}}, Origin{Func: "TestShop", Package: "shop"}, "TestAny")
		require.NoError(t, err)
		require.Contains(t, string(source), `h.Command("`+name+`")`)
	}
}
