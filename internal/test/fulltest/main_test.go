package fulltest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/settlesim/settle/internal/rt"
)

func TestMain(m *testing.M) {
	if !rt.Patched() {
		fmt.Println("skipped: these tests need full control; run them with: go tool settle test")
		return
	}
	m.Run()
}

const childEnv = "FULLTEST_CHILD"

// runInChild runs the calling test again in a process of its own, for a test that
// fails on purpose or leaves something behind. There it calls body and skips the rest.
func runInChild(t *testing.T, body func(), env ...string) (output string, passed bool) {
	t.Helper()
	if os.Getenv(childEnv) != "" {
		body()
		t.SkipNow()
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.timeout=5m", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Dir, cmd.Env = t.TempDir(), append(append(os.Environ(), childEnv+"=1"), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err == nil
}

// requirePassInChild fails the test unless body passes in a child.
func requirePassInChild(t *testing.T, body func(), env ...string) (output string) {
	t.Helper()
	output, passed := runInChild(t, body, env...)
	if !passed {
		t.Fatalf("with %v:\n%s", env, output)
	}
	return output
}

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("expected %q in:\n%s", part, text)
		}
	}
}
