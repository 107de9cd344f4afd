package simnet_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simnet"
)

// A follower copies a number that its leader sends every 10 seconds.
type follower struct {
	idleTimeout time.Duration // Zero means none, which is the bug.
	value       atomic.Int64
}

func (f *follower) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", "leader:7000"); err == nil {
			f.follow(ctx, conn)
		}
		time.Sleep(time.Second)
	}
	return nil
}

func (f *follower) follow(ctx context.Context, conn net.Conn) {
	defer conn.Close() //nolint:errcheck // Nothing is written.
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for reader := bufio.NewReader(conn); ; {
		if f.idleTimeout > 0 {
			_ = conn.SetReadDeadline(time.Now().Add(f.idleTimeout))
		}
		var value int64
		if _, err := fmt.Fscanln(reader, &value); err != nil {
			return
		}
		f.value.Store(value)
	}
}

func lead(listener net.Listener, value *atomic.Int64) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			for range time.Tick(10 * time.Second) {
				if _, err := fmt.Fprintln(conn, value.Load()); err != nil {
					return
				}
			}
		}()
	}
}

func replicate(idleTimeout time.Duration, faults ...simnet.Option) func(*sim.Sim) {
	return func(s *sim.Sim) {
		simnet.New(s, faults...)
		var value atomic.Int64
		s.Process("leader", func(*sim.Process) { go lead(listen(s, ":7000"), &value) }, sim.MayCrash())
		replica := &follower{idleTimeout: idleTimeout}
		s.Process("follower", func(p *sim.Process) { p.Loop("follow", replica.Run) })

		s.Command("update", func(*sim.Step) { value.Add(1) })
		s.Eventually("the follower catches up", 3*time.Minute, func() error {
			return sim.Diff(value.Load(), replica.value.Load())
		})
	}
}

func TestFindsMissingIdleTimeout(t *testing.T) {
	requireFullControl(t)
	result := simtest.Finds(t, sched.Invariant, replicate(0, simnet.Blackhole(0.05), simnet.Reset(0.05)))
	t.Log(result.Text)
	require.Equal(t, 1, result.Failure.Faults)
	require.Contains(t, result.Text, "net: FAULT blackhole")

	replayed := sim.Search(t, replicate(0, simnet.Blackhole(0.05), simnet.Reset(0.05)), sim.Replay(result.Failure.History))
	require.Equal(t, result.Failure.Message, replayed.Failure.Message)
}

func TestIdleTimeoutSurvivesEveryFault(t *testing.T) {
	requireFullControl(t)
	scenario := replicate(25*time.Second,
		simnet.Refused(0.1), simnet.Reset(0.05), simnet.Blackhole(0.05),
		simnet.Latency(0.1, 30*time.Second), simnet.ShortRead(0.1), simnet.MayPartition(),
	)
	result := simtest.Passes(t, simtest.Soak(100, 5000), scenario)
	t.Log(result.Text)
	require.NotContains(t, result.Text, "NEVER HAPPENED")
	require.Equal(t, result.Digest, simtest.Passes(t, simtest.Soak(100, 5000), scenario).Digest)
}

// A client that takes one read for a whole message is wrong.
func TestFindsAssumedMessageBoundary(t *testing.T) {
	requireFullControl(t)
	scenario := func(readMessage func(io.Reader, []byte) (int, error)) func(*sim.Sim) {
		return func(s *sim.Sim) {
			simnet.New(s, simnet.ShortRead(0.1))
			s.Process("server", func(p *sim.Process) { serveName(p, ":80") })
			message := make([]byte, len("server"))
			_, _ = readMessage(dial(s, "tcp", "server:80"), message)
			require.Equal(s, "server", string(message))
		}
	}
	require.Contains(t, simtest.Finds(t, sched.Assertion, scenario(io.Reader.Read)).Text, "FAULT short read")
	simtest.Passes(t, 100, scenario(io.ReadFull))
}

// A request that times out behind a partition arrives when that heals, so a retry must be idempotent.
func TestFindsRetryBehindPartition(t *testing.T) {
	requireFullControl(t)
	scenario := func(deduplicates bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			simnet.New(s, simnet.MayPartition())
			var applied []string
			s.Process("ledger", func(p *sim.Process) {
				listener := listen(s, ":80")
				p.Go("serve", func() {
					conn, _ := listener.Accept()
					for lines := bufio.NewScanner(conn); lines.Scan(); _, _ = conn.Write([]byte{1}) {
						if !deduplicates || len(applied) == 0 || applied[len(applied)-1] != lines.Text() {
							applied = append(applied, lines.Text())
						}
					}
				})
			})
			conn, orderCount := dial(s, "tcp", "ledger:80"), 0
			s.Command("order", func(*sim.Step) {
				orderCount++
				for range 2 {
					write(s, conn, fmt.Sprintln("order", orderCount))
					if _, err := read(conn); err == nil {
						return
					}
				}
			})
			s.AtRest("each order is applied once", func() error {
				if len(applied) > orderCount {
					return fmt.Errorf("%d orders were applied as %s", orderCount, strings.Join(applied, ", "))
				}
				return nil
			})
		}
	}
	result := simtest.Finds(t, sched.Invariant, scenario(false))
	t.Log(result.Text)
	require.Contains(t, result.Failure.Steps[0], "partition net")
	simtest.Passes(t, 200, scenario(true))
}
