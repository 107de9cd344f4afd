//go:build ignore

package maps

// A small map keeps its keys in insertion order, so in a simulation only the first
// index needs a seed, and that also decides whether an added entry is visited. A large
// map keeps them in the order of a hash that differs between processes, so a range
// iterates over a snapshot, and then over a seeded sample of the entries added since.

import (
	"internal/abi"
	"unsafe"
)

//go:linkname settleDrawMapSalt runtime.settleDrawMapSalt
func settleDrawMapSalt() (salt uint64, simulated bool)

//go:linkname settleRecordKey runtime.settleRecordKey
//go:noescape
func settleRecordKey(t *abi.Type, key unsafe.Pointer)

//go:linkname settleOrderKeys runtime.settleOrderKeys
func settleOrderKeys(t *abi.Type, keys unsafe.Pointer, n int, salt uint64) []int

//go:linkname settleSampleAddedKeys runtime.settleSampleAddedKeys
func settleSampleAddedKeys(order []int, salt *uint64, maxCount int) []int

// settleSnapshotted in Iter.dirIdx says that Iter.group points to a settleSnapshot.
// The compiler knows the layout of Iter, so it can have no field of its own.
const settleSnapshotted = -2

type settleSnapshot struct {
	keys  unsafe.Pointer
	elems []unsafe.Pointer // These are for keys such as NaN, which cannot be looked up.
	order []int            // The indexes that remain to be visited.

	salt          uint64
	knownKeys     *Map // The keys of the earlier snapshots of this range; nil during the first.
	maxAddedCount int  // How many more added entries the range may visit. It makes the range end.
}

func settleAssign(t *abi.MapType, key unsafe.Pointer) {
	if t.Key.Pointers() {
		settleRecordKey(t.Key, key)
	}
}

func settleAssignPointer(t *abi.MapType, key unsafe.Pointer) {
	settleRecordKey(t.Key, unsafe.Pointer(&key))
}

func (it *Iter) settleInit() {
	salt, simulated := settleDrawMapSalt()
	if !simulated {
		return
	}
	it.entryOffset = salt
	if it.dirIdx < 0 {
		return
	}
	s := &settleSnapshot{salt: salt, maxAddedCount: max(int(it.m.used), abi.MapGroupSlots)}
	s.copyKeys(it.typ, it.m)
	it.dirIdx, it.group.data = settleSnapshotted, unsafe.Pointer(s)
}

// settleNewStockIter returns an iterator over the large map m that is in hash order.
func settleNewStockIter(t *abi.MapType, m *Map) Iter {
	return Iter{typ: t, m: m, globalDepth: m.globalDepth, clearSeq: m.clearSeq}
}

func (s *settleSnapshot) getKey(t *abi.MapType, index int) unsafe.Pointer {
	return unsafe.Add(s.keys, uintptr(index)*t.Key.Size_)
}

// copyKeys replaces the snapshot with the keys of m that are not in knownKeys.
func (s *settleSnapshot) copyKeys(t *abi.MapType, m *Map) {
	count := int(m.used)
	s.keys, s.elems = newarray(t.Key, count), make([]unsafe.Pointer, 0, count)
	it := settleNewStockIter(t, m)
	for it.Next(); it.key != nil && len(s.elems) < count; it.Next() {
		if s.knownKeys != nil {
			if _, known := s.knownKeys.Get(t, it.key); known || !t.Key.Equal(it.key, it.key) {
				continue
			}
		}
		typedmemmove(t.Key, s.getKey(t, len(s.elems)), it.key)
		s.elems = append(s.elems, it.elem)
	}
	s.order = settleOrderKeys(t.Key, s.keys, len(s.elems), s.salt)
}

// coversKeys reports whether the keys of m, in hash order, are a subsequence of the
// snapshot. That proves in linear time, and without allocating, that none was added.
func (s *settleSnapshot) coversKeys(t *abi.MapType, m *Map) bool {
	it, index := settleNewStockIter(t, m), 0
	for it.Next(); it.key != nil; it.Next() {
		for index < len(s.elems) && !t.Key.Equal(it.key, s.getKey(t, index)) {
			index++
		}
		if index++; index > len(s.elems) {
			return false
		}
	}
	return true
}

// sampleAddedKeys replaces the snapshot with some of the keys that were added to m
// since it was taken, and reports whether it chose any.
func (s *settleSnapshot) sampleAddedKeys(t *abi.MapType, m *Map) bool {
	if s.maxAddedCount == 0 || m.used == 0 || s.coversKeys(t, m) {
		return false
	}
	if s.knownKeys == nil {
		s.knownKeys = NewEmptyMap()
	}
	for index := range s.elems {
		s.knownKeys.PutSlot(t, s.getKey(t, index))
	}
	s.copyKeys(t, m)
	s.order = settleSampleAddedKeys(s.order, &s.salt, s.maxAddedCount)
	s.maxAddedCount -= len(s.order)
	return len(s.order) > 0
}

func (it *Iter) settleNext() {
	s := (*settleSnapshot)(it.group.data)
	for len(s.order) > 0 || s.sampleAddedKeys(it.typ, it.m) {
		index := s.order[0]
		s.order = s.order[1:]
		key := s.getKey(it.typ, index)
		var found bool
		if it.key, it.elem, found = it.m.getWithKey(it.typ, key); found {
			return
		}
		if it.clearSeq == it.m.clearSeq && !it.typ.Key.Equal(key, key) {
			it.key, it.elem = key, s.elems[index]
			return
		}
	}
	it.key, it.elem, s.maxAddedCount = nil, nil, 0
}
