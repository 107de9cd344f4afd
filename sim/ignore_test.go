package sim_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func TestIgnoredPackageDoesNotChangeDigest(t *testing.T) {
	if sched.Control() != sched.Full {
		t.Skip("locks are scheduling points only under full control")
	}
	// differs reports whether further lock operations in package semaphore change the digest.
	differs := func(options ...sim.Option) bool {
		getDigest := func(operationCount int) string {
			return simtest.Passes(t, 5, func(*sim.Sim) {
				for range operationCount {
					semaphore.NewWeighted(1).TryAcquire(1)
				}
			}, options...).Digest
		}
		return getDigest(1) != getDigest(2)
	}
	require.False(t, differs(sim.IgnorePackages("golang.org/x/sync/semaphore")))
	require.True(t, differs(), "the option must not outlast its search")
	require.False(t, differs(sim.IgnorePackages("golang.org/x/...")))
	require.True(t, differs(sim.IgnorePackages("golang.org/x/sync", "golang.org/x/sync/sema")))
}
