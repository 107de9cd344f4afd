package libraries

import (
	"reflect"
	"regexp"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/sim"
)

// ants starts a default pool when it is imported.
func TestMain(m *testing.M) { sim.Main(m, goleak.IgnoreCurrent()) }

// A reporter is all that a program here needs of Settle, so that the same program
// can be repeated without it.
type reporter interface {
	Errorf(format string, args ...any)
}

// releases says what is known of each version of a library. Nil is no bug.
type releases map[string]*exhibit.Bug

// These programs have no steps, so a shrunk history is only its switches.
func unaided() []string   { return []string{""} }
func oneSwitch() []string { return []string{"switch"} }

// onRelease asserts what is known of the linked version of a library, which is named
// by one of its functions.
func onRelease[F any](t *testing.T, library F, program func(reporter), known releases) {
	version := versionOf(t, library)
	bug, ok := known[version]
	if !ok {
		t.Skipf("it is not about %s", version)
	}
	t.Run(version, func(t *testing.T) {
		scenario := func(s *sim.Sim) { program(s) }
		if bug == nil {
			exhibit.Quiet(t, scenario, sim.NeedsFullControl())
			return
		}
		bug.Options, bug.Baseline = []sim.Option{sim.NeedsFullControl()}, repeat(program)
		exhibit.Found(t, scenario, *bug)
	})
}

// versionOf reads the path of the function's file, since a test binary's build
// information lists no dependencies.
func versionOf[F any](t *testing.T, function F) string {
	pc := reflect.ValueOf(function).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	match := regexp.MustCompile(`.*@(v[^/]+)/`).FindStringSubmatch(file)
	if match == nil {
		t.Fatalf("%s is not in a released version of its module", file)
	}
	return match[1]
}

// repeat is the baseline: the program in one stock synctest bubble after another,
// under Go's own scheduler.
func repeat(program func(reporter)) exhibit.Baseline {
	return func(t *testing.T, _ uint64, limit time.Duration) (int, time.Duration) {
		t.Setenv("SIM_SYNCTEST", "off")
		start := time.Now()
		for run := 1; run <= exhibit.BaselineRuns || time.Since(start) < limit; run++ {
			if failsOnce(t, program) {
				return run, time.Since(start)
			}
		}
		return 0, 0
	}
}

func failsOnce(t *testing.T, program func(reporter)) (failed bool) {
	var v verdict
	defer func() { failed = recover() != nil || v.failed.Load() }() // synctest panics on a deadlock
	synctest.Test(t, func(*testing.T) { program(&v) })
	return
}

type verdict struct{ failed atomic.Bool }

func (v *verdict) Errorf(string, ...any) { v.failed.Store(true) }
