//go:build ignore

package log

import (
	"os"
	_ "unsafe"
)

//go:linkname settleIsSimulated runtime.settleIsSimulated
func settleIsSimulated() bool

//go:linkname settleExitProcess runtime.settleExitProcess
func settleExitProcess(status int, message string)

// settleFatal is Fatal inside a simulation, where message also goes into the failure. It does not return.
func (l *Logger) settleFatal(message string) {
	l.output(0, 3, func(b []byte) []byte { return append(b, message...) })
	settleExitProcess(1, message)
	os.Exit(1)
}
