package simhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simhttp"
	"github.com/settlesim/settle/simnet"
)

const url = "http://api.example/"

// serve starts the service "api" in the process "server".
func serve(s *sim.Sim, h http.HandlerFunc) *simhttp.Server {
	api := simhttp.New(s, "api")
	s.Process("server", func(p *sim.Process) { api.For(p).Serve(h) })
	return api
}

func get(api *simhttp.Server, timeout time.Duration) (string, error) {
	client := api.Client()
	client.Timeout = timeout
	reply, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close() //nolint:errcheck // nothing is written
	body, err := io.ReadAll(reply.Body)
	return string(body), err
}

func passes(t *testing.T, scenario func(*sim.Sim)) {
	t.Helper()
	simtest.Passes(t, 30, scenario, sim.Stall(0))
}

func TestFaults(t *testing.T) {
	for _, test := range []struct {
		fault   string
		timeout time.Duration
		err     error
		handled int
		takes   time.Duration
	}{
		{"refused", 0, syscall.ECONNREFUSED, 0, 0},
		{"hung", time.Second, context.DeadlineExceeded, 0, time.Second},
		{"reply lost", 0, syscall.ECONNRESET, 1, 0},
		{"duplicate", 0, nil, 2, 0},
		{"slow request", 0, nil, 1, time.Minute},
		{"slow request", time.Second, context.DeadlineExceeded, 1, time.Second},
		{"slow reply", time.Second, context.DeadlineExceeded, 1, time.Second},
	} {
		t.Run(test.fault, func(t *testing.T) {
			passes(t, func(s *sim.Sim) {
				handled, start := make(chan error, 2), time.Now()
				api := serve(s, func(_ http.ResponseWriter, r *http.Request) { handled <- r.Context().Err() })
				s.Inject("api", test.fault)
				_, err := get(api, test.timeout)
				require.ErrorIs(s, err, test.err)
				require.Equal(s, test.takes, time.Since(start))
				s.Drain()
				require.Len(s, handled, test.handled)
				for range test.handled {
					require.NoError(s, <-handled)
				}
			})
		})
	}
}

func TestAClientWithNoTimeoutHangs(t *testing.T) {
	scenario := func(timeout time.Duration) func(*sim.Sim) {
		return func(s *sim.Sim) {
			api := simhttp.New(s, "api", simhttp.Hung(0.5))
			api.Serve(http.NotFoundHandler())
			_, _ = get(api, timeout)
		}
	}
	simtest.Finds(t, sched.Deadlock, scenario(0))
	simtest.Passes(t, 100, scenario(time.Second))
}

func TestCrashOfTheServer(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		api := serve(s, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
		var cut error
		s.PauseAt("api", "reply")
		s.Go("client", func() { _, cut = get(api, 0) })
		s.Crash("server")
		require.ErrorIs(s, cut, syscall.ECONNRESET)
		_, err := get(api, 0)
		require.ErrorIs(s, err, syscall.ECONNREFUSED)
		s.Restart("server")
		body, err := get(api, 0)
		require.NoError(s, err)
		require.Equal(s, "ok", body)
	})
}

func TestAStoppedServerFinishesItsRequests(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		api := serve(s, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			_, _ = fmt.Fprint(w, r.Context().Err())
		})
		var body string
		s.Go("client", func() { body, _ = get(api, 0) })
		s.Stop("server")
		_, err := get(api, 0)
		require.ErrorIs(s, err, syscall.ECONNREFUSED)
		s.Advance(time.Second)
		require.Equal(s, "<nil>", body)
	})
}

func TestASlowRequestDoesNotReachAStoppedServer(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		api := serve(s, func(http.ResponseWriter, *http.Request) { s.Errorf("a handler began after the stop") })
		var err error
		s.Inject("api", "slow request")
		s.Go("client", func() { _, err = get(api, 0) })
		s.Stop("server")
		s.Advance(time.Minute)
		require.ErrorIs(s, err, syscall.ECONNRESET)
	})
}

func TestAHandlerWithoutAClientIsCancelledInTheEnd(t *testing.T) {
	for _, fault := range []string{"duplicate", "slow request"} {
		t.Run(fault, func(t *testing.T) {
			passes(t, func(s *sim.Sim) {
				var waiting atomic.Int32
				api := serve(s, func(_ http.ResponseWriter, r *http.Request) {
					waiting.Add(1)
					<-r.Context().Done()
					waiting.Add(-1)
				})
				s.Inject("api", fault)
				_, _ = get(api, time.Second)
				s.Drain()
				require.Zero(s, waiting.Load())
			})
		})
	}
}

