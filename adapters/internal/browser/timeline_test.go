package browser

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/timeline/timelinetest"
)

func TestTimeline(t *testing.T) {
	browser := launch(t)
	for _, test := range []struct {
		name string
		run  report.Report
		test func(*testing.T, tab)
	}{
		{"lanes, arrows and marks", timelinetest.Report(24), drawing},
		{"selection", timelinetest.Report(24), selection},
		{"keys", timelinetest.Report(200), keys},
		{"search", timelinetest.Report(200), search},
		{"themes", timelinetest.Report(24), themes},
		{"ten thousand events", timelinetest.Report(10_000), large},
		{"text stays text", hostile(), textStaysText},
		{"many tasks", crowd(), manyTasks},
		{"no events", report.Report{}, noEvents},
	} {
		t.Run(test.name, func(t *testing.T) { test.test(t, open(t, browser, test.run)) })
	}
}

func drawing(t *testing.T, p tab) {
	require.Equal(t, []string{"api", "relay", "worker2", "worker3", "worker1"}, p.texts("#lanes span"))
	require.Len(t, p.texts("#graph .arrow.head"), 7)
	require.Len(t, p.texts("#graph .down"), 1, "worker3, from its crash to its restart")
	require.Len(t, p.texts("#graph .held"), 1, "its task, from the pause to the crash")
	require.Subset(t, p.texts("#legend li"), []string{"fault", "pause", "crash", "restart", "failure"})

	// The arrow into a delivery runs from the relay's lane at the publish to the worker's.
	p.click("#event-5")
	require.Equal(t, []bool{true, true, true, true}, evaluate[[]bool](p, `{
		const box = (s) => document.querySelector(s).getBoundingClientRect();
		const arrow = box(".arrow.lit:not(.head)"), within = (v, low, high) => low <= v && v <= high;
		const [from, to] = [2, 3].map((n) => box("#lanes span:nth-child(" + n + ")")), [sent, got] = [box("#event-4"), box("#event-5")];
		[within(arrow.left, from.left, from.right), within(arrow.right, to.left, to.right),
			within(arrow.top, sent.top, sent.bottom), within(arrow.bottom, got.top, got.bottom)]
	}`))
}

func selection(t *testing.T, p tab) {
	require.Equal(t, "FAULT ack lost", p.selected(), "it opens at the first fault")
	p.click("#event-5")
	require.Equal(t, "orders: deliver message 1", p.text("#details .said"))
	require.Contains(t, p.texts("#details dd"), "worker2")
	require.Contains(t, p.text("#details .here"), "runtime.Caller(0)")
	p.click("#details .link")
	require.Equal(t, "publish message 1", p.selected())
}

func keys(t *testing.T, p tab) {
	for _, step := range [][2]string{
		{kb.Home, "order"},
		{kb.ArrowUp, "order"},
		{kb.ArrowDown, "append outbox row 1"},
		{kb.ArrowRight, "select outbox rows -> [1]"},
		{"j" + kb.ArrowRight, "deliver message 1"},
		{kb.ArrowLeft, "publish message 1"},
		{"]j", "append outbox row 2"},
		{"fff", "crash worker3"},
		{"F", "PAUSED before orders: ack"},
		{"l", "PAUSED before orders: ack"},
		{kb.End, `FAILS: invariant: "no order is lost"`},
	} {
		p.press(step[0])
		require.Equal(t, step[1], p.selected(), "after %q", step[0])
	}
	p.press("?")
	require.Len(t, p.texts("dialog[open]"), 1)
}

func search(t *testing.T, p tab) {
	p.find("Message 2 AGAIN")
	require.Equal(t, "deliver message 2 again", p.selected())
	require.Equal(t, "1 of 1", p.text("#matches"))
	require.Equal(t, "message 2 again", p.text("mark"))

	p.press(kb.Escape)
	p.find("row 3" + kb.Enter)
	require.Equal(t, "append outbox row 30", p.selected())
	p.press(kb.Escape + "N")
	require.Equal(t, "append outbox row 3", p.selected())
	p.find("(.*")
	require.Equal(t, "no matches", p.text("#matches"))
}

