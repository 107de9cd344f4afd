package socket_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

func requireFullControl(t testing.TB) {
	t.Helper()
	if sched.Control() != sched.Full {
		t.Skip("sockets are simulated only under full control")
	}
}

// checkPasses runs a scenario without stalls, and fails the test if it fails or leaves the simulation.
func checkPasses(t *testing.T, scenario func(*sim.Sim)) sim.Result {
	t.Helper()
	requireFullControl(t)
	result := simtest.Passes(t, 30, scenario, sim.Stall(0))
	require.NotContains(t, result.Text, "NOT SIMULATED")
	return result
}

// newShortDirectory returns a directory whose path leaves room in the address of a Unix socket.
func newShortDirectory(t *testing.T) string {
	directory, err := os.MkdirTemp("", "socket")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(directory) })
	return directory
}

func listen(t require.TestingT, network, address string) net.Listener {
	listener, err := net.Listen(network, address)
	require.NoError(t, err)
	return listener
}

func dial(t require.TestingT, listener net.Listener) net.Conn {
	conn, err := net.Dial(listener.Addr().Network(), listener.Addr().String())
	require.NoError(t, err)
	return conn
}

func accept(t require.TestingT, listener net.Listener) net.Conn {
	conn, err := listener.Accept()
	require.NoError(t, err)
	return conn
}

func openPair(t require.TestingT) (client, server *net.TCPConn) {
	listener := listen(t, "tcp", "127.0.0.1:0")
	return dial(t, listener).(*net.TCPConn), accept(t, listener).(*net.TCPConn)
}

func fetch(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close() //nolint:errcheck // Nothing is written.
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func writeProtocol(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }

func TestHTTPTestServerRepeats(t *testing.T) {
	for name, start := range map[string]func(*httptest.Server){
		"HTTP/1.1":          (*httptest.Server).Start,
		"HTTP/1.1 with TLS": (*httptest.Server).StartTLS,
		"HTTP/2.0":          func(server *httptest.Server) { server.EnableHTTP2 = true; server.StartTLS() },
	} {
		t.Run(name, func(t *testing.T) {
			scenario := func(s *sim.Sim) {
				server := httptest.NewUnstartedServer(http.HandlerFunc(writeProtocol))
				server.Config.ErrorLog = log.New(io.Discard, "", 0)
				start(server)
				defer server.Close()
				var clients sync.WaitGroup
				for range 2 {
					clients.Go(func() {
						body, err := fetch(server.Client(), server.URL)
						require.NoError(s, err)
						require.Equal(s, name[:8], body)
					})
				}
				clients.Wait()
			}
			require.Equal(t, checkPasses(t, scenario).Digest, checkPasses(t, scenario).Digest)
		})
	}
}

func TestWildcardListenerAcceptsBothFamilies(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		for network, reachable := range map[string][2]bool{"tcp": {true, true}, "tcp4": {true, false}, "tcp6": {false, true}} {
			listener := listen(s, network, ":0")
			_, port, _ := net.SplitHostPort(listener.Addr().String())
			for index, host := range []string{"127.0.0.1", "::1"} {
				_, err := net.Dial("tcp", net.JoinHostPort(host, port))
				require.Equal(s, reachable[index], err == nil, "%s from %s: %v", network, host, err)
			}
			_, err := net.Dial("tcp", "localhost:"+port)
			require.NoError(s, err)
		}
		_, err := net.Listen("tcp", "192.0.2.1:0")
		require.ErrorIs(s, err, syscall.EADDRNOTAVAIL)
	})
}

func TestDeadlinesFollowSimulatedTime(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		client, _ := openPair(s)
		start := time.Now()
		require.NoError(s, client.SetReadDeadline(start.Add(time.Minute)))
		time.AfterFunc(time.Second, func() { _ = client.SetReadDeadline(start.Add(time.Hour)) })
		_, err := client.Read(make([]byte, 1))
		require.ErrorIs(s, err, os.ErrDeadlineExceeded)
		require.Equal(s, time.Hour, time.Since(start))
	})
}

func TestCloseEndsBlockedCalls(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		listener := listen(s, "tcp", ":0")
		client, _ := openPair(s)
		require.NoError(s, client.SetWriteBuffer(1))
		failures := make(chan error)
		go func() { _, err := listener.Accept(); failures <- err }()
		go func() { _, err := client.Read(make([]byte, 1)); failures <- err }()
		for range 2 {
			go func() { _, err := client.Write(make([]byte, 200<<10)); failures <- err }()
		}
		s.Settle()
		require.NoError(s, errors.Join(listener.Close(), client.Close()))
		for range 4 {
			require.ErrorIs(s, <-failures, net.ErrClosed)
		}
	})
}

