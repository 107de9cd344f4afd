package clitest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// These tests do what a user does between a failure and its fix, in a module that
// has testdata/shop as its one package.

type module struct {
	t   *testing.T
	dir string
}

var buildSettle = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", binDir, "../../../cmd/settle").CombinedOutput()
})

func newModule(t *testing.T) module {
	t.Helper()
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("it pastes commands into sh")
	}
	out, err := buildSettle()
	require.NoError(t, err, "%s", out)
	root, err := filepath.Abs("../../..")
	require.NoError(t, err)

	m := module{t: t, dir: t.TempDir()}
	const path = "github.com/settlesim/settle"
	requirements := regexp.MustCompile(`(?m)^(module|tool) .*`).ReplaceAllString(m.read(root+"/go.mod"), "")
	m.write("go.mod", fmt.Sprintf("module example.com/shop\n%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, path, root))
	m.write("go.sum", m.read(root+"/go.sum"))
	m.write("shop_test.go", m.read(root+"/internal/test/clitest/testdata/shop/shop_test.go"))
	return m
}

func (m module) read(path string) string {
	m.t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(m.dir, path)
	}
	data, err := os.ReadFile(path)
	require.NoError(m.t, err)
	return string(data)
}

func (m module) write(name, text string) {
	require.NoError(m.t, os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o666))
}

func (m module) shell(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir = m.dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SIM_") })
	cmd.Env = append(cmd.Env, "PATH="+binDir+string(os.PathListSeparator)+os.Getenv("PATH"), "TMPDIR="+m.t.TempDir(), "TERM=dumb")
	return cmd
}

func (m module) passes(line string) string {
	m.t.Helper()
	out, err := m.shell(line).CombinedOutput()
	require.NoError(m.t, err, "%s\n%s", line, out)
	return string(out)
}

func (m module) fails(line, saying string) string {
	m.t.Helper()
	out, err := m.shell(line).CombinedOutput()
	require.Error(m.t, err, "%s\n%s", line, out)
	require.Contains(m.t, string(out), saying, line)
	return string(out)
}

// find runs a test that fails, and moves its history to h.json.
func (m module) find(line, saying string) (report string) {
	m.t.Helper()
	report = m.fails(line, saying)
	require.Equal(m.t, extractTraceWords(m.t, report), extractTraceWords(m.t, m.fails(capture(m.t, report, `replay: (.*)`), "replayed from")))
	m.passes(`mv "$(find testdata -name '*.json')" h.json`)
	return report
}

func capture(t *testing.T, text, pattern string) string {
	t.Helper()
	require.Regexp(t, pattern, text)
	return regexp.MustCompile(pattern).FindStringSubmatch(text)[1]
}

// extractTraceWords returns the words of a report's table, without its marks.
func extractTraceWords(t *testing.T, report string) []string {
	t.Helper()
	return slices.DeleteFunc(strings.Fields(capture(t, report, `(?s)#  time(.*FAILS)`)), func(word string) bool { return word == "*" })
}

// eachLevel calls f with a module in which h.json is the history of a failure.
func eachLevel(t *testing.T, f func(m module, goTest, report string)) {
	for _, level := range [][4]string{
		{"plain", "SIM_CONTROL=plain go test", "TestShop", "a parcel is lost"},
		{"full", "go test", "TestCounter", "the total is 1"},
	} {
		t.Run(level[0], func(t *testing.T) {
			m := newModule(t)
			f(m, level[1], m.find(level[1]+" -run "+level[2], level[3]))
		})
	}
}

func TestFromFailureToFix(t *testing.T) {
	eachLevel(t, func(m module, goTest, report string) {
		t := m.t
		m.passes("settle regress h.json > regression_test.go")
		require.Empty(t, m.passes("gofmt -l regression_test.go"))
		regression := m.fails(goTest+" -run Regression", "replayed from the history (")
		require.Equal(t, extractTraceWords(t, report), extractTraceWords(t, regression), m.read("regression_test.go"))
		require.Contains(t, m.passes("FIXED=1 "+goTest+" -v -run Regression"), "the history passes")
		require.Contains(t, m.passes("settle regress h.json"), "Regression2(t *testing.T)")

		m.passes("settle trace h.json > before.trace")
		require.Contains(t, m.passes("settle diff before.trace h.json"), "No event differed")
		require.Regexp(t, `(?m)^-.* FAILS`, m.fails("FIXED=1 settle diff before.trace h.json", "+ h.json passes"))
		require.Regexp(t, `(?m)^\d+ +\* .*(PAUSED|SWITCH)`, m.passes("settle show before.trace"))
		m.passes("settle timeline before.trace -o page.html")
		require.Contains(t, m.read("page.html"), "STOP HERE")
	})
}

func TestFilesOfAReport(t *testing.T) {
	m := newModule(t)
	whole := capture(t, m.fails("go test -run TestLong", "lines left out"), `full report: (.*)`)
	require.Equal(t, 500, strings.Count(m.read(whole), " line "))

	report := m.fails("go test -run TestLong -sim.out=out", "lines left out")
	require.Equal(t, 500, strings.Count(m.read(capture(t, report, `full report: (.*out.TestLong\.txt)`)), " line "))
	require.Contains(t, m.read(capture(t, report, `timeline: (.*out.TestLong\.html)`)), "too long")

	m.passes("FIXED=1 go test -run TestLong -sim.out=out")
	require.Equal(t, "TestLong.json\n", m.passes("ls out"))
}

