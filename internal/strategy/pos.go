package strategy

import "github.com/settlesim/settle/internal/record"

// maxComparedTasks bounds how many tasks partial-order sampling examines at one decision.
const maxComparedTasks = 64

// pos is partial-order sampling (Yuan et al., 2018). It gives priorities to operations instead
// of tasks, and draws again for those that conflict with the one selected. An operation with a
// low priority thus stays behind any number of unrelated ones.
type pos struct {
	priorityQueue
	conflicting []*record.Candidate
}

func newPOS(seed uint64) *pos { return &pos{priorityQueue: newPriorityQueue(seed)} }

func (p *pos) Add(task *record.Candidate) {
	task.Priority = 0
	p.priorityQueue.Add(task)
}

func (p *pos) Pick(d record.Decision) *record.Candidate {
	if d.Current != nil {
		p.setPriority(d.Current, p.drawPriority())
	}
	next := p.pickHighest(d)
	if accessed, known := getResource(next); known {
		p.conflicting = p.conflicting[:0]
		for _, task := range p.heap[:min(len(p.heap), maxComparedTasks)] {
			if other, known := getResource(task); known && task != next && other == accessed {
				p.conflicting = append(p.conflicting, task)
			}
		}
		for _, task := range p.conflicting {
			p.setPriority(task, p.drawPriority())
		}
	}
	return next
}