func TestFullBufferBlocksWrite(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		client, server := openPair(s)
		require.NoError(s, errors.Join(client.SetWriteBuffer(4096), server.SetReadBuffer(4096), client.SetWriteDeadline(time.Now().Add(time.Second))))
		written, err := client.Write(make([]byte, 1<<20))
		require.ErrorIs(s, err, os.ErrDeadlineExceeded)
		require.Equal(s, 4*4096, written)
		require.NoError(s, client.Close())
		data, err := io.ReadAll(server)
		require.NoError(s, err)
		require.Len(s, data, written)
	})
}

func TestConcurrentWritesDoNotInterleave(t *testing.T) {
	const size = 40 << 10
	checkPasses(t, func(s *sim.Sim) {
		client, server := openPair(s)
		require.NoError(s, errors.Join(client.SetWriteBuffer(1), server.SetReadBuffer(1)))
		for _, letter := range []string{"a", "b"} {
			go func() { _, _ = client.Write(bytes.Repeat([]byte(letter), size)) }()
		}
		data := make([]byte, 2*size)
		_, err := io.ReadFull(server, data)
		require.NoError(s, err)
		require.Equal(s, size, bytes.Count(data[:size], data[:1]))
	})
}

func TestCopyBetweenSocketsAndFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	checkPasses(t, func(s *sim.Sim) {
		require.NoError(s, os.WriteFile(path, []byte("payload"), 0o600))
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		require.NoError(s, err)
		defer file.Close() //nolint:errcheck // The test has read it back.
		first, second := openPair(s)
		third, fourth := openPair(s)
		for _, hop := range [][2]io.ReadWriter{{file, first}, {second, third}, {fourth, file}} {
			_, err := io.CopyN(hop[1], hop[0], 7)
			require.NoError(s, err)
		}
		data, err := os.ReadFile(path)
		require.NoError(s, err)
		require.Equal(s, "payloadpayload", string(data))
	})
}

func TestCrashResetsSockets(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		var listener net.Listener
		s.Process("server", func(p *sim.Process) {
			listener = listen(s, "tcp", ":7000")
			p.Go("greet", func() { _, _ = io.WriteString(accept(s, listener), "hello") })
		})
		accepted, pending := dial(s, listener), dial(s, listener)
		s.Crash("server")
		data, err := io.ReadAll(accepted)
		require.Equal(s, "hello", string(data))
		require.ErrorIs(s, err, syscall.ECONNRESET)
		_, err = pending.Write([]byte("x"))
		require.ErrorIs(s, err, syscall.ECONNRESET)
		_, err = net.Dial("tcp", "127.0.0.1:7000")
		require.ErrorIs(s, err, syscall.ECONNREFUSED)
		require.ErrorIs(s, listener.Close(), net.ErrClosed)
		s.Restart("server")
		dial(s, listener)
	})
}

func TestAcceptedSocketBelongsToAcceptingProcess(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		listener := listen(s, "tcp", ":0")
		s.Process("worker", func(p *sim.Process) { p.Go("accept", func() { accept(s, listener) }) })
		client := dial(s, listener)
		s.Crash("worker")
		_, err := client.Read(make([]byte, 1))
		require.ErrorIs(s, err, syscall.ECONNRESET)
		dial(s, listener)
	})
}

func TestCrashLeavesUnixSocketFile(t *testing.T) {
	path := filepath.Join(newShortDirectory(t), "socket")
	checkPasses(t, func(s *sim.Sim) {
		s.Process("server", func(*sim.Process) { listen(s, "unix", path) })
		require.NoError(s, os.Chmod(path, 0o600))
		s.Crash("server")
		_, err := net.Dial("unix", path)
		require.ErrorIs(s, err, syscall.ECONNREFUSED)
		_, err = net.Listen("unix", path)
		require.ErrorIs(s, err, syscall.EADDRINUSE)
		require.NoError(s, os.Remove(path))
		s.Restart("server")
		_, err = net.Dial("unix", path)
		require.NoError(s, err)
	})
	require.NoFileExists(t, path)
}

// sharedClient stands for a client in a package-level variable of production code.
var sharedClient = &http.Client{Transport: http.DefaultTransport.(*http.Transport).Clone()}

func TestEachProcessHasItsOwnConnectionPool(t *testing.T) {
	for name, client := range map[string]*http.Client{"default": http.DefaultClient, "package-level": sharedClient} {
		t.Run(name, func(t *testing.T) {
			scenario := func(s *sim.Sim) {
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RemoteAddr) }))
				defer server.Close()
				var sources []string
				request := func() {
					source, err := fetch(client, server.URL)
					require.NoError(s, err)
					sources = append(sources, source)
				}
				s.Process("client", func(*sim.Process) { request(); request() })
				request()
				s.Crash("client")
				s.Restart("client")
				request()
				first, root, restarted := sources[0], sources[2], sources[3]
				require.Equal(s, []string{first, first, root, restarted, restarted, root}, sources)
				require.True(s, first != root && root != restarted && restarted != first, sources)
			}
			require.Equal(t, checkPasses(t, scenario).Digest, checkPasses(t, scenario).Digest)

			external := httptest.NewServer(http.HandlerFunc(writeProtocol))
			defer external.Close()
			defer client.CloseIdleConnections()
			_, err := fetch(client, external.URL)
			require.NoError(t, err, "the client must still work outside a run")
		})
	}
}

