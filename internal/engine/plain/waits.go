package plain

import (
	"cmp"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/goroutine"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

func (b *backend) DescribeWaits() []record.Wait {
	// A goroutine that is running has woken by itself, and does not wait.
	inside, _ := goroutine.Split(goroutine.All(), goroutine.Bubble())
	return b.describe(slices.DeleteFunc(inside, goroutine.Info.IsRunning))
}

func (b *backend) describeBubble(bubble int) []record.Wait {
	inside, _ := goroutine.Split(goroutine.All(), bubble)
	return b.describe(inside)
}

// describe says where the program's goroutines are, the oldest task first.
func (b *backend) describe(goroutines []goroutine.Info) []record.Wait {
	threads := map[int]*thread{}
	for _, th := range b.threads {
		if th.task == nil || th.task.Serial() != 0 {
			threads[th.id] = th
		}
	}
	getRank := func(g goroutine.Info) uint {
		if th := threads[g.ID]; th != nil && th.task != nil {
			return uint(th.task.Serial())
		}
		return ^uint(0)
	}
	slices.SortFunc(goroutines, func(x, y goroutine.Info) int {
		return cmp.Or(cmp.Compare(getRank(x), getRank(y)), cmp.Compare(x.ID, y.ID))
	})

	var waits []record.Wait
	for _, g := range goroutines {
		switch th := threads[g.ID]; {
		case th == nil && !isFramework(g):
			name := record.TaskID{Name: engine.NameGoroutine(g.Creator)}
			waits = append(waits, record.Wait{Task: record.Task{TaskID: name}, Reason: g.State, Frames: g.Frames})
		case th != nil && th.task != nil && !th.task.IsDead() && !th.queued && th.task.State() != engine.Settling:
			waits = append(waits, th.task.DescribeWait(g.State, g.Frames))
		}
	}
	return waits
}

// isFramework reports whether g is one of the bubble's own goroutines, a pooled one that has not
// started, or a crashed one.
func isFramework(g goroutine.Info) bool {
	return strings.HasPrefix(g.Creator.Func, "testing/synctest.") || slices.ContainsFunc(g.Frames, func(f site.Site) bool {
		return f.Func == "testing/synctest.Test" || f.Func == getFuncName((*backend).runTasks) || f.Func == getFuncName(blockCrashed)
	})
}

func getFuncName[F any](f F) string { return runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name() }
