package probe

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"testing/synctest"

	_ "example.com/user/early"
	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) {
	fmt.Println("start of TestMain")
	m.Run()
}

func TestProbe(t *testing.T) {
	summary := sim.Search(t, func(*sim.Sim) {}, sim.Runs(1)).Text
	level := regexp.MustCompile(`, (\w+) control`).FindStringSubmatch(summary)[1]
	executable, _ := os.Executable()
	fmt.Printf("level=%s variant=%s\nexecutable=%s\n", level, getVariant(), executable)
}

func TestSynctest(t *testing.T) {
	synctest.Test(t, func(*testing.T) {})
}

func TestFails(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) { s.Errorf("failure in variant %s", getVariant()) })
}

func TestExits(*testing.T) { os.Exit(3) }

// TestChild starts the binary with its own arguments, as the fuzzer does.
func TestChild(t *testing.T) {
	runCommand(t, os.Args[0], append(os.Args[1:], "-test.run=Probe", "-test.testlogfile=")...)
}

func TestNested(t *testing.T) {
	t.Setenv("GOFLAGS", "")
	runCommand(t, "go", "test", "-vet=off", "-tags=tagged", "-run=Probe")
}

func runCommand(t *testing.T, name string, args ...string) {
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
}

func TestWorkers(t *testing.T) { sim.Check(t, func(*sim.Sim) {}, sim.Runs(2), sim.FreshProcess()) }
