package outbox_test

import (
	"testing"

	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }
