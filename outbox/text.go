package outbox

import "github.com/settlesim/settle/sched"

// list prints the names of the first few items.
func list[T, N any](items []T, name func(T) N) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = sched.Format(name(item))
	}
	return "[" + sched.FormatList(names) + "]"
}
