package sim

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/search"
	"github.com/settlesim/settle/internal/strategy"
	"github.com/settlesim/settle/internal/triage"
)

const (
	fuzzCorpusSize = 32
	// The fuzzer treats an input that runs for ten seconds as a hang.
	fuzzShrinkTime      = 3 * time.Second
	fuzzWatchdogTimeout = 2 * time.Second
)

// Fuzz lets go test -fuzz drive the scenario: the fuzzer's bytes make every choice,
// and coverage guides them. A failure is shrunk and saved as [Check] does it.
// Without -fuzz it replays the saved histories, and makes a few fixed runs.
//
// Of the flags, it reads only -sim.replay and -sim.out.
func Fuzz(f *testing.F, scenario func(*Sim), options ...Option) {
	f.Helper()
	set := newSettings(append([]Option{Patience(fuzzWatchdogTimeout), ShrinkTime(fuzzShrinkTime)}, options...))
	set.applyFlags()
	if set.search.FreshProcess {
		set.addErrorf("sim.FreshProcess works only with sim.Check")
	}
	validateSettings(f, scenario, set)

	check := executor.CheckID{Test: f.Name()}
	if set.replayPath != "" && !claimReplay(f, check, set.replayPath) {
		f.SkipNow()
	}
	local := newLocalExecutor(new(testing.T), scenario, set)
	f.Cleanup(local.Close)
	s := newSearch(check, local, set)
	s.Store = &triage.Store{Check: check}
	getProfile := sync.OnceValue(s.ProbeScenario)

	f.Add([]byte{}) // The empty input stands for the saved histories.
	rng := rand.NewChaCha8([32]byte{})
	for number := 1; number <= fuzzCorpusSize && set.replayPath == ""; number++ {
		data := make([]byte, number*set.MaxSteps/2+1)
		_, _ = rng.Read(data) // It cannot fail.
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s.Notify = func(message string) { printNotice(t, "%s", message) }
		var result search.Result
		switch {
		case len(data) > 0 && set.replayPath == "":
			result = s.RunInput(t.Context(), &strategy.Bytes{Profile: getProfile(), Data: data, MaxSteps: set.MaxSteps})
		case set.replayPath == "":
			result = s.ReplaySaved(t.Context())
		case len(data) == 0:
			result = s.ReplayFile(t.Context(), set.replayPath)
		}
		if result.Failure != nil {
			reportResult(t, t.Output(), &result, set)
		}
	})
}
