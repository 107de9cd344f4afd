package strategy

import (
	"math/rand/v2"

	"github.com/settlesim/settle/internal/record"
)

func newRNG(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0x5e771e)) }

// Priorities lie in three bands. Tasks start in the middle band, in random order.
const (
	middleBandStart = 1 << 61
	middleBandEnd   = 3 << 61
)

// A priorityQueue holds the runnable tasks in a max-heap. The strategies that embed it differ
// in when they change a priority. It changes at nearly every decision, where the interface
// calls of container/heap would be measurable.
type priorityQueue struct {
	rng             *rand.Rand
	heap            []*record.Candidate
	lowest, highest uint64
}

func newPriorityQueue(seed uint64) priorityQueue {
	return priorityQueue{rng: newRNG(seed), lowest: middleBandStart, highest: middleBandEnd}
}

func (q *priorityQueue) Add(task *record.Candidate) {
	if task.Priority == 0 {
		task.Priority = q.drawPriority()
	}
	q.heap = append(q.heap, task)
	q.sift(task, len(q.heap)-1)
}

func (q *priorityQueue) Remove(task *record.Candidate) {
	last := q.heap[len(q.heap)-1]
	if q.heap = q.heap[:len(q.heap)-1]; last != task {
		q.sift(last, task.Position)
	}
}

func (q *priorityQueue) drawPriority() uint64 {
	return middleBandStart + q.rng.Uint64N(middleBandEnd-middleBandStart)
}

func (q *priorityQueue) setPriority(task *record.Candidate, priority uint64) {
	task.Priority = priority
	q.sift(task, task.Position)
}

// demote gives the task a lower priority than every other.
func (q *priorityQueue) demote(task *record.Candidate) {
	q.lowest--
	q.setPriority(task, q.lowest)
}

// pickHighest returns the task with the highest priority, after promoting a starved one.
func (q *priorityQueue) pickHighest(d record.Decision) *record.Candidate {
	if d.Starved {
		q.highest++
		q.setPriority(d.Default, q.highest)
	}
	return q.heap[0]
}

// sift moves the task from the vacant index i to the index at which it belongs.
func (q *priorityQueue) sift(task *record.Candidate, i int) {
	heap := q.heap
	fillFrom := func(j int) { heap[i], heap[j].Position, i = heap[j], i, j }
	for i > 0 && heap[(i-1)/2].Priority < task.Priority {
		fillFrom((i - 1) / 2)
	}
	for child := 2*i + 1; child < len(heap); child = 2*i + 1 {
		if child+1 < len(heap) && heap[child+1].Priority > heap[child].Priority {
			child++
		}
		if heap[child].Priority <= task.Priority {
			break
		}
		fillFrom(child)
	}
	heap[i], task.Position = task, i
}
