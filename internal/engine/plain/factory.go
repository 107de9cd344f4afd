package plain

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/goroutine"
	"github.com/settlesim/settle/internal/record"
)

// maxCrashedGoroutines bounds the goroutines of crashed tasks that one engine leaves in memory.
const maxCrashedGoroutines = 20_000

// A factory runs bubbles on a goroutine of its own, the runner, and watches them from
// outside. The runner is replaceable, because synctest.Test ends its caller on a data
// race, and never returns from a bubble that is stuck.
type factory struct {
	t      *testing.T
	runner *runner
	ticker *time.Ticker

	pollCount        atomic.Int64
	progress         atomic.Uint64
	slowPathRunCount int
	// initialGoroutineCount is runtime.NumGoroutine before the first run.
	initialGoroutineCount int
}

type runner struct {
	backends chan *backend
	done     chan bool // It yields true after each run, and is closed when the runner exits.
	id       atomic.Int64
}

// NewFactory returns a factory whose bubbles belong to t. It must be called outside any bubble.
func NewFactory(t *testing.T) engine.BackendFactory {
	return &factory{t: t, ticker: time.NewTicker(pollInterval), initialGoroutineCount: runtime.NumGoroutine()}
}

func (*factory) Capabilities() record.Capabilities { return record.Capabilities{Level: record.Plain} }

// getElapsed returns the real time that the factory has spent watching runs.
func (f *factory) getElapsed() time.Duration { return time.Duration(f.pollCount.Load()) * pollInterval }

func (f *factory) Close() {
	f.ticker.Stop()
	if idle := f.runner; idle != nil {
		f.releaseRunner()
		<-idle.done // Otherwise the next factory would see it exit, and take the slow path.
	}
}

func (f *factory) releaseRunner() {
	close(f.runner.backends)
	f.runner = nil
}

func (f *factory) Execute(port *engine.Port) {
	if f.runner == nil {
		f.runner = &runner{backends: make(chan *backend), done: make(chan bool, 1)}
		go f.runner.serve(f.t)
	}
	f.slowPathRunCount = max(f.slowPathRunCount-1, 0)
	b := &backend{port: port, factory: f, pooled: map[uintptr]*thread{}}
	port.Attach(b, nil)
	f.runner.backends <- b
	w := watchdog{backend: b, runner: f.runner, progress: f.progress.Load()}
	for {
		select {
		case alive := <-f.runner.done:
			if !alive {
				f.releaseRunner()
			}
			return
		case <-f.ticker.C:
			if f.pollCount.Add(1); w.poll() {
				f.releaseRunner()
				return
			}
		}
	}
}

func (r *runner) serve(t *testing.T) {
	r.id.Store(int64(goroutine.ID()))
	defer close(r.done)
	for b := range r.backends {
		b.runBubble(t)
		r.done <- true
	}
}

// abandonment is the panic that takes the controller out of an abandoned run.
type abandonment struct{}

// blockedGoroutinesPanic begins the panic of a bubble that ends with blocked goroutines.
const blockedGoroutinesPanic = "deadlock: main bubble goroutine has exited"

func (b *backend) runBubble(t *testing.T) {
	call := &bubbleCall{backend: b}
	defer func() {
		value := recover()
		if err, ok := value.(error); ok && strings.HasPrefix(err.Error(), blockedGoroutinesPanic) {
			b.judgeRemainingGoroutines(call.bubble)
		} else if value != nil {
			panic(value)
		}
	}()
	synctest.Test(t, call.run)
}

// A bubbleCall is one call of synctest.Test by a backend.
type bubbleCall struct {
	backend *backend
	bubble  int // It is the bubble's number, or 0 if the run did not need that.
}

// IsBackendFunction reports whether this package gave f to synctest.Test. Such a call
// must get a stock bubble even where a test's own calls are explored.
func IsBackendFunction(f func(*testing.T)) bool {
	return reflect.ValueOf(f).Pointer() == reflect.ValueOf(new(bubbleCall).run).Pointer()
}

func (call *bubbleCall) run(*testing.T) {
	b := call.backend
	goroutine.GrowStack()
	b.lock()
	defer func() {
		b.unlockAll()
		if value := recover(); value != nil && value != (abandonment{}) {
			panic(value)
		}
	}()
	b.goroutineCount = runtime.NumGoroutine()
	if b.port.Control(); b.factory.slowPathRunCount > 0 {
		call.bubble = goroutine.Bubble()
	}
	b.port.Finish()
	b.closePool()
}

// judgeRemainingGoroutines decides the outcome of a run whose bubble has ended with blocked
// goroutines, which stay in memory. The bubble's number is 0 if none was known to exist.
func (b *backend) judgeRemainingGoroutines(bubble int) {
	b.lock()
	defer b.unlockAll()
	switch remainingCount := runtime.NumGoroutine() - b.factory.initialGoroutineCount; {
	case b.port.IsDecided():
	case b.port.HasCrashed() && remainingCount > maxCrashedGoroutines:
		b.port.Fail(record.Failure{Kind: record.Unsupported, Name: "crashes", Message: fmt.Sprintf(
			"crashes have left %d goroutines in memory, and plain control cannot destroy them", remainingCount)}, nil)
	case b.port.HasCrashed(): // They may belong to the dead process.
	case bubble == 0: // They were given no time to end, so the run proves nothing.
		b.port.Outcome().Discarded, b.factory.slowPathRunCount = true, slowPathRuns
	default:
		b.port.Fail(engine.NewLeakFailure(b.describeBubble(bubble)), nil)
	}
}