func themes(t *testing.T, p tab) {
	background := func() string { return evaluate[string](p, `getComputedStyle(document.body).backgroundColor`) }
	const white = "rgb(255, 255, 255)"
	p.prefer("light")
	require.Equal(t, white, background())
	p.screenshot("light")
	p.prefer("dark")
	require.NotEqual(t, white, background())
	p.screenshot("dark")
	p.click("#theme")
	require.Equal(t, white, background())

	p.do(chromedp.EmulateViewport(600, 800))
	require.True(t, evaluate[bool](p, `document.documentElement.scrollWidth <= 600`))
	p.screenshot("narrow")
}

func large(t *testing.T, p tab) {
	require.Equal(t, "10000 events", p.text("#matches"))
	p.find("message 902 again")
	require.Equal(t, "deliver message 902 again", p.selected())
	require.Less(t, len(p.texts("body *")), 1500, "only what is in view is drawn")
	p.screenshot("large")
	p.press(kb.Escape + kb.End)
	require.Contains(t, p.selected(), "FAILS")

	p.do(chromedp.Evaluate[chromedp.Void](`document.getElementById("view").scrollTop = 26 * 5000; undefined`))
	require.Len(t, p.texts("#event-5010"), 1)

	t.Logf("loaded in %.0f ms; a page down takes %.1f ms",
		evaluate[float64](p, `performance.getEntriesByType("navigation")[0].domComplete`),
		evaluate[float64](p, `{
			const began = performance.now();
			for (let i = 0; i < 50; i++) { dispatchEvent(new KeyboardEvent("keydown", {key: "PageUp"})); document.body.offsetHeight; }
			(performance.now() - began) / 50
		}`))
}

const markup = `</script><img src=x onerror="document.title='run'"><b>&amp;`

func hostile() report.Report {
	r := timelinetest.Report(24)
	r.Test, r.Origin, r.ReplayCommand, r.Failure.Name, r.Failure.Message, r.Failure.Backlog = markup, markup, markup, markup, markup, []string{markup}
	r.Steps[0].Name = markup
	e := &r.Events[1]
	e.Text, e.On, e.Process, e.Task.Name, e.Location.Code, e.Calls = markup, markup, markup, markup, markup, []string{markup}
	r.Events[2].Text, r.Events[3].Process = strings.Repeat("long ", 100_000), "__proto__"
	return r
}

func textStaysText(t *testing.T, p tab) {
	p.click("#event-2")
	require.Equal(t, markup, p.selected())
	p.press("l")
	p.find("<img")
	require.Empty(t, p.texts("img, b"))
	for _, selector := range []string{"title", "#test", "#message", "#lanes span:first-child", "#ending .box", "#details .calls"} {
		require.Equal(t, markup, p.text(selector), selector)
	}
	p.screenshot("hostile")
}

// crowd has one process, in which each task makes one operation of Go's own.
func crowd() (r report.Report) {
	for i := range 40 {
		e := report.Event{Number: i + 1, Kind: record.SyncEvent, Native: true, Process: "test", Text: "mu.Lock()"}
		if e.Task.Name = fmt.Sprint("go pool.(*Pool).start#", i); i == 20 {
			e.Kind, e.Text = record.StallEvent, "STALLED for 1s before mu.Lock()"
		}
		r.Events = append(r.Events, e)
	}
	return r
}

func manyTasks(t *testing.T, p tab) {
	require.Len(t, p.texts("#lanes span"), 16)
	require.Equal(t, "(others)", p.text("#lanes span:last-child"))
	p.screenshot("crowd")
	p.press("g")
	require.Equal(t, []string{"STALLED for 1s before mu.Lock()"}, p.texts(".row .text"))
}

func noEvents(t *testing.T, p tab) {
	p.press("jf/x")
	p.click("#next-deviation")
	p.click("#search")
	p.press("x")
	require.Equal(t, "PASS", p.text("#verdict"))
	require.Contains(t, p.text("#rows"), "no events")
}
