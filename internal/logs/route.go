package logs

import (
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/goroutine"
	"github.com/settlesim/settle/internal/rt"
)

// runsByBubble maps the number of a synctest bubble to its *engine.Run, on a stock
// runtime. It is global because the default loggers are.
var runsByBubble sync.Map

// A Route leads from the goroutines of a run to that run. The zero value is closed.
type Route struct{ bubble int }

// Open must be called in the bubble of run.
func (r *Route) Open(run *engine.Run) {
	if !rt.SetValue(run) {
		r.bubble = goroutine.Bubble()
		runsByBubble.Store(r.bubble, run)
	}
}

// Close must be called after the run. It may be called on a closed route.
func (r *Route) Close() {
	if r.bubble != 0 {
		runsByBubble.Delete(r.bubble)
	}
}

// findRun returns the run to which the caller's log line belongs, or nil.
func findRun() *engine.Run {
	if run, simulated := rt.GetValue[engine.Run](); simulated {
		return run
	}
	isEmpty := true
	for range runsByBubble.Range {
		isEmpty = false
		break
	}
	if isEmpty { // This saves the microseconds that goroutine.Bubble takes.
		return nil
	}
	run, found := runsByBubble.Load(goroutine.Bubble())
	if !found || isCalledByFatal() {
		return nil
	}
	return run.(*engine.Run)
}

// isCalledByFatal reports whether the line is from log.Fatal. Without full control that ends
// the process before any report is printed, so the line must reach the real output.
func isCalledByFatal() bool {
	var pcs [8]uintptr
	return slices.ContainsFunc(pcs[:runtime.Callers(3, pcs[:])], func(pc uintptr) bool {
		name := runtime.FuncForPC(pc - 1).Name()
		return strings.HasPrefix(name, "log.Fatal") || strings.HasPrefix(name, "log.(*Logger).Fatal")
	})
}
