package strategy

import (
	"math/rand/v2"

	"github.com/settlesim/settle/internal/record"
)

// randomWalk keeps the current task running with stayProbability, and otherwise selects
// uniformly among the runnable tasks.
type randomWalk struct {
	rng             *rand.Rand
	stayProbability float64
	tasks           []*record.Candidate
}

func newRandomWalk(seed uint64, stayProbability float64) *randomWalk {
	return &randomWalk{rng: newRNG(seed), stayProbability: stayProbability}
}

func (w *randomWalk) Add(task *record.Candidate) {
	task.Position = len(w.tasks)
	w.tasks = append(w.tasks, task)
}

func (w *randomWalk) Remove(task *record.Candidate) {
	last := w.tasks[len(w.tasks)-1]
	w.tasks[task.Position], last.Position = last, task.Position
	w.tasks = w.tasks[:len(w.tasks)-1]
}

func (w *randomWalk) Pick(d record.Decision) *record.Candidate {
	if d.Current != nil && !d.Starved && w.stayProbability > 0 && w.rng.Float64() < w.stayProbability {
		return d.Current
	}
	return w.tasks[w.rng.IntN(len(w.tasks))]
}
