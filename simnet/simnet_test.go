// Go's own resolver opens its sockets through package net, so not even a lookup that escaped its hook could leave the run.
//
//go:debug netdns=go
package simnet_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simnet"
)

func TestMain(m *testing.M) { sim.Main(m) }

func requireFullControl(t *testing.T) {
	t.Helper()
	if sched.Control() != sched.Full {
		t.Skip("simnet needs full control")
	}
}

func checkPasses(t *testing.T, scenario func(*sim.Sim)) {
	t.Helper()
	requireFullControl(t)
	require.NotContains(t, simtest.Passes(t, 20, scenario, sim.Stall(0)).Text, "NOT SIMULATED")
}

func listen(s *sim.Sim, address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	require.NoError(s, err)
	return listener
}

func dial(s *sim.Sim, network, address string) net.Conn {
	conn, err := net.Dial(network, address)
	require.NoError(s, err)
	return conn
}

// connect declares the process "server", and returns both ends of a connection to it.
func connect(s *sim.Sim) (client, server net.Conn) {
	s.Process("server", func(p *sim.Process) {
		listener := listen(s, ":80")
		p.Go("accept", func() { server, _ = listener.Accept() })
	})
	client = dial(s, "tcp", "server:80")
	s.Settle()
	return client, server
}

func write(s *sim.Sim, conn net.Conn, text string) {
	_, err := io.WriteString(conn, text)
	require.NoError(s, err)
}

// read returns the result of one read that waits for at most an hour.
func read(conn net.Conn) (string, error) {
	buffer := make([]byte, 100)
	_ = conn.SetReadDeadline(time.Now().Add(time.Hour))
	count, err := conn.Read(buffer)
	return string(buffer[:count]), err
}

func requireRead(s *sim.Sim, conn net.Conn, expected string) {
	s.Helper()
	text, err := read(conn)
	require.NoError(s, err)
	require.Equal(s, expected, text)
}

func requireReadError(s *sim.Sim, conn net.Conn, expected error) {
	s.Helper()
	_, err := read(conn)
	require.ErrorIs(s, err, expected)
}

// serveName has the process answer each connection to address with its own name.
func serveName(p *sim.Process, address string) {
	listener := listen(p.Sim(), address)
	p.Go("accept", func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, p.Name())
		}
	})
}

func TestEachProcessIsAHost(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		simnet.New(s, simnet.Host("db.internal", "b"), simnet.Host("192.0.2.7", "c"))
		for _, name := range []string{"a", "b", "c"} {
			s.Process(name, func(p *sim.Process) {
				serveName(p, ":80")
				requireRead(s, dial(s, "tcp", "localhost:80"), name)
			})
		}
		for address, expected := range map[string]string{"a:80": "a", "A.:80": "a", "b:80": "b", "db.internal:80": "b", "192.0.2.7:80": "c"} {
			requireRead(s, dial(s, "tcp", address), expected)
		}
		conn := dial(s, "tcp6", "a:80")
		require.Nil(s, conn.RemoteAddr().(*net.TCPAddr).IP.To4())
		requireRead(s, conn, "a")

		before, err := net.LookupHost("a")
		require.NoError(s, err)
		names, err := net.LookupAddr(before[0])
		require.NoError(s, err)
		require.Equal(s, []string{"a."}, names)
		s.Crash("a")
		_, err = net.Dial("tcp", "a:80")
		require.ErrorIs(s, err, syscall.ECONNREFUSED)
		s.Restart("a")
		requireRead(s, dial(s, "tcp", before[0]+":80"), "a")
	})
}

func TestLoopbackListenerIsSharedButHasNoHostName(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		simnet.New(s)
		s.Process("cache", func(p *sim.Process) { serveName(p, "127.0.0.1:6379") })
		requireRead(s, dial(s, "tcp", "127.0.0.1:6379"), "cache")
		_, err := net.Dial("tcp", "cache:6379")
		require.ErrorIs(s, err, syscall.ECONNREFUSED)
	})
}

