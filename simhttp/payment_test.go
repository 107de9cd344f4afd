package simhttp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simhttp"
)

func TestMain(m *testing.M) { sim.Main(m) }

// A provider charges for orders, once for each idempotency key.
type provider struct {
	mu      sync.Mutex
	seen    map[string]bool
	charges map[string]int
}

func newProvider() *provider { return &provider{seen: map[string]bool{}, charges: map[string]int{}} }

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	order, _ := io.ReadAll(r.Body)
	p.mu.Lock()
	defer p.mu.Unlock()
	if key := r.Header.Get("Idempotency-Key"); key == "" || !p.seen[key] {
		p.seen[key] = true
		p.charges[string(order)]++
	}
	w.WriteHeader(http.StatusCreated)
}

// A checkout pays for an order, and tries again if it gets no answer.
type checkout struct {
	client  *http.Client
	useKeys bool
}

func (c checkout) Pay(ctx context.Context, order string) (err error) {
	for range 3 {
		r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://pay.example/charges", strings.NewReader(order))
		if c.useKeys {
			r.Header.Set("Idempotency-Key", order)
		}
		var reply *http.Response
		if reply, err = c.client.Do(r); err == nil {
			return reply.Body.Close()
		}
	}
	return err
}

func payments(useKeys bool, faults ...simhttp.Option) func(*sim.Sim) {
	return func(s *sim.Sim) {
		api := simhttp.New(s, "payments", faults...)
		bank := newProvider()
		s.Process("provider", func(p *sim.Process) { api.For(p).Serve(bank) })

		client := api.Client()
		client.Timeout = 5 * time.Second
		shop := checkout{client, useKeys}

		paid := map[string]bool{}
		s.Command("pay", func(c *sim.Step) {
			order := fmt.Sprint("order ", len(paid)+1)
			paid[order] = shop.Pay(c.Context(), order) == nil
		})
		s.AtRest("an order is charged once", func() error {
			for i := range len(paid) {
				order := fmt.Sprint("order ", i+1)
				if n := bank.charges[order]; n > 1 || paid[order] && n == 0 {
					return fmt.Errorf("%s was charged %d times", order, n)
				}
			}
			return nil
		})
	}
}

func TestARetryChargesTwice(t *testing.T) {
	for fault, option := range map[string]simhttp.Option{
		"reply lost": simhttp.ReplyLost(0.1),
		"duplicate":  simhttp.Duplicate(0.1),
		"slow":       simhttp.Slow(0.1, time.Minute),
	} {
		t.Run(fault, func(t *testing.T) {
			r := simtest.Finds(t, sched.Invariant, payments(false, option))
			t.Log(r.Text)
			require.Equal(t, []string{"pay"}, r.Failure.Steps)
			require.Equal(t, 1, r.Failure.Faults)
			require.Contains(t, r.Text, "order 1 was charged 2 times")
			require.Contains(t, r.Text, "POST /charges")
			require.Contains(t, r.Text, fault)
		})
	}
}

func TestAPartitionChargesTwice(t *testing.T) {
	r := simtest.Finds(t, sched.Invariant, payments(false, simhttp.MayPartition()), sim.Runs(50_000))
	t.Log(r.Text)
	require.Contains(t, r.Failure.Steps, "partition payments")
}

func TestARetryOfWhatWasNeverHandledIsSafe(t *testing.T) {
	simtest.Passes(t, 300, payments(false, simhttp.Refused(0.3), simhttp.Hung(0.3)), sim.DrainEachStep())
}

func TestAnIdempotencyKeyChargesOnce(t *testing.T) {
	r := simtest.Passes(t, simtest.Soak(500, 20_000), payments(true,
		simhttp.Refused(0.1), simhttp.Hung(0.1), simhttp.ReplyLost(0.1),
		simhttp.Duplicate(0.1), simhttp.Slow(0.1, time.Minute), simhttp.MayPartition(),
	))
	t.Log(r.Text)
}

func TestRunsRepeat(t *testing.T) {
	scenario := payments(true, simhttp.ReplyLost(0.2), simhttp.Duplicate(0.2), simhttp.Slow(0.2, time.Minute), simhttp.MayPartition())
	require.Equal(t, simtest.Passes(t, 200, scenario).Digest, simtest.Passes(t, 200, scenario).Digest)
}
