package grpcretry_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/examples/grpcretry"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simnet"
)

func TestMain(m *testing.M) { sim.Main(m) }

var errClosed = errors.New("the receipt store is closed")

// A receiptStore is one process's connection to orderIDs, which outlives the process.
type receiptStore struct {
	orderIDs *sync.Map
	isClosed atomic.Bool
}

func (r *receiptStore) Contains(orderID string) (bool, error) {
	if r.isClosed.Load() {
		return false, errClosed
	}
	_, exists := r.orderIDs.Load(orderID)
	return exists, nil
}

func (r *receiptStore) Add(orderID string) error {
	if r.isClosed.Load() {
		return errClosed
	}
	r.orderIDs.Store(orderID, true)
	return nil
}

func (r *receiptStore) Close() { r.isClosed.Store(true) }

var searchOptions = []sim.Option{
	sim.IgnorePackages("google.golang.org/grpc/..."),
	sim.ShrinkTime(10 * time.Minute), // so that the shrunk history does not depend on the machine's load
}

func newScenario(bug grpcretry.Bug) func(*sim.Sim) {
	return func(s *sim.Sim) {
		var charges, receipts sync.Map
		charge := func(orderID string) {
			if _, isDuplicate := charges.LoadOrStore(orderID, true); isDuplicate {
				s.Fatalf("%s was charged twice", orderID)
			}
			time.Sleep(500 * time.Millisecond)
		}

		simnet.New(s, simnet.Reset(0.03), simnet.Refused(0.05), simnet.Latency(0.05, time.Second))
		s.Process("payments", func(p *sim.Process) {
			service := &grpcretry.Service{Charge: charge, Receipts: &receiptStore{orderIDs: &receipts}, Bug: bug}
			p.Loop("serve", service.Run)
		}, sim.MayStop())
		connection, err := grpcretry.Dial("payments:9000")
		require.NoError(s, err)
		s.Cleanup(func() { _ = connection.Close() })

		var orderCount, paidCount atomic.Int64
		s.Command("pay", func(c *sim.Step) {
			orderID := fmt.Sprint("order ", orderCount.Add(1))
			if grpcretry.Pay(c.Context(), connection, orderID) == nil {
				paidCount.Add(1)
				_, isCharged := charges.Load(orderID)
				require.True(c, isCharged, "%s was confirmed without a charge", orderID)
			}
		}, sim.Overlap())
		s.Sometimes("a payment succeeds", func() bool { return paidCount.Load() > 0 })
	}
}

func TestFindsDuplicateChargeByRetry(t *testing.T) {
	simtest.FullOnly(t)
	failure := simtest.FindAndReplay(t, sched.Assertion, newScenario(grpcretry.NoOrderLock), newScenario(0), searchOptions...)
	require.Contains(t, failure.Message, "charged twice")
	require.LessOrEqual(t, len(failure.Steps), 4)
}

func TestFindsDuplicateChargeAfterStop(t *testing.T) {
	simtest.FullOnly(t)
	failure := simtest.FindAndReplay(t, sched.Assertion, newScenario(grpcretry.NoGracefulStop), newScenario(0), searchOptions...)
	require.Contains(t, failure.Message, "charged twice")
	require.Contains(t, failure.Steps, "stop payments")
	require.LessOrEqual(t, len(failure.Steps), 4)
}

func TestFixPassesWithSameDigestInTwoProcesses(t *testing.T) {
	simtest.FullOnly(t)
	simtest.RequireSameDigest(t, simtest.Passes(t, simtest.Soak(200, 5000), newScenario(0), searchOptions...))
}

// BenchmarkRun times a run of the fixed service, with generated steps.
func BenchmarkRun(b *testing.B) {
	simtest.FullOnly(b)
	simtest.MeasureRuns(b, newScenario(0), searchOptions...)
}
