// Package early has an import path that sorts before Settle's, and few imports,
// so it is initialized as soon as any package with side effects can be.
package early

import "os"

func init() { _, _ = os.Stdout.WriteString("init of early\n") }
