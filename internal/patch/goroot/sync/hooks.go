//go:build ignore

package sync

import (
	"internal/race"
	isync "internal/sync"
	"unsafe"
)

type settleOnceFrame = struct {
	Outer unsafe.Pointer
	First bool
}

//go:linkname runtime_settlePoint runtime.settlePoint
//go:noescape
func runtime_settlePoint(op uint8, object unsafe.Pointer) bool

//go:linkname settleAddAtomicDepth runtime.settleAddAtomicDepth
func settleAddAtomicDepth(delta int32)

//go:linkname settleIsSimulated runtime.settleIsSimulated
func settleIsSimulated() bool

//go:linkname settleAcquire runtime.settleAcquire
func settleAcquire(addr unsafe.Pointer, kind uint8)

//go:linkname settleRelease runtime.settleRelease
func settleRelease(addr unsafe.Pointer, kind uint8) (unheld, unlocked bool)

//go:linkname settleExitIfFrozen runtime.settleExitIfFrozen
func settleExitIfFrozen()

//go:linkname settleCanTryLock runtime.settleCanTryLock
func settleCanTryLock(addr unsafe.Pointer, kind uint8) bool

//go:linkname settleRecordTryLock runtime.settleRecordTryLock
func settleRecordTryLock(addr unsafe.Pointer, kind uint8)

//go:linkname settleSetUndo runtime.settleSetUndo
func settleSetUndo(undo func(kind uint8, addr unsafe.Pointer))

//go:linkname settleEnterOnce runtime.settleEnterOnce
func settleEnterOnce(once unsafe.Pointer, shared bool) settleOnceFrame

//go:linkname settleLeaveOnce runtime.settleLeaveOnce
func settleLeaveOnce(settleOnceFrame)

//go:linkname settleGetPoolItems runtime.settleGetPoolItems
func settleGetPoolItems(pool unsafe.Pointer) (items *[]any, simulated bool)

//go:linkname settleDrawMapSalt runtime.settleDrawMapSalt
func settleDrawMapSalt() (salt uint64, simulated bool)

//go:linkname settleRecordAnyKey runtime.settleRecordAnyKey
func settleRecordAnyKey(key any)

//go:linkname settleOrderAnyKeys runtime.settleOrderAnyKeys
func settleOrderAnyKeys(keys []any, salt uint64) []int

//go:linkname settleSampleAddedKeys runtime.settleSampleAddedKeys
func settleSampleAddedKeys(order []int, salt *uint64, maxCount int) []int

func settlePoint[T any](op uint8, object *T) {
	runtime_settlePoint(op, unsafe.Pointer(object))
}

func init() { settleSetUndo(settleUndo) }

// settleUndo reverts what a killed goroutine did to a lock or a WaitGroup. The program may have
// overwritten either since.
//
//go:nocheckptr
func settleUndo(kind uint8, addr unsafe.Pointer) {
	switch rw := (*RWMutex)(addr); kind {
	case settleMutex:
		m := (*Mutex)(addr)
		m.mu.TryLock()
		m.mu.Unlock()
	case settleWrite:
		if rw.readerCount.Load() < 0 {
			rw.Unlock()
		}
	case settleRead:
		if n := rw.readerCount.Load(); n != 0 && n != -rwmutexMaxReaders {
			rw.RUnlock()
		}
	case settleWaitGroup:
		wg := (*WaitGroup)(unsafe.Add(addr, -int(unsafe.Offsetof(WaitGroup{}.sema))))
		for state := wg.state.Load(); uint32(state) != 0 && !wg.state.CompareAndSwap(state, state-1); {
			state = wg.state.Load()
		}
	}
}

func (m *Mutex) settleLock() { settleAcquire(unsafe.Pointer(m), settleMutex) }

