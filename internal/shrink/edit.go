package shrink

import (
	"slices"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// The functions of this file derive one history from another, and do not modify their arguments.

func isFault(d record.Deviation) bool      { return !history.IsSwitch(d) }
func isTaskSwitch(d record.Deviation) bool { return d.Kind == record.Switch }
func isStall(d record.Deviation) bool      { return d.Kind == record.Stall }

// removeStepsAt returns h without the steps at the given indexes.
func removeStepsAt(h history.History, indexes ...int) history.History {
	return removeSteps(h, func(i int) bool { return slices.Contains(indexes, i) })
}

// removeSteps returns h without some steps, and without the deviations that they anchored.
func removeSteps(h history.History, shouldRemove func(index int) bool) history.History {
	removedIDs := map[int]bool{}
	var steps []history.Step
	for i, step := range h.Steps {
		if shouldRemove(i) {
			removedIDs[step.ID] = true
		} else {
			steps = append(steps, step)
		}
	}
	// The tasks that a removed restart began now belong to the previous incarnation.
	replacementIDs, lastRestartIDs := map[int]int{}, map[string]int{}
	for _, step := range h.Steps {
		if step.IsBuiltIn(history.Restart) && removedIDs[step.ID] {
			replacementIDs[step.ID] = lastRestartIDs[step.Target]
		} else if step.IsBuiltIn(history.Restart) {
			lastRestartIDs[step.Target] = step.ID
		}
	}
	h.Steps = steps
	h = removeDeviations(h, func(d record.Deviation) bool { return removedIDs[d.Step] })
	h = replaceStepIDs(h, replacementIDs)
	return removeDeviations(h, func(d record.Deviation) bool { return removedIDs[d.Task.Step] })
}

// replaceStepIDs returns h with its deviations and resumes anchored to other steps.
func replaceStepIDs(h history.History, replacementIDs map[int]int) history.History {
	h.Steps, h.Deviations = slices.Clone(h.Steps), slices.Clone(h.Deviations)
	var ids []*int
	for i := range h.Steps {
		ids = append(ids, &h.Steps[i].Task.Step)
	}
	for i := range h.Deviations {
		d := &h.Deviations[i]
		ids = append(ids, &d.Step, &d.Task.Step, &d.To.Step)
	}
	for _, id := range ids {
		if replacement, ok := replacementIDs[*id]; ok {
			*id = replacement
		}
	}
	return h
}

func moveStep(h history.History, from, to int) history.History {
	h.Steps = slices.Insert(slices.Delete(slices.Clone(h.Steps), from, from+1), to, h.Steps[from])
	return h
}

func removeDeviations(h history.History, shouldRemove func(record.Deviation) bool) history.History {
	h.Deviations = slices.DeleteFunc(slices.Clone(h.Deviations), shouldRemove)
	return h
}

// removeFromClass removes deviations by their indexes among those that satisfy inClass.
func removeFromClass(h history.History, inClass func(record.Deviation) bool, shouldRemove func(index int) bool) history.History {
	var kept []record.Deviation
	index := 0
	for _, d := range h.Deviations {
		if !inClass(d) || !shouldRemove(index) {
			kept = append(kept, d)
		}
		if inClass(d) {
			index++
		}
	}
	h.Deviations = kept
	return h
}

func countDeviations(h history.History, inClass func(record.Deviation) bool) (count int) {
	for _, d := range h.Deviations {
		if inClass(d) {
			count++
		}
	}
	return count
}