func TestWritesFailOnceTheClientHasGone(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		var failed, flushed error
		api := serve(s, func(w http.ResponseWriter, _ *http.Request) {
			for i := 0; i < 10 && failed == nil; i++ {
				_, failed = io.WriteString(w, "tick")
				flushed = http.NewResponseController(w).Flush()
				time.Sleep(time.Second)
			}
		})
		reply, err := api.Client().Get(url)
		require.NoError(s, err)
		require.NoError(s, reply.Body.Close())
		s.Advance(time.Minute)
		require.ErrorIs(s, failed, syscall.EPIPE)
		require.ErrorIs(s, flushed, syscall.EPIPE)
	})
}

func TestAClosedBodyCannotBeRead(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		reply, err := serve(s, http.NotFound).Client().Get(url)
		require.NoError(s, err)
		require.NoError(s, reply.Body.Close())
		_, err = io.ReadAll(reply.Body)
		require.ErrorContains(s, err, "read on closed response body")
	})
}

func TestHangingUpCancelsTheHandler(t *testing.T) {
	for _, how := range []string{"timeout", "crash"} {
		t.Run(how, func(t *testing.T) {
			passes(t, func(s *sim.Sim) {
				cancelled := make(chan struct{}, 2)
				api := serve(s, func(_ http.ResponseWriter, r *http.Request) {
					<-r.Context().Done()
					cancelled <- struct{}{}
				})
				s.Process("client", func(p *sim.Process) { p.Go("get", func() { _, _ = get(api.For(p), time.Second) }) })
				s.Settle()
				require.Empty(s, cancelled)
				if how == "crash" {
					s.Crash("client")
				} else {
					s.Advance(time.Second)
				}
				require.Len(s, cancelled, 1)
			})
		})
	}
}

func TestPartition(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		handled := 0
		api := serve(s, func(http.ResponseWriter, *http.Request) { handled++ })
		var other *simhttp.Server
		s.Process("other", func(p *sim.Process) { other = api.For(p) })
		api.Partition("other")
		_, err := get(other, time.Second)
		require.ErrorIs(s, err, context.DeadlineExceeded)
		_, err = get(api, time.Second)
		require.NoError(s, err)

		s.Go("patient", func() { _, err = get(other, 0) })
		s.Advance(time.Hour)
		require.Equal(s, 1, handled)
		api.Heal()
		s.Settle()
		require.NoError(s, err)
		require.Equal(s, 2, handled)
	})
}

func TestStreaming(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		ended := false
		api := serve(s, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, "tick")
			require.NoError(s, http.NewResponseController(w).Flush())
			<-r.Context().Done()
			ended = true
		})
		reply, err := api.Client().Get(url)
		require.NoError(s, err)
		first := make([]byte, 4)
		_, err = io.ReadFull(reply.Body, first)
		require.NoError(s, err)
		require.Equal(s, "tick", string(first))
		s.Settle()
		require.False(s, ended)
		require.NoError(s, reply.Body.Close())
		s.Advance(time.Second) // net/http first tries briefly to read the rest of the body.
		require.True(s, ended)
	})
}

func TestAPanicInAHandlerFailsTheRun(t *testing.T) {
	r := simtest.Finds(t, sched.Panic, func(s *sim.Sim) {
		_, _ = get(serve(s, func(http.ResponseWriter, *http.Request) { panic("boom") }), time.Second)
	})
	require.Contains(t, r.Text, "simhttp_test.go:")
}

// seen is all that a client can tell of an exchange, apart from the date.
type seen struct {
	Failed, Cut     bool
	Status, Body    string
	Length          int64
	Header, Trailer http.Header
}

func observe(client *http.Client, method, target string, body io.Reader) seen {
	r, _ := http.NewRequest(method, target+"a%2Fb?q=1", body)
	r.Host = "api.example"
	r.Header["x-lower"] = []string{" one ", "two"}
	r.Header.Set("Accept-Encoding", "identity")
	reply, err := client.Do(r)
	if err != nil {
		return seen{Failed: true}
	}
	defer reply.Body.Close() //nolint:errcheck // nothing is written
	text, err := io.ReadAll(reply.Body)
	reply.Header.Del("Date")
	return seen{false, err != nil, reply.Status, string(text), reply.ContentLength, reply.Header, reply.Trailer}
}

