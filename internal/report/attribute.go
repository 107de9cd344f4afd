package report

import (
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// This file attributes events to the task and process that a reader expects.

// attributeCommands attributes a task of the root process to the process on whose behalf
// it calls fakes, if there is only one, as when a command calls a service.
func attributeCommands(events []Event) {
	const ambiguous = ""
	processByTask := map[record.TaskID]string{}
	for _, e := range events {
		if e.Process == record.RootProcess || e.Task.Name == record.MainTask || e.Task.Name == "" {
			continue
		}
		if previous, seen := processByTask[e.Task]; seen && previous != e.Process {
			e.Process = ambiguous
		}
		processByTask[e.Task] = e.Process
	}
	for i, e := range events {
		if process := processByTask[e.Task]; process != ambiguous {
			events[i].Process = process
		}
	}
}

// attributeDeliveries attributes the main task's delivery of a message to the task that
// receives it.
func attributeDeliveries(events []Event) {
	for i, step := range events {
		if !step.BeginsStep() || !strings.HasPrefix(step.Text, history.Deliver) {
			continue
		}
		following := events[i+1:]
		n := slices.IndexFunc(following, func(e Event) bool { return e.BeginsStep() || e.Task.Name != record.MainTask })
		if n < 0 || following[n].BeginsStep() || following[n].Time != step.Time {
			continue
		}
		for j := range following[:n] {
			following[j].Task, following[j].Process = following[n].Task, following[n].Process
		}
	}
}