func TestRunningServerIsNoLeak(t *testing.T) {
	requireFullControl(t)
	scenario := func(leaks bool) func(*sim.Sim) {
		return func(s *sim.Sim) {
			listener := listen(s, "tcp", "127.0.0.1:0")
			packets, err := net.ListenPacket("udp", "127.0.0.1:0")
			require.NoError(s, err)
			go func() { _, _, err := packets.ReadFrom(make([]byte, 1)); log.Fatal(err) }()
			go func() {
				log.Fatal(http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
					if leaks {
						go sendForever()
					}
				})))
			}()
			_, err = fetch(http.DefaultClient, "http://"+listener.Addr().String())
			require.NoError(s, err)
			s.AtRest("nothing", func() error { return nil })
		}
	}
	checkPasses(t, scenario(false))
	report := simtest.Finds(t, sched.Leak, scenario(true)).Text
	require.Contains(t, report, "make(chan int) <- 1")
	require.NotContains(t, report, "net: accept")
}

func sendForever() { make(chan int) <- 1 }

func TestCleanupsStillHaveTheirConnections(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		var client, server net.Conn
		s.Cleanup(func() {
			_, err := client.Write([]byte("x"))
			require.NoError(s, err)
			_, err = server.Read(make([]byte, 1))
			require.NoError(s, err)
		})
		client, server = openPair(s)
	})
}

func TestSocketIsClosedAfterItsRun(t *testing.T) {
	var stale net.Conn
	checkPasses(t, func(s *sim.Sim) {
		if stale != nil {
			_, err := stale.Write([]byte("x"))
			require.ErrorIs(s, err, net.ErrClosed)
		}
		stale, _ = openPair(s)
	})
	_, err := stale.Read(make([]byte, 1))
	require.ErrorIs(t, err, net.ErrClosed)
}

