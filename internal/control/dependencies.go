//go:build settle_dependencies

package control

// No build includes these imports. They make go mod vendor copy the commands that a rebuild runs.
import (
	_ "github.com/settlesim/settle/internal/control/rebuild"
	_ "github.com/settlesim/settle/internal/control/selfcheck"
)
