package sim

import (
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/settlesim/settle/internal/goroutine"
)

// Main runs the package's tests, and then checks with goleak that no goroutine has
// escaped their bubbles. Call it as all of TestMain.
//
// The scheduler finds the leaks within a run. The goroutines that a failed or
// discarded run had to leave in its bubble are not counted again.
func Main(m *testing.M, options ...goleak.Option) {
	code := m.Run()
	if code == 0 {
		if err := goleak.Find(append(options, ignoreAbandonedBubbles()...)...); err != nil {
			fmt.Fprintf(os.Stderr, "settle: goroutines outlived the tests: %v\n", err)
			code = 1
		}
	}
	os.Exit(code)
}

// ignoreAbandonedBubbles has goleak ignore the goroutines of old bubbles. It can identify them
// only by their functions, so a function that also runs outside a bubble is not ignored.
func ignoreAbandonedBubbles() []goleak.Option {
	onlyInBubbles := map[string]bool{}
	for _, g := range goroutine.All() {
		if len(g.Frames) > 0 {
			entry := g.Frames[len(g.Frames)-1].Func
			only, seen := onlyInBubbles[entry]
			onlyInBubbles[entry] = g.Bubble != 0 && (only || !seen)
		}
	}
	// The goroutine that started an abandoned bubble is itself outside it.
	options := []goleak.Option{goleak.IgnoreAnyFunction("testing/synctest.Test")}
	for entry, only := range onlyInBubbles {
		if only {
			options = append(options, goleak.IgnoreAnyFunction(entry))
		}
	}
	return options
}
