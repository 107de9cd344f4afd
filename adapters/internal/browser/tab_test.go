package browser

import (
	"context"
	"flag"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/timeline"
)

var screenshots = flag.String("screenshots", "", "save screenshots in `DIR`")

// launch starts a browser that lasts as long as the test.
func launch(t *testing.T) context.Context {
	program := ""
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil && program == "" {
			program = path
		}
	}
	if program == "" {
		require.Empty(t, os.Getenv("SETTLE_NEED_CHROMIUM"), "SETTLE_NEED_CHROMIUM is set, and there is no chromium on the PATH")
		t.Skip("the timeline is not tested: there is no chromium on the PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	require.NoError(t, chromedp.Do(ctx))
	return ctx
}

// A tab shows one timeline.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// open fails the test if the page ever throws, logs an error or asks for anything.
func open(t *testing.T, browser context.Context, r report.Report) tab {
	path := filepath.Join(t.TempDir(), "timeline.html")
	require.NoError(t, os.WriteFile(path, timeline.RenderPage(r), 0o666))
	address := (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()

	var mu sync.Mutex
	var complaints []string
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			complaints = append(complaints, e.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			if e.Entry.Level == "error" {
				complaints = append(complaints, e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if e.Request.URL != address {
				complaints = append(complaints, "a request for "+e.Request.URL)
			}
		}
	}))
	t.Cleanup(func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(t, complaints)
	})
	page := tab{t, ctx}
	page.do(chromedp.EmulateViewport(1360, 800), chromedp.Navigate(address))
	return page
}

// do takes the steps, and waits until they have been drawn.
func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.ctx, steps...))
	evaluate[bool](p, `new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))`)
}

func evaluate[T any](p tab, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	require.NoError(p.t, err, expression)
	return value
}

func (p tab) press(keys string) { p.do(chromedp.KeyEvent(keys)) }

// find goes to the search box by its key, and types over what is there. Unlike a
// keyboard, chromedp types the slash even though the page has handled it.
func (p tab) find(keys string) {
	p.do(chromedp.KeyEvent("/"), chromedp.Evaluate[chromedp.Void](`document.activeElement.select()`), chromedp.KeyEvent(keys))
}

func (p tab) click(selector string) { p.do(chromedp.Click(chromedp.CSS(selector))) }

func (p tab) texts(selector string) []string {
	return evaluate[[]string](p, `[...document.querySelectorAll(`+strconv.Quote(selector)+`)].map((e) => e.textContent)`)
}

func (p tab) text(selector string) string {
	p.t.Helper()
	texts := p.texts(selector)
	require.Len(p.t, texts, 1, selector)
	return texts[0]
}

// selected returns the text of the selected row, which must be in view.
func (p tab) selected() string {
	p.t.Helper()
	require.True(p.t, evaluate[bool](p, `{
		const [row, view] = ["[aria-selected=true]", "#view"].map((s) => document.querySelector(s).getBoundingClientRect());
		row.top >= view.top - 1 && row.bottom <= view.bottom + 1
	}`), "the selected row is out of view")
	return p.text("[aria-selected=true] .text")
}

func (p tab) prefer(scheme string) {
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(p.t, err)
	p.do()
}

func (p tab) screenshot(name string) {
	if *screenshots != "" {
		image, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		require.NoError(p.t, err)
		require.NoError(p.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o666))
	}
}
