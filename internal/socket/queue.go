package socket

// A queue is a FIFO that reuses its memory once it is empty.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) isEmpty() bool { return q.head == len(q.items) }

func (q *queue[T]) peek() *T { return &q.items[q.head] }

func (q *queue[T]) push(item T) {
	if q.head > len(q.items)/2 && len(q.items) == cap(q.items) {
		count := copy(q.items, q.items[q.head:])
		clear(q.items[count:])
		q.items, q.head = q.items[:count], 0
	}
	q.items = append(q.items, item)
}

func (q *queue[T]) pop() T {
	var item T
	item, q.items[q.head] = q.items[q.head], item
	if q.head++; q.isEmpty() {
		q.items, q.head = q.items[:0], 0
	}
	return item
}

// list returns the items, the oldest first. The result aliases the queue.
func (q *queue[T]) list() []T { return q.items[q.head:] }