func TestInterfaceHasHostAddress(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		simnet.New(s)
		s.Process("node", func(p *sim.Process) {
			ethernet, err := net.InterfaceByName("eth0")
			require.NoError(s, err)
			addresses, err := ethernet.Addrs()
			require.NoError(s, err)
			serveName(p, addresses[0].(*net.IPNet).IP.String()+":80")
		})
		requireRead(s, dial(s, "tcp", "node:80"), "node")
	})
}

func TestUnknownAddressIsAnError(t *testing.T) {
	external, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer external.Close() //nolint:errcheck // It has accepted nothing.
	checkPasses(t, func(s *sim.Sim) {
		simnet.New(s)
		// If this dial were real it would succeed, and the test would end before it names any other address.
		_, err := net.Dial("tcp", external.Addr().String())
		require.ErrorIs(s, err, syscall.ECONNREFUSED)

		// If a lookup were not simulated, it would call Dial, which sends nothing.
		resolver := &net.Resolver{Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("a real query") }}
		_, dialError := (&net.Dialer{Resolver: resolver}).Dial("tcp", "unknown.localhost:80")
		_, hostError := resolver.LookupHost(s.Context(), "unknown.localhost")
		_, textError := resolver.LookupTXT(s.Context(), "test")
		_, _, serviceError := resolver.LookupSRV(s.Context(), "grpclb", "tcp", "test")
		for _, err := range []error{dialError, hostError, textError, serviceError} {
			dnsError, ok := errors.AsType[*net.DNSError](err)
			require.True(s, ok && dnsError.IsNotFound, err)
		}
	})
}

func TestRefused(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		simnet.New(s)
		connect(s)
		s.Inject("net", "refused")
		_, err := net.Dial("tcp", "server:80")
		require.ErrorIs(s, err, syscall.ECONNREFUSED)
	})
}

func TestResetReachesReadsAndWritesTogether(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		simnet.New(s)
		client, server := connect(s)
		s.Inject("net", "latency")
		write(s, server, "in flight")
		s.Inject("net", "reset")
		write(s, client, "lost")
		start := time.Now()
		_, err := client.Write([]byte("x"))
		require.ErrorIs(s, err, syscall.ECONNRESET)
		requireReadError(s, client, io.EOF)
		requireReadError(s, server, syscall.ECONNRESET)
		_, err = server.Write([]byte("x"))
		require.ErrorIs(s, err, syscall.EPIPE)
		require.Zero(s, time.Since(start))
	})
}

func TestLatencyKeepsOrder(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		simnet.New(s, simnet.Latency(0, time.Minute))
		client, server := connect(s)
		start := time.Now()
		s.Inject("net", "latency")
		write(s, client, "first ")
		write(s, client, "second")
		require.NoError(s, client.Close())
		requireRead(s, server, "first second")
		requireReadError(s, server, io.EOF)
		require.Equal(s, time.Minute, time.Since(start))
	})
}

func TestDrainWaitsForDelayedPacket(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		simnet.New(s, simnet.Latency(0, 100*time.Hour))
		client, _ := connect(s)
		start := time.Now()
		s.Inject("net", "latency")
		write(s, client, "nobody reads this")
		s.Drain()
		require.GreaterOrEqual(s, time.Since(start), 100*time.Hour)
	})
}

func TestShortRead(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		simnet.New(s)
		client, server := connect(s)
		write(s, client, "abc")
		s.Inject("net", "short read")
		requireRead(s, server, "a")
		requireRead(s, server, "bc")
	})
}

func TestBlackholeReportsNothing(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		simnet.New(s)
		client, server := connect(s)
		s.Inject("net", "blackhole")
		write(s, client, strings.Repeat("x", 3<<20))
		write(s, server, "lost")
		requireReadError(s, server, os.ErrDeadlineExceeded)
		s.Crash("server")
		s.Drain()
		write(s, client, "lost")
		requireReadError(s, client, os.ErrDeadlineExceeded)
	})
}

