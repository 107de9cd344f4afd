package kafkagroup_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/settlesim/settle/adapters/examples/kafkagroup"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simnet"
)

// maxSteps is below the default, because each advance of time pays for the heartbeats in it.
const maxSteps = 12

func TestMain(m *testing.M) { sim.Main(m) }

func newScenario(hasBug bool) func(*sim.Sim) {
	return func(s *sim.Sim) {
		simnet.New(s, simnet.Reset(0.01), simnet.Latency(0.02, time.Second))
		s.Process("kafka", func(*sim.Process) {
			cluster, err := kfake.NewCluster(kfake.Ports(9092), kfake.SeedTopics(2, kafkagroup.Topic))
			require.NoError(s, err)
			s.Cleanup(cluster.Close)
		})

		var saved sync.Map
		save := func(order string) {
			time.Sleep(100 * time.Millisecond) // The latency of a database write.
			saved.Store(order, true)
		}
		for _, name := range []string{"member1", "member2"} {
			s.Process(name, func(p *sim.Process) {
				consumer := &kafkagroup.Consumer{Broker: "localhost:9092", Save: save, CommitsBeforeSave: hasBug}
				p.Loop("consume", consumer.Run)
			}, sim.MayCrash(), sim.MayStop())
		}

		producer, err := kgo.NewClient(kgo.SeedBrokers("localhost:9092"), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.DisableClientMetrics())
		require.NoError(s, err)
		s.Cleanup(producer.Close)
		var produced []string
		s.Command("produce", func(c *sim.Step) {
			order := fmt.Sprint("order ", len(produced)+1)
			record := &kgo.Record{Topic: kafkagroup.Topic, Value: []byte(order)}
			require.NoError(c, producer.ProduceSync(c.Context(), record).FirstErr())
			produced = append(produced, order)
		})
		s.Eventually("every produced order is saved", 2*time.Minute, func() error {
			for _, order := range produced {
				if _, isSaved := saved.Load(order); !isSaved {
					return fmt.Errorf("%s was produced and is not saved", order)
				}
			}
			return nil
		})
	}
}

func TestFindsOrderLostAfterEarlyCommit(t *testing.T) {
	simtest.FullOnly(t)
	// Shrinking does not finish within the default 30 seconds either.
	failure := simtest.FindAndReplay(t, sched.Invariant, newScenario(true), newScenario(false), sim.Steps(maxSteps), sim.ShrinkTime(10*time.Second))
	require.Contains(t, failure.Name, "every produced order is saved")
	require.Regexp(t, "produce.*crash member", strings.Join(failure.Steps, ", "))
	// The result of a shrink depends only on its run count, which is lower on a slow machine.
	if failure.ShrinkRuns >= 100 {
		require.LessOrEqual(t, len(failure.Steps), 4)
	}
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
