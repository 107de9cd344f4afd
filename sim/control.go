package sim

import (
	"testing"

	"github.com/settlesim/settle/internal/control"
	"github.com/settlesim/settle/internal/rt"
)

func init() {
	if testing.Testing() {
		control.Start()
	}
	// settle test links this package into the tests that call synctest.Test, to make each call a search.
	if control.ExploresSynctest() {
		rt.TakeOverSynctest(exploreSynctest)
	}
}
