package sim

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/settlesim/settle/internal/control"
	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/search"
	"github.com/settlesim/settle/internal/strategy"
)

// An Option adjusts a search. A flag, or its environment variable, overrides the
// option of the same name.
type Option func(*settings)

type settings struct {
	runSettings
	executor.Options
	search search.Settings

	hasSeed          bool
	bounds           *strategy.Bounds // It is nil unless the search is exhaustive.
	keepLoggers      bool
	needsFullControl bool
	outputDirectory  string
	ignoredFunctions []string // These are prefixes of function names.

	// If either of these is set, its history is replayed in place of a search.
	replayData []byte
	replayPath string
	breakEvent int
	tracePath  string

	errors []error
}

const (
	defaultRunCount           = 5000
	shortRunCount             = defaultRunCount / 10
	defaultExhaustiveRunCount = 2_000_000
	defaultMaxSteps           = 40
	defaultValueCount         = 4
)

func newSettings(options []Option) *settings {
	control.RecordCacheInput()
	s := &settings{drainLimit: defaultDrainLimit, MaxSteps: defaultMaxSteps, MaxStall: time.Second}
	s.ignoredFunctions = listDefaultIgnoredFunctions()
	for i, option := range options {
		if option == nil {
			s.addErrorf("option %d is nil", i+1)
			continue
		}
		option(s)
	}
	return s
}

func (s *settings) addErrorf(format string, args ...any) {
	s.errors = append(s.errors, fmt.Errorf(format, args...))
}

func (s *settings) getError() error { return errors.Join(s.errors...) }

func (s *settings) isReplay() bool { return s.replayPath != "" || s.replayData != nil }

// atLeast returns an option that calls apply, and that is invalid if value is less than minimum.
func atLeast[N int | time.Duration](minimum N, name string, value N, apply func(*settings)) Option {
	return func(s *settings) {
		if value < minimum {
			s.addErrorf("sim.%s is given %v; it must be at least %v", name, value, minimum)
		}
		apply(s)
	}
}

// Seed fixes the seed of the search. By default each search has a fresh one.
func Seed(seed uint64) Option { return func(s *settings) { s.Seed, s.hasSeed = seed, true } }

// Runs sets how many runs the search makes. The default is 5,000, and a tenth of
// that under -short.
func Runs(n int) Option { return atLeast(1, "Runs", n, func(s *settings) { s.search.RunCount = n }) }

// Steps sets the length of the longest histories. The default is 40. A search
// starts with short ones.
func Steps(n int) Option { return atLeast(1, "Steps", n, func(s *settings) { s.MaxSteps = n }) }

// ShrinkTime bounds the real time that shrinking may take. The default is 30 seconds.
func ShrinkTime(d time.Duration) Option {
	return atLeast(1, "ShrinkTime", d, func(s *settings) { s.search.ShrinkTime = d })
}

// NeedsFullControl says that the test means nothing under plain control. There it
// fails with the kind "unsupported", and says how to get full control.
func NeedsFullControl() Option { return func(s *settings) { s.needsFullControl = true } }

// FreshProcess makes each run in a process of its own, for code that keeps
// package-level state. It costs some milliseconds a run, and arguments are not
// shrunk.
func FreshProcess() Option { return func(s *settings) { s.search.FreshProcess = true } }

// Replay replays one history, given as the contents of its file, in place of a
// search.
func Replay(history []byte) Option {
	return func(s *settings) { s.replayData = append([]byte{}, history...) }
}

// Bounds limit an [Exhaustive] search.
type Bounds struct {
	Steps    int // Steps bounds the length of a history.
	Switches int // Switches bounds the deviations from the default schedule, pauses included.
	Faults   int // Faults bounds the injected faults, stalls included.
	Values   int // Values bounds the values that are tried for each argument. Zero means 4.
}

// Exhaustive runs every history within the bounds, in place of a random search,
// on one worker. It says "all N pass" only if it got through them, and lists what
// it did not enumerate. It fails if there are more than 2,000,000, unless a
// number of runs or a time is given. See [Sim.StateKey].
func Exhaustive(b Bounds) Option {
	return atLeast(0, "Exhaustive", min(b.Steps, b.Switches, b.Faults, b.Values), func(s *settings) {
		b.Values = cmp.Or(b.Values, defaultValueCount)
		s.bounds = new(strategy.Bounds(b))
	})
}

// Strategy has the search use one strategy in place of the portfolio. It is for
// comparing them: "random", "sticky", "pct1" to "pct4", "pos" or "hold". With
// "none", steps and faults vary, and no task is switched, paused or stalled.
func Strategy(name string) Option {
	return func(s *settings) {
		if s.Strategy = name; !strategy.IsName(name) {
			s.addErrorf("sim.Strategy: there is no strategy %q", name)
		}
	}
}
