package httpshutdown_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/examples/httpshutdown"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simnet"
)

func TestMain(m *testing.M) { sim.Main(m) }

// An orderList is safe for concurrent use.
type orderList struct {
	mutex  sync.Mutex
	orders []string
}

func (l *orderList) Add(orders []string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.orders = append(l.orders, orders...)
}

func (l *orderList) List() []string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Clone(l.orders)
}

func newScenario(hasBug bool) func(*sim.Sim) {
	return func(s *sim.Sim) {
		var saved, accepted orderList
		simnet.New(s, simnet.Reset(0.01), simnet.Latency(0.05, time.Second))
		s.Process("orders", func(p *sim.Process) {
			service := &httpshutdown.Service{Save: saved.Add, SkipsShutdownWait: hasBug}
			p.Loop("serve", service.Run)
		}, sim.MayStop())

		client, orderCount := &http.Client{Timeout: 5 * time.Second}, 0
		s.Command("order", func(*sim.Step) {
			orderCount++
			order := fmt.Sprint("order ", orderCount)
			reply, err := client.Post("http://orders:8080/", "text/plain", strings.NewReader(order))
			if err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusAccepted {
				accepted.Add([]string{order})
			}
		})
		s.AtRest("every accepted order is saved", func() error {
			for _, order := range accepted.List() {
				if !slices.Contains(saved.List(), order) {
					return fmt.Errorf("%s was accepted and is lost", order)
				}
			}
			return nil
		})
	}
}

func TestFindsOrderLostInShutdown(t *testing.T) {
	simtest.FullOnly(t)
	failure := simtest.FindAndReplay(t, sched.Invariant, newScenario(true), newScenario(false))
	require.Contains(t, failure.Steps, "stop orders")
	require.LessOrEqual(t, len(failure.Steps), 4)
}

func TestFixPassesWithSameDigestInTwoProcesses(t *testing.T) {
	simtest.FullOnly(t)
	simtest.RequireSameDigest(t, simtest.Passes(t, simtest.Soak(200, 5000), newScenario(false)))
}

// BenchmarkRun times a run of the fixed service, with generated steps.
func BenchmarkRun(b *testing.B) {
	simtest.FullOnly(b)
	simtest.MeasureRuns(b, newScenario(false))
}