func TestAgreesWithNetHTTP(t *testing.T) {
	say := func(w http.ResponseWriter, a ...any) { _, _ = fmt.Fprint(w, a...) }
	for name, h := range map[string]http.HandlerFunc{
		"empty": func(http.ResponseWriter, *http.Request) {},
		"echo": func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			say(w, r.Method, r.Host, r.RequestURI, r.URL, r.Proto, r.Header, r.ContentLength, r.TransferEncoding, string(body), err)
		},
		"status then html": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(418); say(w, "<html>") },
		"late header":      func(w http.ResponseWriter, _ *http.Request) { say(w, "a"); w.Header().Set("Late", "1") },
		"no content":       func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(204); say(w, "a") },
		"early hints":      func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(103); w.WriteHeader(201) },
		"too short":        func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9"); say(w, "a") },
		"abort":            func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"flush":            func(w http.ResponseWriter, _ *http.Request) { say(w, "a"); w.(http.Flusher).Flush(); say(w, "b") },
		"large":            func(w http.ResponseWriter, _ *http.Request) { say(w, strings.Repeat("x", 3000)) },
		"abort after write": func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // Unread data would turn the close into a reset.
			say(w, strings.Repeat("x", 8000))
			panic(http.ErrAbortHandler)
		},
		"read after flush": func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			body, err := io.ReadAll(r.Body)
			say(w, string(body), err)
		},
		"interfaces": func(w http.ResponseWriter, r *http.Request) {
			say(w, fmt.Sprintf("%T %T %T", w, r.Context().Value(http.ServerContextKey), r.Context().Value(http.LocalAddrContextKey)))
		},
		"raw headers": func(w http.ResponseWriter, _ *http.Request) {
			h := w.Header()
			h["ETag"], h["Etag"], h["x-lines"], h["no name"] = []string{"1"}, []string{"2"}, []string{" a\nb "}, []string{"c"}
			h["Content-Type"] = nil
			say(w, "a")
		},
		"redirect": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/next" {
				http.Redirect(w, r, "/next", http.StatusSeeOther)
			}
		},
		"trailer": func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodHead {
				w.Header().Set("Trailer", "Sum")
				say(w, "a")
				w.(http.Flusher).Flush()
				w.Header().Set("Sum", "1")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(h)
			defer server.Close()
			for _, request := range []struct {
				method string
				body   func() io.Reader
			}{
				{"GET", func() io.Reader { return nil }},
				{"HEAD", func() io.Reader { return nil }},
				{"POST", func() io.Reader { return strings.NewReader("sized") }},
				{"DELETE", func() io.Reader { return io.MultiReader(strings.NewReader("probed")) }},
				{"PUT", func() io.Reader { return io.MultiReader(strings.NewReader("chunked")) }},
			} {
				server.Client().CloseIdleConnections() // The handler may be closing the last one.
				expected := observe(server.Client(), request.method, server.URL+"/", request.body())
				simtest.Passes(t, 5, func(s *sim.Sim) {
					require.Equal(s, expected, observe(serve(s, h).Client(), request.method, url, request.body()), request.method)
				})
			}
		})
	}
}

func TestCancelledContextEndsCompleteBody(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		api := serve(s, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 64<<10)) })
		ctx, cancel := context.WithCancel(s.Context())
		defer cancel()
		r, _ := http.NewRequestWithContext(ctx, "GET", url, nil)
		reply, err := api.Client().Do(r)
		require.NoError(s, err)
		defer reply.Body.Close() //nolint:errcheck // Nothing is written.
		cancel()
		s.Settle()
		_, err = io.ReadAll(reply.Body)
		require.ErrorIs(s, err, context.Canceled)
	})
}

func TestClosedConnectionIsEOF(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		_, err := get(serve(s, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), 0)
		require.ErrorIs(s, err, io.EOF)
	})
}

func TestHosts(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		client := &http.Client{Transport: simhttp.Hosts{"api.example": serve(s, http.NotFound)}}
		require.Equal(s, "404 Not Found", observe(client, "GET", "http://API.example:8080/", nil).Status)
		_, err := client.Get("http://other.example/") //nolint:bodyclose // there is none
		require.ErrorContains(s, err, `no service has the host "other.example"`)
	})
}

func TestProtocolUpgrade(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		api := serve(s, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			require.NoError(s, err)
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			s.Go("echo", func() { _, _ = io.Copy(conn, conn) })
		})
		r, _ := http.NewRequest("GET", url, nil)
		r.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
		reply, err := api.Client().Do(r)
		require.NoError(s, err)
		_, err = io.WriteString(reply.Body.(io.Writer), "ping")
		require.NoError(s, err)
		echoed, err := io.ReadAll(io.LimitReader(reply.Body, 4))
		require.NoError(s, errors.Join(err, reply.Body.Close()))
		require.Equal(s, "ping", string(echoed))
	})
}

func TestUnclosedBodyIsNoLeak(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		api := serve(s, http.NotFound)
		leaveOpen := func(api *simhttp.Server) {
			_, err := api.Client().Get(url) //nolint:bodyclose // That is the test.
			require.NoError(s, err)
		}
		leaveOpen(api)
		s.Process("client", func(p *sim.Process) { leaveOpen(api.For(p)); leaveOpen(api) })
		s.Crash("client")
	})
}

