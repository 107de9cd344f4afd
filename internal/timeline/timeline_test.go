package timeline

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/timeline/timelinetest"
)

// What the page does with its data is tested in a browser, in adapters/internal/browser.

func extractRun(t *testing.T, page []byte) (r run) {
	t.Helper()
	data := regexp.MustCompile(`<script id="run" type="application/json">(.*?)</script>`).FindSubmatch(page)
	require.NoError(t, json.Unmarshal(data[1], &r))
	return r
}

func TestUserTextIsEscaped(t *testing.T) {
	const attack = "</script></title><!--<script>alert(1)</script>\u2028"
	r := timelinetest.Report(20)
	r.Test, r.Failure.Message, r.Events[1].Text = attack, attack, attack
	page := RenderPage(r)
	require.Equal(t, 2, strings.Count(string(page), "</script>"))
	require.Equal(t, 1, strings.Count(string(page), "</title>"))
	require.NotContains(t, string(page), "<!--")
	require.Equal(t, attack, extractRun(t, page).Events[1].Text)
}

func TestSourceIsQuotedUnlessItHasChanged(t *testing.T) {
	r := timelinetest.Report(5)
	quoted := extractRun(t, RenderPage(r)).Locations[0]
	require.Len(t, quoted.Code, 9)
	require.Contains(t, quoted.Code[quoted.Line-quoted.First], "runtime.Caller")

	r.Events[0].Location.Code = "as it was"
	require.Equal(t, []string{"as it was"}, extractRun(t, RenderPage(r)).Locations[0].Code)
}

func TestUnknownKindInATrace(t *testing.T) {
	require.Equal(t, "event", extractRun(t, RenderPage(report.Report{Events: []report.Event{{Kind: 200}}})).Events[0].Kind)
}

func BenchmarkReports(b *testing.B) {
	for _, kind := range []struct {
		name   string
		render func(report.Report) int
	}{
		{"text", func(r report.Report) int { return len(r.String()) }},
		{"full", func(r report.Report) int { return len(r.FormatFull()) }},
		{"timeline", func(r report.Report) int { return len(RenderPage(r)) }},
	} {
		for _, events := range []int{100, 1000, 10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", kind.name, events), func(b *testing.B) {
				r, size := timelinetest.Report(events), 0
				b.ReportAllocs()
				for b.Loop() {
					size = kind.render(r)
				}
				b.ReportMetric(float64(size), "bytes")
			})
		}
	}
}

func TestCommandWithBuiltInTitleIsOrdinaryStep(t *testing.T) {
	r := report.Report{
		Steps:  []history.Step{{ID: 1, Name: "crash api"}, {ID: 2, Name: history.Crash, Target: "api"}},
		Events: []report.Event{{Kind: record.StepEvent, Step: 1}, {Kind: record.StepEvent, Step: 2}, {Kind: record.MarkerEvent, Text: "restart api"}},
	}
	r, err := report.Decode(report.Encode(r))
	require.NoError(t, err)
	events := extractRun(t, RenderPage(r)).Events
	require.Equal(t, []string{"step", "crash", "restart"}, []string{events[0].Kind, events[1].Kind, events[2].Kind})
}
