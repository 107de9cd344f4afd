package control

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	runProbe     = "go test -v -run Probe ./probe"
	fullDefault  = "level=full variant=default"
	plainDefault = "level=plain variant=default"
)

func TestGoTestHasFullControl(t *testing.T) {
	m := newUserModule(t)
	const listFiles = "find . -type f | sort | xargs cksum"
	filesBefore := m.run(0, listFiles)

	output := m.run(0, "go test -v -run 'Probe|Synctest' ./probe", fullDefault, "--- PASS: TestSynctest")
	require.Equal(t, 1, strings.Count(output, "init of early"), output)
	require.Equal(t, 1, strings.Count(output, "start of TestMain"), output)
	require.NotContains(t, output, "runs pass", "synctest.Test was explored")
	require.NoFileExists(t, m.findSubmatch(`executable=(.*)`, output))
	require.Equal(t, filesBefore, m.run(0, listFiles))

	m.run(0, "cd probe; go test -run Child", fullDefault)
	m.run(0, "go test -v -run Workers ./probe", "2 runs pass", "full control")
	m.run(0, "go test -json -count=2 -run Probe ./probe", fullDefault, `"Action":"pass"`)
	m.run(1, "cd probe; go test -run Exits", "exit status 3")

	m.writeFile("probe/variant.go", strings.ReplaceAll(m.readFile("probe/variant.go"), "default", "edited"))
	m.run(0, runProbe, "level=full variant=edited")
}

func TestRebuildIsSameProgram(t *testing.T) {
	m := newUserModule(t)
	m.writeOverlay("probe/variant.go", "default", "overlaid")
	m.writeFile("wrapper.sh", "#!/bin/sh\n\"$@\"\n")
	m.writeFile("toolexec.sh", `#!/bin/sh
case "$1 $2" in *link\ -V=full) ;; *link\ *) tool=$1; shift; exec "$tool" -X=example.com/user/probe.variant=wrapped "$@" ;; esac
exec "$@"
`)
	for _, test := range []struct{ name, script, expectedVariant string }{
		{"tags", runProbe + " -tags tagged", "tagged"},
		{"overlay", runProbe + " -overlay overlay.json", "overlaid"},
		{"overlay in GOFLAGS", "GOFLAGS='-vet=off -overlay=overlay.json' " + runProbe, "overlaid"},
		{"ldflags", runProbe + ` -ldflags "-X 'example.com/user/probe.variant=two words'"`, "two words"},
		{"gcflags without a pattern", "go test -v -gcflags='-N -l' -run Probe ./probe ./plainlib", "default"},
		{"file arguments", "go test -v -run Probe probe/probe_test.go probe/probe.go probe/variant_tagged.go", "tagged"},
		{"directory flag", "cd ..; go -C user test -v -run Probe ./probe", "default"},
		{"symbolic link", "ln -s user ../link; cd ../link; " + runProbe + " -count=1", "default"},
		{"profile", runProbe + " -cpuprofile ../cpu.out -o ../probe.test", "default"},
		{"exec", runProbe + ` -tags tagged -exec "$PWD/wrapper.sh"`, "tagged"},
		{"toolexec", runProbe + ` -toolexec "$PWD/toolexec.sh" -ldflags=-X=main.unused=1`, "wrapped"},
		{"modfile", `mv go.mod other.mod; cp go.sum other.sum; trap 'mv other.mod go.mod' EXIT
			echo 'module example.com/user' >go.mod; ` + runProbe + " -modfile other.mod -count=1", "default"},
		{"workspace", "cd ..; go work init user; trap 'rm go.work' EXIT; go test -v -count=1 -run Probe ./user/probe", "default"},
		{"vendor", "go mod vendor; go mod edit -replace " + settleModule + "=../absent\n" +
			"sed -i 's|=> .*|=> ../absent|' vendor/modules.txt; GOPROXY=off " + runProbe, "default"},
	} {
		t.Run(test.name, func(t *testing.T) {
			userModule{t, m.directory}.run(0, test.script, "level=full variant="+test.expectedVariant+"\n")
		})
	}
}

// Which packages are instrumented, and the reported percentage, depend on all packages of the command.
func TestCoverageEqualsThatOfPlainControl(t *testing.T) {
	m := newUserModule(t)
	for _, flags := range []string{"-covermode=count", "-coverpkg=./..."} {
		script := "go test -run Probe -coverprofile=../cover.out ./probe ./other ./plainlib " + flags +
			" >../output.txt 2>&1; grep -o 'coverage: .*' ../output.txt; sort ../cover.out"
		expected := m.run(0, "SIM_CONTROL=plain "+script, "probe/probe.go", "other/other.go")
		require.Equal(t, expected, m.run(0, "SIM_CONTROL=full "+script))
	}
}

func TestResultCacheDependsOnLevel(t *testing.T) {
	m := newUserModule(t)
	m.run(0, runProbe, fullDefault)
	m.run(0, runProbe, fullDefault, "(cached)")
	m.run(0, "SIM_CONTROL=plain "+runProbe, plainDefault)
	m.run(1, "SIM_CONTROL=ful "+runProbe, `SIM_CONTROL="ful": expected auto, plain or full`)

	for range 2 { // Without a build ID, the rebuild has no proof.
		require.NotContains(t, m.run(0, runProbe+" -ldflags=-buildid=", plainDefault), "(cached)")
	}
}

