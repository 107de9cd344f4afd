package simhttp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/settlesim/settle/sim"
)

// BenchmarkRun times a run of ten requests, beside the same requests to net/http's
// server over a kept-alive loopback connection.
func BenchmarkRun(b *testing.B) {
	echo := func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }
	requests := func(client *http.Client, target string) {
		for range 10 {
			if observe(client, "POST", target, strings.NewReader("order 1")).Body != "order 1" {
				b.Error("wrong reply")
			}
		}
	}
	server := httptest.NewServer(http.HandlerFunc(echo))
	defer server.Close()
	start := time.Now()
	for range b.N {
		requests(server.Client(), server.URL+"/")
	}
	baseline := time.Since(start)

	b.ResetTimer()
	if r := sim.Search(nil, func(s *sim.Sim) { requests(serve(s, echo).Client(), url) }, sim.Runs(b.N)); r.Failure != nil {
		b.Fatal(r.Text)
	}
	b.ReportMetric(float64(baseline)/float64(b.N), "loopback-ns/op")
	b.ReportMetric(float64(b.Elapsed())/float64(baseline), "x-loopback")
}
