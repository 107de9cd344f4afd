package sim

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/settlesim/settle/internal/testinfo"
)

// A flagSpec describes a flag. Each is also an environment variable, because go test ./...
// rejects a flag in the packages that do not define it.
type flagSpec struct {
	name, usage string
	apply       func(s *settings, value string) error
}

const maxWorkerCount = 256

func listFlags() []flagSpec {
	return []flagSpec{
		{"seed", "the seed `N` of the search (default: a random one)", func(s *settings, value string) (err error) {
			s.hasSeed = true
			if s.Seed, err = strconv.ParseUint(value, 10, 64); err != nil {
				return errors.New("expected a whole number from 0")
			}
			return nil
		}},
		{"time", "search for the duration `D`", func(s *settings, value string) (err error) {
			if s.search.Duration, err = time.ParseDuration(value); err != nil || s.search.Duration <= 0 {
				return errors.New("expected a positive duration, such as 30s")
			}
			s.search.RunCount = 0
			return nil
		}},
		{"runs", "make `N` runs", func(s *settings, value string) (err error) {
			if s.search.RunCount, err = strconv.Atoi(value); err != nil || s.search.RunCount < 1 {
				return errors.New("expected a whole number from 1")
			}
			return nil
		}},
		{"workers", "search in `N` worker processes", func(s *settings, value string) (err error) {
			if s.search.WorkerCount, err = strconv.Atoi(value); err != nil || s.search.WorkerCount < 1 || s.search.WorkerCount > maxWorkerCount {
				return fmt.Errorf("expected a whole number from 1 to %d", maxWorkerCount)
			}
			return nil
		}},
		{"shard", "make only shard `I/N` of the runs, I from 0; auto/N takes I from JOB_COMPLETION_INDEX", applyShard},
		{"stall", "stall tasks for up to `D` in a run, in a test without steps", func(s *settings, value string) (err error) {
			if s.MaxStall, err = time.ParseDuration(value); err != nil || s.MaxStall < 0 {
				return errors.New("expected a duration from 0, such as 500ms")
			}
			return nil
		}},
		{"replay", "replay the history in `FILE`, in place of a search", func(s *settings, value string) error {
			s.replayPath = value
			return nil
		}},
		{"break", "in a replay, stop the debugger at event number `N`", func(s *settings, value string) (err error) {
			if s.breakEvent, err = strconv.Atoi(value); err != nil || s.breakEvent < 1 {
				return errors.New("expected the number of an event, from 1; settle show lists them")
			}
			s.Limits.WatchdogTimeout = max(s.Limits.WatchdogTimeout, debuggerWatchdogTimeout)
			return checkDebuggerAttached()
		}},
		{"trace", "in a replay, record the run in `FILE`, for settle diff", func(s *settings, value string) error {
			s.tracePath = value
			return nil
		}},
		{"out", "write each test's result, and the timeline of a failure, into `DIR`", func(s *settings, value string) error {
			s.outputDirectory = value
			return nil
		}},
	}
}

func applyShard(s *settings, value string) error {
	index, count, _ := strings.Cut(value, "/")
	if index == "auto" {
		if index = os.Getenv("JOB_COMPLETION_INDEX"); index == "" {
			return errors.New("JOB_COMPLETION_INDEX is not set; is this an Indexed Job?")
		}
	}
	var indexErr, countErr error
	shard := &s.search.Shard
	shard.Index, indexErr = strconv.Atoi(index)
	shard.Count, countErr = strconv.Atoi(count)
	if indexErr != nil || countErr != nil || shard.Index < 0 || shard.Index >= shard.Count {
		return errors.New("expected I/N with I from 0 to N-1, such as 0/4, or auto/N")
	}
	return nil
}

func init() {
	if testing.Testing() {
		for _, spec := range listFlags() {
			flag.String("sim."+spec.name, "", spec.usage+"; also "+spec.getVariableName())
		}
	}
}

func (spec flagSpec) getVariableName() string { return "SIM_" + strings.ToUpper(spec.name) }

// applyFlags lets the flags override the environment, and the environment the options.
func (s *settings) applyFlags() {
	for _, spec := range listFlags() {
		origin, value := "-sim."+spec.name, flag.Lookup("sim."+spec.name).Value.String()
		if value == "" {
			origin, value = spec.getVariableName(), os.Getenv(spec.getVariableName())
		}
		if value == "" {
			continue
		}
		if err := spec.apply(s, value); err != nil {
			s.addErrorf("%s=%s: %w", origin, value, err)
		}
	}
	if s.search.Duration > 0 || s.outputDirectory != "" {
		testinfo.DisableResultCache() // A cached result would neither search nor write its files.
	}
	if s.bounds != nil && s.search.FreshProcess {
		s.addErrorf("an exhaustive search cannot be split into fresh processes")
	}
}

// applyDefaults fills in what neither an option nor a flag has set.
func (s *settings) applyDefaults() {
	if !s.hasSeed {
		s.Seed = uint64(rand.Uint32())
	}
	search := &s.search
	if search.RunCountIsDefault = search.RunCount == 0 && search.Duration == 0; !search.RunCountIsDefault {
		return
	}
	switch {
	case s.bounds != nil:
		search.RunCount = defaultExhaustiveRunCount
	case search.FreshProcess, testing.Testing() && flag.Parsed() && testing.Short():
		search.RunCount = shortRunCount
	default:
		search.RunCount = defaultRunCount
	}
}
