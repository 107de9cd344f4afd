//go:build settle_dependencies

package main

// settle test links sim into tests that do not import it. This import, which no
// build includes, makes go get -tool, go mod tidy and go mod vendor provide for that.
import _ "github.com/settlesim/settle/sim"