func TestReplayCommandKeepsTheFlags(t *testing.T) {
	m := newModule(t)
	m.write("shop_test.go", "//go:build tagged\n\n"+m.read("shop_test.go"))
	report := m.fails("go test -tags tagged -short -run TestFlagged -broken", "broken")
	m.fails(capture(t, report, `replay: (.*)`), "replayed from")
	require.Contains(t, m.passes("settle show testdata/sim/TestFlagged/* -- -tags tagged -short -broken"), "assertion in main")
	require.Contains(t, m.passes("settle regress testdata/sim/TestFlagged/*"), "//go:build tagged\n")
}

func TestLogFatalIsHeard(t *testing.T) {
	m := newModule(t)
	m.fails("go test -run TestLogFatal", "the program exited with status 1: last words")
	require.NotContains(t, m.fails("SIM_CONTROL=plain go test -run TestLogFatal", "last words"), "chatter")
}

func TestMisuseOfTheCommands(t *testing.T) {
	m := newModule(t)
	history := func(test, steps string) string {
		return fmt.Sprintf(`{"version": 1, "test": %q, "level": "plain", "steps": [%s]}`, test, steps)
	}
	m.write("gone.json", history("TestGone", ""))
	m.write("fuzz.json", history("FuzzShop", ""))
	m.write("renamed.json", history("TestLong/renamed", ""))
	m.write("lost.json", history("TestFlagged", `{"step": "refund"}`))
	for line, says := range map[string]string{
		"settle show":                          "usage: settle show",
		"settle diff gone.json":                "diff takes 2 arguments",
		"settle show -x gone.json":             "not defined: -x",
		"settle show missing.json":             "cannot read the history",
		"settle timeline go.mod":               "not valid JSON",
		"settle show gone.json":                "did not replay the history",
		"settle show lost.json":                "cannot be replayed",
		"settle regress gone.json":             "there is no func TestGone",
		"settle regress fuzz.json":             "is a fuzz test",
		"settle regress -name 'a b' lost.json": "want the name of a new test function",
		"settle debug lost.json first":         "not the number of an event",
		"go test -run TestLong -sim.trace=t":   "give -sim.replay too",
		"go test -run TestLong -sim.break=0":   "expected the number of an event",
	} {
		m.fails(line, says)
	}
	m.fails("settle regress renamed.json > r_test.go && go test -run Regression", "the history was not replayed")
	if _, err := os.Stat("/proc/self/status"); err == nil {
		m.fails("go test -run TestFlagged -sim.replay=lost.json -sim.break=1", "no debugger is attached")
	}
}

func TestDelve(t *testing.T) {
	if os.Getenv("SETTLE_NEED_DELVE") == "" {
		t.Skip("it needs dlv on the PATH, and builds the standard library twice more; set SETTLE_NEED_DELVE=1")
	}
	eachLevel(t, func(m module, goTest, _ string) {
		t, test := m.t, "TestShop"
		lines := strings.Split(m.read("shop_test.go"), "\n")
		line := slices.IndexFunc(lines, func(l string) bool { return strings.Contains(l, "STOP HERE") }) + 1
		build := goTest
		if goTest == "go test" {
			test, build = "TestCounter", "settle test"
			line += slices.IndexFunc(lines[line:], func(l string) bool { return strings.Contains(l, "STOP HERE") }) + 1
		}
		at := fmt.Sprintf("shop_test.go:%d", line)

		// The last of these is where a task is given the turn by another.
		events := regexp.MustCompile(`(?m)^(\d+) .*`+at+`$`).FindAllStringSubmatch(m.passes("settle show h.json"), -1)
		require.NotEmpty(t, events)
		for _, event := range [][]string{events[0], events[len(events)-1]} {
			out := m.passes(`printf 'print order + 100\ncontinue\nexit\n' | settle debug h.json ` + event[1] + "; true")
			require.Regexp(t, `(?s)stopped at event `+event[1]+`,.*Frame \d+: \S*`+at+`.*\(dlv\) 10\d\n.*replayed from`, out)
		}

		// Held at an ordinary breakpoint for longer than the test's patience, the run fails only as it did.
		m.passes(build + ` -c -o held.test -gcflags='all=-N -l'`)
		out := m.hold(fmt.Sprintf("dlv exec held.test --allow-non-terminal-interactive -- -test.run=%s -sim.replay=h.json", test), at, 4*time.Second)
		require.Regexp(t, `a parcel is lost|the total is 1`, out)
		require.NotContains(t, out, "real time")
	})
}

// hold has Delve stop at a line, and go on after a while.
func (m module) hold(delve, at string, d time.Duration) string {
	cmd := m.shell(delve + " 2>&1")
	commands, err := cmd.StdinPipe()
	require.NoError(m.t, err)
	replies, err := cmd.StdoutPipe()
	require.NoError(m.t, err)
	require.NoError(m.t, cmd.Start())
	defer func() { _ = cmd.Wait() }()
	defer func() { _ = commands.Close() }()

	var out bytes.Buffer
	_, _ = fmt.Fprintf(commands, "break %s\ncontinue\n", at)
	lines, stopped := bufio.NewScanner(io.TeeReader(replies, &out)), false
	for !stopped && lines.Scan() && !strings.Contains(lines.Text(), "Command failed") && !strings.Contains(lines.Text(), "has exited") {
		stopped = strings.Contains(lines.Text(), "[Breakpoint 1]")
	}
	require.True(m.t, stopped, out.String())
	time.Sleep(d)
	_, _ = io.WriteString(commands, "clearall\ncontinue\nexit\n")
	_, _ = io.Copy(&out, replies)
	return out.String()
}
