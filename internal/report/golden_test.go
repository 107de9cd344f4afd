package report_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

var update = flag.Bool("update", false, "write the golden files, with SIM_CONTROL=plain and again with SIM_CONTROL=full")

// unstable matches what depends on the search's random choices, or on a library's version.
var unstable = regexp.MustCompile(`found in run .*|(?:engine|errgroup)\.go:\d+`)

func TestGolden(t *testing.T) {
	for _, test := range []struct {
		name     string
		level    record.Level
		scenario func(*sim.Sim)
	}{
		{"crash", record.Plain, shipping(true, 0)},
		{"fault", record.Plain, shipping(false, 0.2)},
		{"polling", record.Plain, polling},
		{"logging", record.Plain, logging},
		{"deadlock", record.Plain, deadlock},
		{"panic", record.Plain, panicking},
		{"hostile", record.Plain, hostile},
		{"long", record.Plain, long},
		{"counting", record.Plain, counting},
		{"logging-full", record.Full, logging},
		{"lost-update", record.Full, lostUpdate},
		{"library", record.Full, inLibrary},
		{"lock-cycle", record.Full, lockCycle},
	} {
		t.Run(test.name, func(t *testing.T) {
			if test.level != sched.Control() {
				t.Skipf("it is for %s control", test.level)
			}
			r := sim.Search(t, test.scenario, sim.Seed(1), sim.Stall(0))
			require.NotNil(t, r.Failure, r.Text)
			actual, path := unstable.ReplaceAllString(r.Text, "…"), filepath.Join("testdata", test.name+".golden")
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(actual), 0o666))
			}
			expected, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, string(expected), actual, "if that is intended, run the test with -update")
		})
	}
}
