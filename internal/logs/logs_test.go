package logs_test

import (
	"bytes"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

// early is made before any search, as a package's own logger is.
var early = slog.With("from", "early")

// standardError sends the default loggers to a file, and returns what reads it.
func standardError(t *testing.T) (read func() string) {
	file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	require.NoError(t, err)
	logger, out, flags := slog.Default(), log.Writer(), log.Flags()
	log.SetOutput(file)
	t.Cleanup(func() {
		slog.SetDefault(logger)
		log.SetOutput(out)
		log.SetFlags(flags)
		_ = file.Close()
	})
	return func() string {
		data, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		return string(data)
	}
}

// talker logs in every run, and fails in those with three steps.
func talker(name string) func(*sim.Sim) {
	return func(s *sim.Sim) {
		said := 0
		s.Command("talk", func(c *sim.Step) {
			said++
			done := make(chan struct{})
			go func() { // which Settle knows nothing of, at the plain level
				defer close(done)
				slog.Info("inside", "name", name, "n", said)
			}()
			if <-done; said == 3 {
				c.Fatalf("enough")
			}
		})
		s.Invariant("logs too", func() error { slog.Info("inside a check"); return nil })
	}
}

func TestParallelSearchesKeepTheirOwnLines(t *testing.T) {
	read := standardError(t)
	const outsiders = 100
	t.Run("all", func(t *testing.T) {
		for _, name := range []string{"a", "b", "c"} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				text := simtest.Finds(t, sched.Assertion, talker(name)).Text
				require.Regexp(t, fmt.Sprintf(`(?s)INFO inside name=%s n=1.*name=%[1]s n=2.*name=%[1]s n=3`, name), text)
				require.Equal(t, 3, strings.Count(text, "inside"), text)
				simtest.Passes(t, 200, talker(name), sim.Steps(2))
			})
		}
		t.Run("outside", func(t *testing.T) {
			t.Parallel()
			for range outsiders {
				slog.Info("outside")
				time.Sleep(100 * time.Microsecond)
			}
		})
	})
	require.Equal(t, outsiders, strings.Count(read(), "INFO outside\n"))
	require.NotContains(t, read(), "inside")
}

func TestOtherBubblesAreLeftAlone(t *testing.T) {
	simtest.PlainOnly(t) // one simulation runs at a time under full control
	read := standardError(t)
	var during sync.Mutex
	began := make(chan struct{}, 1)
	during.Lock()
	go func() {
		defer during.Unlock()
		<-began
		synctest.Test(t, func(*testing.T) { log.Print("a bubble of its own") })
	}()
	simtest.Passes(t, 1, func(*sim.Sim) {
		began <- struct{}{}
		for !during.TryLock() {
			continue
		}
	})
	require.Contains(t, read(), "a bubble of its own")
}

func TestDefaultHandlerOfTheUsers(t *testing.T) {
	standardError(t)
	var out bytes.Buffer
	slog.SetDefault(slog.New(slog.NewJSONHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug})))
	text := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
		slog.With("a", 1).WithGroup("g").Debug("derived logger", "b", "two words")
		log.Print("by package log")
		s.Fatalf("done")
	}).Text
	require.Contains(t, text, `[test] DEBUG derived logger a=1 g.b="two words"`)
	require.Contains(t, text, "INFO by package log")
	require.Empty(t, out.String())

	slog.With("a", 1).Debug("outside")
	log.Print("old")
	require.Regexp(t, `^\{.*"level":"DEBUG","msg":"outside","a":1\}\n\{.*"msg":"old"\}\n$`, out.String())
}

func TestLoggerMadeEarlier(t *testing.T) {
	read := standardError(t)
	text := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) { early.Info("hello"); s.Fatalf("done") }).Text
	require.Contains(t, text, "[test] INFO hello from=early")
	require.Empty(t, read())
}

func TestKeepLoggers(t *testing.T) {
	read := standardError(t)
	simtest.Passes(t, 1, func(*sim.Sim) {}) // puts the switch in
	simtest.Passes(t, 3, func(*sim.Sim) { slog.Info("kept") }, sim.KeepLoggers())
	require.GreaterOrEqual(t, strings.Count(read(), "INFO kept"), 3)
}

// guarded takes a lock to print itself, which is a point under full control.
type guarded struct {
	mu sync.Mutex
	n  int
}

func (g *guarded) String() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return fmt.Sprint(g.n)
}

func TestLoggingDoesNotDisturbAReplay(t *testing.T) {
	standardError(t)
	r := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
		var g guarded
		var wg sync.WaitGroup
		for range 2 {
			wg.Add(1)
			s.Go("adder", func() {
				defer wg.Done()
				s.Logf("%v", &g)
				s.Logger().Info("own", "g", &g)
				g.mu.Lock()
				n := g.n
				g.mu.Unlock()
				s.Yield()
				g.mu.Lock()
				g.n = n + 1
				g.mu.Unlock()
				slog.Info("default", "g", &g)
			})
		}
		wg.Wait()
		require.Equal(s, 2, g.n)
	})
	require.NotContains(t, r.Text, "not always by the same events")
	require.Equal(t, 2, strings.Count(r.Text, "INFO default g=1"), r.Text)
}

func BenchmarkLine(b *testing.B) {
	for name, logger := range map[string]func(*sim.Sim) *slog.Logger{
		"given":   (*sim.Sim).Logger,
		"default": func(*sim.Sim) *slog.Logger { return slog.Default() },
	} {
		b.Run(name, func(b *testing.B) {
			const lines = 100
			sim.Search(nil, func(s *sim.Sim) {
				for l, i := logger(s), 0; i < lines; i++ {
					l.Info("shipped", "order", i)
				}
			}, sim.Runs(b.N/lines+1))
		})
	}
}

// A dump of all goroutines for each line would exceed the bound.
func TestLineAllocatesLittleInFirstRun(t *testing.T) {
	standardError(t)
	const lineCount, maxBytesPerLine = 1000, 8000
	simtest.Passes(t, 1, func(s *sim.Sim) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for index := range lineCount {
			slog.Info("imported", "index", index)
		}
		runtime.ReadMemStats(&after)
		require.Less(s, (after.TotalAlloc-before.TotalAlloc)/lineCount, uint64(maxBytesPerLine))
	})
}
