package jetstreamconsumer_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/examples/jetstreamconsumer"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simnet"
)

// maxSteps is below the default, because each advance of time pays for the heartbeats in it.
const maxSteps = 12

func TestMain(m *testing.M) { sim.Main(m) }

// A ledger is the consumer's database. It is safe for concurrent use.
type ledger struct {
	mutex    sync.Mutex
	payments map[uint64]string
}

func (l *ledger) Credit(idempotencyKey uint64, payment string) {
	l.mutex.Lock()
	l.payments[idempotencyKey] = payment
	l.mutex.Unlock()
	time.Sleep(100 * time.Millisecond) // The database's reply arrives after the commit.
}

func (l *ledger) ListPayments() []string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Sorted(maps.Values(l.payments))
}

// startServer starts nats-server as the process "nats" and creates the stream. It returns
// a client whose connection is an in-memory pipe, to which no network fault applies.
func startServer(s *sim.Sim) jetstream.JetStream {
	storeDirectory, err := os.MkdirTemp("", "jetstream")
	require.NoError(s, err)
	s.Cleanup(func() { require.NoError(s, os.RemoveAll(storeDirectory)) })
	started := make(chan *server.Server, 1)
	s.Process("nats", func(*sim.Process) {
		broker, err := server.NewServer(&server.Options{JetStream: true, StoreDir: storeDirectory, NoSigs: true})
		require.NoError(s, err)
		broker.Start()
		s.Cleanup(broker.Shutdown)
		started <- broker
	})
	connection, err := nats.Connect("", nats.InProcessServer(<-started))
	require.NoError(s, err)
	s.Cleanup(connection.Close)
	client, err := jetstream.New(connection)
	require.NoError(s, err)
	_, err = client.CreateStream(s.Context(), jetstream.StreamConfig{Name: jetstreamconsumer.Stream, Storage: jetstream.MemoryStorage})
	require.NoError(s, err)
	return client
}

func newScenario(hasBug bool) func(*sim.Sim) {
	return func(s *sim.Sim) {
		simnet.New(s, simnet.Reset(0.01), simnet.Latency(0.02, time.Second))
		publisher := startServer(s)
		credited := &ledger{payments: map[uint64]string{}}
		s.Process("ledger", func(p *sim.Process) {
			consumer := &jetstreamconsumer.Consumer{URL: "nats:4222", Credit: credited.Credit, UsesConsumerSequence: hasBug}
			p.Loop("consume", consumer.Run)
		}, sim.MayCrash())

		var published []string
		paymentCount := 0
		s.Command("publish", func(c *sim.Step) {
			paymentCount++
			payment := fmt.Sprint("payment ", paymentCount)
			// A long pause of the server can make Publish time out. The payment may then be stored or lost.
			if _, err := publisher.Publish(c.Context(), jetstreamconsumer.Stream, []byte(payment)); err == nil {
				published = append(published, payment)
			}
		})
		s.Invariant("no payment is credited twice", func() error {
			payments := credited.ListPayments()
			return sim.Diff(slices.Compact(slices.Clone(payments)), payments)
		})
		s.Eventually("every payment is credited", 2*time.Minute, func() error {
			for _, payment := range published {
				if !slices.Contains(credited.ListPayments(), payment) {
					return fmt.Errorf("%s was published and is not credited", payment)
				}
			}
			return nil
		})
	}
}

func TestFindsPaymentCreditedTwice(t *testing.T) {
	simtest.FullOnly(t)
	failure := simtest.FindAndReplay(t, sched.Invariant, newScenario(true), newScenario(false), sim.Steps(maxSteps))
	require.Contains(t, failure.Name, "no payment is credited twice")
	require.Equal(t, []string{"publish", "crash ledger"}, failure.Steps)
}

func TestFixPassesWithSameDigestInTwoProcesses(t *testing.T) {
	simtest.FullOnly(t)
	simtest.RequireSameDigest(t, simtest.Passes(t, simtest.Soak(60, 2000), newScenario(false), sim.Steps(maxSteps)))
}

// BenchmarkRun times a run of the fixed consumer, with generated steps.
func BenchmarkRun(b *testing.B) {
	simtest.FullOnly(b)
	simtest.MeasureRuns(b, newScenario(false), sim.Steps(maxSteps))
}
