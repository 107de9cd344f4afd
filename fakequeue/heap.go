package fakequeue

import "container/heap"

// entries is a heap, the lowest rank first. An entry is in at most one.
type entries []*entry

func (h *entries) add(e *entry, rank int64) {
	e.rank, e.heap = rank, h
	heap.Push(h, e)
}

// detach takes e out of the heap that it is in, if any.
func (e *entry) detach() {
	if e.heap != nil {
		heap.Remove(e.heap, e.index)
		e.heap = nil
	}
}

// first returns the lowest rank, or never.
func (h entries) first() instant {
	if len(h) == 0 {
		return never
	}
	return h[0].rank
}

// nth returns the entry that has n before it. It takes time in proportion to n.
func (h *entries) nth(n int) *entry {
	first := (*h)[0]
	if n == 0 {
		return first
	}
	first.detach()
	defer h.add(first, first.rank)
	return h.nth(n - 1)
}

func (h entries) Len() int { return len(h) }

func (h entries) Less(i, j int) bool {
	switch a, b := h[i], h[j]; {
	case a.rank != b.rank:
		return a.rank < b.rank
	case a.id != b.id:
		return a.id < b.id
	default:
		return a.duplicate > b.duplicate
	}
}

func (h entries) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *entries) Push(x any) {
	e := x.(*entry)
	e.index = len(*h)
	*h = append(*h, e)
}

func (h *entries) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
