package exhibit

import (
	"slices"
	"strings"
	"testing"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/sim"
)

// shapeOf lists a history's steps, and after a semicolon its deviations, as in
// "run worker relay, write, write; pause". Equally small histories differ in which
// replica acts, in the order of independent steps and in the exact point of a
// switch. So it drops the numbers of replicas, and sorts both lists.
func shapeOf(t *testing.T, f *sim.Failure) string {
	t.Helper()
	h, err := history.Decode(f.History)
	if err != nil {
		t.Fatal(err)
	}
	var steps, deviations []string
	for _, step := range h.Steps {
		if step.Name == history.AdvanceTime {
			step.Target = ""
		}
		steps = append(steps, strings.TrimRight(step.Title(), "0123456789"))
	}
	for _, d := range h.Deviations {
		if d.Kind == record.Inject {
			deviations = append(deviations, d.Op.Name)
		} else {
			deviations = append(deviations, string(d.Kind))
		}
	}
	slices.Sort(steps)
	slices.Sort(deviations)
	return strings.Trim(strings.Join(steps, ", ")+"; "+strings.Join(deviations, ", "), "; ")
}