// settleUnlock reports whether the runtime has done the real Unlock. It fails before
// the real Unlock would, since that leaves the lock broken for later runs.
func (m *Mutex) settleUnlock() bool {
	unheld, unlocked := settleRelease(unsafe.Pointer(m), settleMutex)
	if unheld && m.mu.TryLock() {
		m.mu.Unlock()
		fatal("sync: unlock of unlocked mutex")
	}
	return unlocked
}

func (rw *RWMutex) settleUnlock() bool {
	unheld, unlocked := settleRelease(unsafe.Pointer(rw), settleWrite)
	if unheld && rw.readerCount.Load() >= 0 {
		fatal("sync: Unlock of unlocked RWMutex")
	}
	return unlocked
}

func (rw *RWMutex) settleRUnlock() bool {
	unheld, unlocked := settleRelease(unsafe.Pointer(rw), settleRead)
	if unheld {
		if n := rw.readerCount.Load(); n == 0 || n == -rwmutexMaxReaders {
			fatal("sync: RUnlock of unlocked RWMutex")
		}
	}
	return unlocked
}

func (m *Mutex) settleTryLock() bool {
	ok := settleCanTryLock(unsafe.Pointer(m), settleMutex) && m.mu.TryLock()
	if ok {
		settleRecordTryLock(unsafe.Pointer(m), settleMutex)
	}
	return ok
}

func settleSemacquireWaitGroup(sema *uint32, durable bool) {
	if race.Enabled && settleIsSimulated() {
		race.Enable()
		defer race.Disable()
	}
	runtime_SemacquireWaitGroup(sema, durable)
}

// settleDo is Do. If shared, the Once was made outside any simulation.
func (o *Once) settleDo(shared bool, f func()) {
	settlePoint(settleOpOnce, o)
	if !o.done.Load() {
		o.settleDoSlow(shared, f)
	}
}

func (o *Once) settleDoSlow(shared bool, f func()) {
	defer settleLeaveOnce(settleEnterOnce(unsafe.Pointer(o), shared))
	o.doSlow(f)
}

func (p *Pool) settlePut(x any) (simulated bool) {
	items, simulated := settleGetPoolItems(unsafe.Pointer(p))
	if items != nil && x != nil {
		if race.Enabled {
			race.ReleaseMerge(poolRaceAddr(x))
		}
		*items = append(*items, x)
	}
	return simulated
}

func (p *Pool) settleGet() (x any, simulated bool) {
	items, simulated := settleGetPoolItems(unsafe.Pointer(p))
	if items != nil && len(*items) > 0 {
		last := len(*items) - 1
		x, *items = (*items)[last], (*items)[:last]
		if race.Enabled {
			race.Acquire(poolRaceAddr(x))
		}
	} else if simulated && p.New != nil {
		x = p.New()
	}
	return x, simulated
}

// settleRange is Range in an order that follows the seed. As in the real one, each
// visit sees the map as it is by then, and a key that is added meanwhile may be visited.
func (m *Map) settleRange(f func(key, value any) bool) (simulated bool) {
	salt, simulated := settleDrawMapSalt()
	if !simulated {
		return false
	}
	sampleSalt := salt // Its address escapes, which must not make Range allocate outside a simulation.
	var known isync.HashTrieMap[any, struct{}]
	listNewKeys := func() (keys []any) {
		m.m.Range(func(key, _ any) bool {
			if _, isKnown := known.LoadOrStore(key, struct{}{}); !isKnown && key == key {
				keys = append(keys, key)
			}
			return true
		})
		return keys
	}
	keys := listNewKeys()
	const minAddedCount = 8
	maxAddedCount := max(len(keys), minAddedCount)
	for order := settleOrderAnyKeys(keys, salt); len(order) > 0; maxAddedCount -= len(order) {
		for _, index := range order {
			if value, ok := m.Load(keys[index]); ok && !f(keys[index], value) {
				return true
			}
		}
		keys = listNewKeys()
		order = settleSampleAddedKeys(settleOrderAnyKeys(keys, salt), &sampleSalt, maxAddedCount)
	}
	return true
}