func TestSimulatedTrafficDoesNotReachRealSocket(t *testing.T) {
	external := listen(t, "tcp", "127.0.0.1:0").(*net.TCPListener)
	defer external.Close() //nolint:errcheck // It has accepted nothing.
	realPackets, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer realPackets.Close() //nolint:errcheck // It has received nothing.
	checkPasses(t, func(s *sim.Sim) {
		listener := listen(s, "tcp", external.Addr().String())
		dial(s, listener)
		require.NoError(s, listener.Close())
		_, err := net.Dial("tcp", external.Addr().String())
		require.ErrorIs(s, err, syscall.ECONNREFUSED)
	})
	result := simtest.Passes(t, 2, func(s *sim.Sim) {
		packets, err := net.ListenPacket("udp", "127.0.0.1:0")
		require.NoError(s, err)
		_, err = packets.WriteTo([]byte("x"), realPackets.LocalAddr())
		require.NoError(s, err)
	})
	require.Contains(t, result.Text, "NOT SIMULATED: dropped datagram to udp "+realPackets.LocalAddr().String())

	deadline := time.Now().Add(20 * time.Millisecond)
	require.NoError(t, errors.Join(external.SetDeadline(deadline), realPackets.SetDeadline(deadline.Add(20*time.Millisecond))))
	_, err = external.Accept()
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	_, _, err = realPackets.ReadFrom(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestRealDialIsReported(t *testing.T) {
	requireFullControl(t)
	external := httptest.NewServer(http.HandlerFunc(writeProtocol))
	defer external.Close()
	directory := t.TempDir()
	t.Setenv("SIM_OUT", directory)
	sim.Check(t, func(s *sim.Sim) {
		conn := dial(s, external.Listener)
		defer conn.Close() //nolint:errcheck // The reply has been read.
		_, err := io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
		require.NoError(s, err)
		status, err := bufio.NewReader(conn).ReadString('\n')
		require.NoError(s, err)
		require.Equal(s, "HTTP/1.0 200 OK\r\n", status)

		var clients sync.WaitGroup
		for range 2 { // The transport reads on one goroutine before it writes on another.
			clients.Go(func() {
				body, err := fetch(http.DefaultClient, external.URL)
				require.NoError(s, err)
				require.Equal(s, "HTTP/1.1", body)
			})
		}
		clients.Wait()
	}, sim.Runs(30))

	data, err := os.ReadFile(filepath.Join(directory, t.Name()+".json"))
	require.NoError(t, err)
	var result struct {
		NotSimulated []string `json:"not_simulated"`
	}
	require.NoError(t, json.Unmarshal(data, &result))
	require.Equal(t, []string{"dial tcp " + external.Listener.Addr().String()}, result.NotSimulated)
}

func TestUnsupportedFeatures(t *testing.T) {
	requireFullControl(t)
	external, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer external.Close() //nolint:errcheck // It has received nothing.
	for message, scenario := range map[string]func(*sim.Sim){
		"File method": func(s *sim.Sim) { client, _ := openPair(s); _, _ = client.File() },
		"control message": func(s *sim.Sim) {
			_, _, _ = dial(s, listen(s, "unix", "@abstract")).(*net.UnixConn).WriteMsgUnix([]byte("x"), []byte("rights"), nil)
		},
		"call simnet.New first": func(s *sim.Sim) {
			conn, err := net.Dial("udp", external.LocalAddr().String())
			require.NoError(s, err)
			require.NoError(s, conn.Close())
			_, _ = net.ListenPacket("udp", external.LocalAddr().String())
		},
	} {
		require.Contains(t, simtest.Finds(t, sched.Unsupported, scenario).Text, message)
	}
}

func TestPayloadsAreNotInDigest(t *testing.T) {
	send := func(payload string) string {
		return checkPasses(t, func(s *sim.Sim) {
			client, server := openPair(s)
			_, _ = io.WriteString(client, payload)
			_, _ = server.Read(make([]byte, 100))
		}).Digest
	}
	require.Equal(t, send("short"), send("much longer"))
}

func TestReportShowsWhoSentWhat(t *testing.T) {
	requireFullControl(t)
	report := simtest.Finds(t, sched.Assertion, func(s *sim.Sim) {
		var listener net.Listener
		s.Process("api", func(p *sim.Process) {
			listener = listen(s, "tcp", ":80")
			p.Go("echo", func() { conn := accept(s, listener); _, _ = io.Copy(conn, conn) })
		})
		conn := dial(s, listener)
		for _, payload := range []string{"GET /orders HTTP/1.1\r\nHost: api\r\n\r\n", "*1\r\n$4\r\nPING\r\n", "\x00\x01\xff", strings.Repeat("é", 50)} {
			_, _ = io.WriteString(conn, payload)
			_, _ = io.ReadFull(conn, make([]byte, len(payload)))
		}
		s.Errorf("show the report")
	}).Text
	t.Log(report)
	for _, expected := range []string{
		"listen tcp api:80", "connection 1: connect test -> api:80",
		`connection 1: write test -> api:80, 35 bytes "GET /orders HTTP/1.1"...`,
		`connection 1: write api:80 -> test, 14 bytes "*1\r\n$4\r\nPING\r\n"`,
		"connection 1: read api:80 -> test, 3 bytes", `100 bytes "ééé`,
	} {
		require.Contains(t, report, expected)
	}
	require.NotContains(t, report, `\x00`)
}

func TestCancelledDialFails(t *testing.T) {
	checkPasses(t, func(s *sim.Sim) {
		ctx, cancel := context.WithCancel(s.Context())
		dialer := net.Dialer{Control: func(string, string, syscall.RawConn) error { cancel(); return nil }}
		_, err := dialer.DialContext(ctx, "tcp", listen(s, "tcp", "127.0.0.1:0").Addr().String())
		require.ErrorIs(s, err, context.Canceled)
	})
}

// BenchmarkHTTPRequest times a request on a kept-alive connection over simulated TCP, with
// random schedules, beside the same over real loopback. Each run makes 100 requests.
func BenchmarkHTTPRequest(b *testing.B) {
	requireFullControl(b)
	const requestsPerRun = 100
	runCount := b.N/requestsPerRun + 1
	makeRequests := func() {
		server := httptest.NewServer(http.HandlerFunc(writeProtocol))
		defer server.Close()
		for range requestsPerRun {
			if body, err := fetch(server.Client(), server.URL); body != "HTTP/1.1" {
				panic(fmt.Sprintf("body=%q, error=%v", body, err))
			}
		}
	}
	start := time.Now()
	for range runCount {
		makeRequests()
	}
	baseline := time.Since(start)

	start = time.Now()
	if result := sim.Search(nil, func(*sim.Sim) { makeRequests() }, sim.Runs(runCount)); result.Failure != nil {
		b.Fatal(result.Text)
	}
	elapsed, requestCount := time.Since(start), float64(runCount*requestsPerRun)
	b.ReportMetric(float64(elapsed)/requestCount, "ns/op")
	b.ReportMetric(float64(baseline)/requestCount, "loopback-ns/op")
	b.ReportMetric(float64(elapsed)/float64(baseline), "x-loopback")
}