func TestPartitionSilencesOpenStream(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		api := serve(s, func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			time.Sleep(time.Second)
			_, _ = io.WriteString(w, "late")
		})
		bodies := make(chan string, 1)
		s.Go("client", func() { body, _ := get(api, 0); bodies <- body })
		s.Settle()
		api.Partition("test")
		s.Advance(time.Hour)
		require.Empty(s, bodies)
		api.Heal()
		require.Equal(s, "late", <-bodies)
	})
}

func TestNetworkPartitionAppliesToService(t *testing.T) {
	if sched.Control() != sched.Full {
		t.Skip("simnet needs full control")
	}
	passes(t, func(s *sim.Sim) {
		network, api := simnet.New(s), serve(s, http.NotFound)
		network.Partition("server")
		_, err := get(api, time.Second)
		require.ErrorIs(s, err, context.DeadlineExceeded)
		network.Heal()
		_, err = get(api, time.Second)
		require.NoError(s, err)
	})
}

func TestPauseAtEachOperation(t *testing.T) {
	for _, operation := range []string{"request", "handle", "flush", "reply", "response", "read"} {
		t.Run(operation, func(t *testing.T) {
			passes(t, func(s *sim.Sim) {
				api := serve(s, func(w http.ResponseWriter, _ *http.Request) {
					w.(http.Flusher).Flush()
					time.Sleep(time.Second)
					_, _ = io.WriteString(w, "ok")
				})
				bodies := make(chan string, 1)
				s.PauseAt("api", operation)
				s.Go("client", func() { body, _ := get(api, 0); bodies <- body })
				s.Advance(time.Minute)
				require.Empty(s, bodies)
				s.Resume()
				require.Equal(s, "ok", <-bodies)
			})
		})
	}
}

func TestInvalidRequestIsAnError(t *testing.T) {
	passes(t, func(s *sim.Sim) {
		client := serve(s, http.NotFound).Client()
		for says, spoil := range map[string]func(*http.Request){
			"field value": func(r *http.Request) { r.Header.Set("A", "b\r\nC: d") },
			"field name":  func(r *http.Request) { r.Header.Set("A B", "c") },
			"scheme":      func(r *http.Request) { r.URL.Scheme = "ftp" },
		} {
			r, _ := http.NewRequest("POST", url, strings.NewReader("a"))
			spoil(r)
			_, err := client.Do(r) //nolint:bodyclose // there is none
			require.ErrorContains(s, err, says)
		}
	})
}

func TestMisuse(t *testing.T) {
	for says, scenario := range map[string]func(*sim.Sim){
		"from 0 to 1":       func(s *sim.Sim) { simhttp.New(s, "api", simhttp.Hung(math.NaN())) },
		"must be positive":  func(s *sim.Sim) { simhttp.New(s, "api", simhttp.Slow(0.1, 0)) },
		"needs a name":      func(s *sim.Sim) { simhttp.New(s, "") },
		`no process "apu"`:  func(s *sim.Sim) { simhttp.New(s, "api").Partition("apu") },
		"needs a handler":   func(s *sim.Sim) { simhttp.New(s, "api").Serve(nil) },
		"serves it already": func(s *sim.Sim) { serve(s, http.NotFound).Serve(http.NotFoundHandler()) },
	} {
		require.Contains(t, simtest.Finds(t, sched.Misuse, scenario).Text, says)
	}
}

func Example() {
	sim.Search(nil, func(s *sim.Sim) {
		api := simhttp.New(s, "greeter")
		api.Serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fmt.Println("handled") }))
		s.Inject("greeter", "reply lost")
		_, err := get(api, 0)
		fmt.Println(errors.Is(err, syscall.ECONNRESET))
	}, sim.Runs(1))
	// Output:
	// handled
	// true
}

func TestRepliesAreIntactUnderFaultsAndCrashes(t *testing.T) {
	simtest.Passes(t, simtest.Soak(60, 5000), func(s *sim.Sim) {
		api := simhttp.New(s, "api", simhttp.Refused(0.1), simhttp.Hung(0.1), simhttp.ReplyLost(0.1),
			simhttp.Duplicate(0.1), simhttp.Slow(0.1, time.Minute), simhttp.MayPartition())
		s.Process("server", func(p *sim.Process) {
			api.For(p).Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, "first ")
				w.(http.Flusher).Flush()
				time.Sleep(time.Second)
				_, _ = io.WriteString(w, "second")
			}))
		}, sim.MayCrash(), sim.MayStop())
		request := func(api *simhttp.Server) {
			if body, err := get(api, 5*time.Second); err == nil {
				require.Equal(s, "first second", body)
			}
		}
		s.Process("client", func(p *sim.Process) { p.Go("request", func() { request(api.For(p)) }) }, sim.MayCrash())
		s.Command("request", func(*sim.Step) { request(api) })
	})
}