func TestPartitionHoldsBytesUntilHealed(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		network := simnet.New(s)
		client, server := connect(s)
		s.Process("other", func(p *sim.Process) { serveName(p, ":80") })
		network.Partition("test", "server")
		write(s, server, "held")
		s.Crash("server")
		s.Restart("server")
		requireReadError(s, client, os.ErrDeadlineExceeded)
		requireRead(s, dial(s, "tcp", "other:80"), "other")

		start := time.Now()
		_, err := net.Dial("tcp", "server:80")
		require.ErrorIs(s, err, syscall.ETIMEDOUT)
		require.Equal(s, 127*time.Second, time.Since(start))
		_, err = net.DialTimeout("tcp", "server:80", time.Second)
		require.True(s, os.IsTimeout(err), err)

		time.AfterFunc(time.Second, network.Heal)
		dial(s, "tcp", "server:80")
		requireRead(s, client, "held")
		requireReadError(s, client, syscall.ECONNRESET)
	})
}

func TestOneWayPartitionEndsWithDrain(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		network := simnet.New(s)
		client, server := connect(s)
		network.PartitionOneWay("server")
		write(s, client, "request")
		requireRead(s, server, "request")
		write(s, server, "reply")
		requireReadError(s, client, os.ErrDeadlineExceeded)
		s.Drain()
		requireRead(s, client, "reply")
	})
}

func TestDatagramFaults(t *testing.T) {
	for fault, expected := range map[string]string{
		"datagram lost": "23", "datagram reordered": "213", "datagram duplicated": "1123", "latency": "231", "partition": "23",
	} {
		t.Run(fault, func(t *testing.T) {
			checkPasses(t, func(s *sim.Sim) {
				network := simnet.New(s)
				var server net.PacketConn
				s.Process("server", func(*sim.Process) { server, _ = net.ListenPacket("udp", ":53") })
				client := dial(s, "udp", "server:53")
				if fault == "partition" {
					network.Partition("server")
				} else {
					s.Inject("net", fault)
				}
				write(s, client, "1")
				network.Heal()
				write(s, client, "2")
				write(s, client, "3")
				for _, digit := range expected {
					requireRead(s, server.(net.Conn), string(digit))
				}
				requireReadError(s, server.(net.Conn), os.ErrDeadlineExceeded)
			})
		})
	}
}

func TestDatagramToClosedPortIsRefused(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		simnet.New(s)
		client := dial(s, "udp", "test:53")
		write(s, client, "query")
		requireReadError(s, client, syscall.ECONNREFUSED)
	})
}

func TestMisuse(t *testing.T) {
	requireFullControl(t)
	for message, scenario := range map[string]func(*sim.Sim){
		"from 0 to 1":            func(s *sim.Sim) { simnet.New(s, simnet.Reset(math.NaN())) },
		"must be positive":       func(s *sim.Sim) { simnet.New(s, simnet.Latency(0.1, 0)) },
		"option 1 is nil":        func(s *sim.Sim) { simnet.New(s, nil) },
		"called twice":           func(s *sim.Sim) { simnet.New(s); simnet.New(s) },
		`no process "dbb"`:       func(s *sim.Sim) { simnet.New(s, simnet.Host("db.internal", "dbb")) },
		"leave out the scheme":   func(s *sim.Sim) { simnet.New(s, simnet.Host("db:5432", "test")) },
		"address of one process": func(s *sim.Sim) { simnet.New(s, simnet.Host("localhost", "test")) },
		"two processes":          func(s *sim.Sim) { simnet.New(s, simnet.Host("db", "a"), simnet.Host("DB", "b")) },
		`no process "apu"`:       func(s *sim.Sim) { simnet.New(s).Partition("apu") },
		"from itself":            func(s *sim.Sim) { simnet.New(s).Partition("test") },
	} {
		require.Contains(t, simtest.Finds(t, sched.Misuse, scenario).Text, message)
	}
}

func TestPlainControlIsUnsupported(t *testing.T) {
	simtest.PlainOnly(t)
	require.Contains(t, simtest.Finds(t, sched.Unsupported, func(s *sim.Sim) { simnet.New(s) }).Text, "full control")
	report := simtest.Finds(t, sched.Unsupported, func(s *sim.Sim) {
		listener := listen(s, "127.0.0.1:0")
		t.Cleanup(func() { _ = listener.Close() })
		_, _ = listener.Accept()
	}, sim.Patience(200*time.Millisecond)).Text
	require.Contains(t, report, "real socket")
}
