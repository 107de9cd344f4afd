package simhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/examples/kvstore"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simhttp"
)

// counterScenario serves a counter whose handler reads and then writes. Each of clientCount
// tasks increments it once in a step, and check judges the result.
func counterScenario(clientCount int, check func(value, successCount, requestCount int) bool, process []sim.ProcessOption, faults ...simhttp.Option) func(*sim.Sim) {
	return func(s *sim.Sim) {
		api, store := simhttp.New(s, "counter", faults...), kvstore.New[int](s, "kv")
		s.Process("server", func(p *sim.Process) {
			kv := store.For(p)
			api.For(p).Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				value, _, _ := kv.Get(r.Context(), "count")
				if r.Context().Err() != nil || kv.Set(r.Context(), "count", value+1, 0) != nil {
					w.WriteHeader(http.StatusInternalServerError)
				}
			}))
		}, process...)
		client := api.Client()
		client.Timeout = 5 * time.Second
		successCount, requestCount := 0, 0
		s.Command("increment", func(*sim.Step) {
			results := make(chan bool, clientCount)
			for range clientCount {
				requestCount++
				s.Go("client", func() {
					reply, err := client.Post(url, "", nil)
					results <- err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
				})
			}
			for range clientCount {
				if <-results {
					successCount++
				}
			}
		})
		s.AtRest("the counter is right", func() error {
			if value := store.Snapshot()["count"]; !check(value, successCount, requestCount) {
				return fmt.Errorf("value=%d after %d requests, of which %d succeeded", value, requestCount, successCount)
			}
			return nil
		})
	}
}

// streamScenario takes a stream that a crash has cut for a complete one.
func streamScenario(s *sim.Sim) {
	api := simhttp.New(s, "feed")
	s.Process("server", func(p *sim.Process) {
		api.For(p).Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for _, line := range []string{"a", "b"} {
				_, _ = io.WriteString(w, line)
				w.(http.Flusher).Flush()
			}
		}))
	}, sim.MayCrash())
	var failure error
	s.Command("download", func(*sim.Step) {
		r, _ := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
		if reply, err := api.Client().Do(r); err == nil {
			defer reply.Body.Close() //nolint:errcheck // Nothing is written.
			if body, _ := io.ReadAll(reply.Body); string(body) == "a" {
				failure = errors.New("the download is truncated")
			}
		}
	})
	s.AtRest("downloads are complete", func() error { return failure })
}

func listReleasedScenarios() map[string]func(*sim.Sim) {
	noneLost := func(value, successCount, _ int) bool { return value >= successCount }
	noneHidden := func(value, successCount, _ int) bool { return value <= successCount }
	allSucceed := func(_, successCount, requestCount int) bool { return successCount == requestCount }
	return map[string]func(*sim.Sim){
		"reply-lost":  payments(false, simhttp.ReplyLost(0.1)),
		"duplicate":   payments(false, simhttp.Duplicate(0.1)),
		"slow":        payments(false, simhttp.Slow(0.1, time.Minute)),
		"partition":   payments(false, simhttp.MayPartition()),
		"refused":     counterScenario(1, allSucceed, nil, simhttp.Refused(0.1)),
		"hung":        counterScenario(1, allSucceed, nil, simhttp.Hung(0.1)),
		"late-write":  counterScenario(1, noneHidden, nil, simhttp.Slow(0.1, time.Minute)),
		"lost-update": counterScenario(2, noneLost, nil),
		"crash":       counterScenario(1, noneHidden, []sim.ProcessOption{sim.MayCrash()}),
		"stream":      streamScenario,
	}
}

// The files were saved by the first release, whose simhttp emulated net/http, at both levels of control.
func TestReleasedHistoriesReproduce(t *testing.T) {
	for name, scenario := range listReleasedScenarios() {
		for _, level := range []sched.Level{sched.Plain, sched.Full} {
			t.Run(fmt.Sprint(name, "/", level), func(t *testing.T) {
				if level == sched.Full && sched.Control() != sched.Full {
					t.Skip("it was saved under full control")
				}
				data, err := os.ReadFile(filepath.Join("testdata", "released", fmt.Sprint(name, ".", level, ".json")))
				require.NoError(t, err)
				result := sim.Search(t, scenario, sim.Replay(data))
				require.NotNil(t, result.Failure, result.Text)
				require.Equal(t, sched.Invariant, result.Failure.Kind, result.Text)
				require.Contains(t, result.Text, fmt.Sprintf("replayed from the history (%s control)", sched.Control()), "it needed random schedules")
			})
		}
	}
}
