package patch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/rt"
)

// constantPackages lists the standard packages whose added files use the shared constants.
var constantPackages = []string{"runtime", "sync"}

// formatConstants declares the numbers on which the library, the runtime and package
// sync must agree. The standard library cannot import them.
func formatConstants() string {
	var declarations strings.Builder
	writeConstants(&declarations, map[string]record.SyncOp{
		"OpYield": record.YieldOp, "OpGosched": record.GoschedOp, "OpGo": record.GoOp,
		"OpSend": record.SendOp, "OpRecv": record.ReceiveOp, "OpClose": record.CloseOp, "OpSelect": record.SelectOp,
		"OpLock": record.LockOp, "OpUnlock": record.UnlockOp, "OpRLock": record.RLockOp, "OpRUnlock": record.RUnlockOp,
		"OpCond": record.CondOp, "OpWaitGroup": record.WaitGroupOp, "OpOnce": record.OnceOp, "OpAtomic": record.AtomicOp,
		"OpTimer": record.TimerOp, "OpLen": record.LenOp, "OpMap": record.MapOp,
	})
	writeConstants(&declarations, map[string]rt.Stop{
		"StopParked": rt.Parked, "StopBlocked": rt.Blocked, "StopIdle": rt.Idle, "StopExited": rt.Exited,
		"StopPanicked": rt.Panicked, "StopCPUTimeout": rt.CPUTimeout, "StopWaitTimeout": rt.WaitTimeout,
		"StopCalledExit": rt.CalledExit, "StopOverflowed": rt.Overflowed,
	})
	writeConstants(&declarations, map[string]rt.Dependency{
		"NoDependency": rt.NoDependency, "LeftGoroutine": rt.LeftGoroutine,
		"MetEarlierGoroutine": rt.MetEarlierGoroutine, "InterruptedGoroutine": rt.InterruptedGoroutine,
	})
	// These are the kinds of lock hold, and the other state that package sync reverts for a killed goroutine.
	writeConstants(&declarations, map[string]uint8{"Mutex": 0, "Write": 1, "Read": 2, "WaitGroup": 3})
	return declarations.String()
}

func writeConstants[N ~uint8](declarations *strings.Builder, values map[string]N) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(declarations, "const settle%s = %d\n", name, uint8(values[name]))
	}
}
