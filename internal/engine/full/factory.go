package full

import (
	"testing"
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/rt"
	"github.com/settlesim/settle/internal/site"
)

// Available reports whether this binary was built with the runtime patch.
func Available() bool { return rt.Patched() }

// startupTimeout is the real time that external goroutines get to block before the first run.
const startupTimeout = 20 * time.Millisecond

// A factory makes each run on a simulation of the patched runtime, with the calling goroutine as its controller.
type factory struct {
	t     *testing.T
	sites siteCache
	// externalWakes records, for each set of waits on external channels, whether something ended one last time.
	externalWakes map[uintptr]bool
}

// NewFactory returns a factory whose runs belong to t. It needs [Available].
func NewFactory(t *testing.T) engine.BackendFactory { return &factory{t: t} }

func (*factory) Capabilities() record.Capabilities {
	return record.Capabilities{Level: record.Full, ControlsRuntime: true, DestroysTasks: true}
}

func (*factory) Close() {}

func (f *factory) Execute(port *engine.Port) {
	b := &backend{port: port, factory: f}
	port.Attach(b, b)
	b.simulation = rt.Start(rt.Config{
		Seed: port.Seed(), Boundaries: []any{port, f.t}, Point: b.handlePoint,
		WaitTimeout: port.WatchdogTimeout(), CPUTimeout: port.CPUTimeout(), MaxStackBytes: getMaxStackBytes(port.Budget()),
	})
	if f.externalWakes == nil {
		f.externalWakes = map[uintptr]bool{}
		b.simulation.WaitForExternalIdle(startupTimeout)
	}
	port.Control()
	if pc := b.simulation.FindUnstoppedIterator(); pc != 0 {
		iterator := record.Task{TaskID: record.TaskID{Name: "iter.Pull"}}
		port.Fail(engine.NewLeakFailure([]record.Wait{{Task: iterator, Reason: "never stopped", Frames: site.Stack{pc}.Frames()}}), nil)
	}
	port.Finish()
	b.closed = true
	b.simulation.Close()
	outcome := port.Outcome()
	if outcome.Dependency = b.simulation.DescribeDependency(); outcome.Failure != nil {
		outcome.ProbableCause = b.simulation.DescribeProbableCause()
	}
}

// getMaxStackBytes returns the limit on a task's stack under budget, or 0 for Go's own.
// To reach that takes seconds, which is too slow for shrinking.
func getMaxStackBytes(budget record.Budget) int {
	if budget >= record.ShrinkBudget {
		return 8 << 20
	}
	return 0
}

// A siteCache resolves return addresses, which every scheduling point may need.
type siteCache struct {
	all    map[uintptr]*callSite
	recent [64]*callSite
}

type callSite struct {
	pc            uintptr
	key           uint64
	goroutineName string // It names a goroutine that is started there.
}

func (c *siteCache) resolve(pc uintptr) *callSite {
	recent := &c.recent[pc%uintptr(len(c.recent))]
	if *recent != nil && (*recent).pc == pc {
		return *recent
	}
	if c.all[pc] == nil {
		var frame site.Site
		if frames := (site.Stack{pc}).Frames(); len(frames) > 0 {
			frame = frames[0]
		}
		if c.all == nil {
			c.all = map[uintptr]*callSite{}
		}
		c.all[pc] = &callSite{pc: pc, key: frame.Key(), goroutineName: engine.NameGoroutine(frame)}
	}
	*recent = c.all[pc]
	return *recent
}