func TestPrebuiltBinaryIsNotRebuilt(t *testing.T) {
	m := newUserModule(t)
	m.run(0, "go test -c -o stock.test ./probe; settle test -c -o patched.test ./probe")
	m.run(0, "./stock.test -test.run Probe -test.paniconexit0", plainDefault)
	m.run(1, "SIM_CONTROL=full ./stock.test", "a prebuilt binary is never rebuilt", "settle test -c")
	m.run(0, "SIM_CONTROL=full ./patched.test -test.run Probe", fullDefault)
	m.run(1, "SIM_CONTROL=plain ./patched.test", "was built with the runtime patch")
}

func TestFallbackStatesItsReason(t *testing.T) {
	m := newUserModule(t)
	const withoutGo = " -count=1 -exec 'env PATH=/absent'"
	m.run(0, "cd probe; go test -run Probe"+withoutGo, plainDefault, "Plain control is in use because no go command is on the PATH")
	m.run(1, "SIM_CONTROL=full "+runProbe+withoutGo, "SIM_CONTROL=full does not allow a fallback", "no go command")

	// The wrapper edits a file between the stock build and the rebuild.
	m.writeFile("edit.sh", "#!/bin/sh\necho '// edited' >>variant.go\nsed -i 's/\"default\"/\"edited\"/' variant.go\nexec \"$@\"\n")
	const withEdit = ` -exec "$PWD/edit.sh"`
	m.run(0, "go test -run Probe ./probe"+withEdit, "example.com/user/probe has only plain control because", "a file was edited")

	output := m.run(0, "sed -i 's/\"edited\"/\"default\"/' probe/variant.go; go test -v -run 'Child|Nested' ./probe"+withEdit,
		plainDefault, "level=full variant=tagged")
	require.Equal(t, 1, strings.Count(output, "settle: Plain control is in use"), "a child process tried to rebuild:\n%s", output)
}

// With its ancestors hidden, the rebuild has only what it has on a system without /proc.
func TestRebuildWithoutParentCommand(t *testing.T) {
	m := newUserModule(t)
	m.writeFile("nest.sh", "#!/bin/sh\nn=$1; shift\nif [ $n = 0 ]; then \"$@\"; else \"$0\" $((n-1)) \"$@\"; fi\nexit $?\n")
	const nested = ` -exec "$PWD/nest.sh 10"`
	m.run(0, runProbe+" -tags tagged"+nested, "level=full variant=tagged")
	m.writeOverlay("probe/variant.go", "default", "overlaid")
	m.run(0, runProbe+" -overlay overlay.json"+nested, "level=plain variant=overlaid", "does not reproduce the running binary")
}

func TestReplayCommandRepeatsTheBuild(t *testing.T) {
	m := newUserModule(t)
	m.writeOverlay("probe/variant_tagged.go", `"tagged"`, `"overlaid"`)
	for level, prefix := range map[string]string{"full": "", "plain": "SIM_CONTROL=plain "} {
		output := m.run(1, "rm -rf probe/testdata; "+prefix+"go test -tags tagged -overlay overlay.json -run Fails ./probe")
		replay := m.findSubmatch(`replay: (`+prefix+`go test .*)`, output)
		m.run(1, replay, "replayed from", "failure in variant overlaid", level+" control")
	}
}

func TestSettleTest(t *testing.T) {
	m := newUserModule(t)
	m.writeOverlay("bubble/bubble_test.go", "original", "overlaid")
	m.run(0, "export GOFLAGS='-vet=off -overlay=overlay.json'; settle test -v ./bubble", "source=overlaid", "runs pass")
	m.run(0, "export SIM_CONTROL=plain; settle test -v -run Probe ./probe", plainDefault)
}

func TestSelfCheck(t *testing.T) {
	m := newUserModule(t)
	const runSelfCheck = "go run " + settleModule + "/internal/control/selfcheck"
	m.run(0, "go build -o settle "+settleModule+`/cmd/settle; GOFLAGS="$(./settle goflags)" `+runSelfCheck)
	m.run(1, runSelfCheck, "built without the runtime patch")
}

// BenchmarkWarmRun compares go test, with its rebuild, to settle test as a module's tool.
func BenchmarkWarmRun(b *testing.B) {
	for _, state := range []string{"unchanged", "edited"} {
		b.Run(state, func(b *testing.B) {
			m := newUserModule(b)
			m.run(0, "go mod edit -tool "+settleModule+"/cmd/settle")
			source, editCount := m.readFile("probe/probe.go"), 0
			measure := func(command string) time.Duration {
				if state == "edited" {
					editCount++
					m.writeFile("probe/probe.go", fmt.Sprintf("%s\nvar edit = %d\n", source, editCount))
				}
				start := time.Now()
				m.run(0, command+" -count=1 -v -run Probe ./probe", fullDefault)
				return time.Since(start)
			}
			const automatic, explicit = "go test", "go tool settle test"
			measure(automatic)
			measure(explicit)
			var automaticTime, explicitTime time.Duration
			for b.Loop() {
				automaticTime += measure(automatic)
				explicitTime += measure(explicit)
			}
			b.ReportMetric(float64(automaticTime)/float64(b.N), "ns/op")
			b.ReportMetric(float64(automaticTime)/float64(explicitTime), "x-settle-test")
		})
	}
}
