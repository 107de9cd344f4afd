package record

// A SyncOp numbers one of Go's own operations, before which a task is at a scheduling point.
type SyncOp uint8

// The operations. The patched runtime numbers them in the same order.
const (
	YieldOp SyncOp = iota
	GoschedOp
	GoOp
	SendOp
	ReceiveOp
	CloseOp
	SelectOp
	LockOp
	UnlockOp
	RLockOp
	RUnlockOp
	CondOp
	WaitGroupOp
	OnceOp
	AtomicOp
	TimerOp
	LenOp // LenOp reads the length of a channel.
	MapOp // MapOp is any method of sync.Map.
	// WaitOp is no operation of the program. It anchors the decision after a task has blocked or ended.
	WaitOp

	// SyncOpCount is the number of operations.
	SyncOpCount
)

// String returns the name of the operation. Saved histories hold it, so it never changes.
func (op SyncOp) String() string {
	return [SyncOpCount]string{
		YieldOp: "yield", GoschedOp: "gosched", GoOp: "go", SendOp: "send", ReceiveOp: "receive", CloseOp: "close",
		SelectOp: "select", LockOp: "lock", UnlockOp: "unlock", RLockOp: "rlock", RUnlockOp: "runlock", CondOp: "cond",
		WaitGroupOp: "waitgroup", OnceOp: "once", AtomicOp: "atomic", TimerOp: "timer", LenOp: "len", MapOp: "map", WaitOp: "wait",
	}[op]
}
