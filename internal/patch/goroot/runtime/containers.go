//go:build ignore

package runtime

// A task can be in two queues at once, so it has two links.
const (
	settleWakeupLink = iota
	settleWaitLink   // This links the waiters of a lock, or the external wakeups.
)

type settleQueue struct{ head, tail *settleTask }

func (q *settleQueue) push(link int, task *settleTask) {
	if q.head == nil {
		q.head = task
	} else {
		q.tail.links[link] = task
	}
	q.tail = task
}

func (q *settleQueue) pushFront(link int, task *settleTask) {
	if q.head == nil {
		q.tail = task
	}
	task.links[link], q.head = q.head, task
}

func (q *settleQueue) pop(link int) *settleTask {
	task := q.head
	if task != nil {
		q.head, task.links[link] = task.links[link], nil
	}
	return task
}

// remove does nothing if task is not in q.
func (q *settleQueue) remove(link int, task *settleTask) {
	var rest settleQueue
	for other := q.pop(link); other != nil; other = q.pop(link) {
		if other != task {
			rest.push(link, other)
		}
	}
	*q = rest
}

// settleDelete removes the element at index. It avoids copy, which the race detector instruments.
func settleDelete[E any](elements []E, index int) []E {
	for ; index+1 < len(elements); index++ {
		elements[index] = elements[index+1]
	}
	return elements[:index]
}

// A settleTable is a hash table that only grows. A Go map would not do: the race
// detector instruments those, and the patch's hooks run inside them.
type settleTable[V any] struct {
	entries []settleEntry[V]
	used    int
}

type settleEntry[V any] struct {
	key   uint64 // It is 0 only in an empty entry.
	value V
}

// slot returns the address of the value for key, adding a zero value if there is none.
func (t *settleTable[V]) slot(key uint64) *V {
	if old := t.entries; 2*t.used >= len(old) {
		t.entries = make([]settleEntry[V], max(8, 2*len(old)))
		for i := range old {
			if old[i].key != 0 {
				*t.probe(old[i].key) = old[i]
			}
		}
	}
	e := t.probe(key)
	if e.key == 0 {
		e.key = key
		t.used++
	}
	return &e.value
}

func (t *settleTable[V]) get(key uint64) (value V) {
	if t.used == 0 {
		return value
	}
	return t.probe(key).value
}

func (t *settleTable[V]) probe(key uint64) *settleEntry[V] {
	for i := key * settleGolden >> 32; ; i++ {
		if e := &t.entries[i&uint64(len(t.entries)-1)]; e.key == key || e.key == 0 {
			return e
		}
	}
}
