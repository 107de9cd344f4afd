//go:build ignore

package runtime

// Each task has random streams of its own, whose seed depends only on its position in the tree of go
// statements. So a change of schedule, as in shrinking, does not change what a task draws.

import (
	"internal/abi"
	"unsafe"
)

const settleGolden = 0x9e3779b97f4a7c15

// settleStreams holds the states of several SplitMix64 generators.
type settleStreams struct {
	children uint64
	order    [2]uint64 // These serve select, maps and timer ties. The second is for atomic sections.
	values   [2]uint64 // These serve math/rand and crypto/rand. The second is for atomic sections.
	scratch  uint64    // This replaces all of the above inside a package-level Once.
}

func settleMix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func settleNext(state *uint64) uint64 {
	*state += settleGolden
	return settleMix(*state)
}

func (s *settleStreams) reseed(seed uint64) {
	for _, stream := range [...]*uint64{&s.children, &s.order[0], &s.order[1], &s.values[0], &s.values[1], &s.scratch} {
		*stream = settleNext(&seed)
	}
}

func (task *settleTask) drawChildSeed() uint64 { return task.draw(&task.children) }

func (task *settleTask) drawOrder() uint64 { return task.draw(&task.order[min(task.atomicDepth, 1)]) }

func (task *settleTask) drawValue() uint64 { return task.draw(&task.values[min(task.atomicDepth, 1)]) }

func (task *settleTask) draw(stream *uint64) uint64 {
	if task.inGlobalOnce {
		stream = &task.scratch
	}
	return settleNext(stream)
}

// settleRand replaces rand for math/rand and hash/maphash.
//
//go:linkname settleRand
func settleRand() uint64 {
	if task := settleGetTaskOrController(); task != nil {
		return task.drawValue()
	}
	return rand()
}

// settleFill fills b for crypto/rand and returns true, if the caller is in a simulation.
//
//go:linkname settleFill
func settleFill(b []byte) bool {
	task := settleGetTaskOrController()
	if task == nil {
		return false
	}
	var word uint64
	for i := range b {
		if i%8 == 0 {
			word = task.drawValue()
		}
		b[i], word = byte(word), word>>8
	}
	return true
}

// settleGetV7State returns the variables in which uuid.NewV7 keeps its state. A simulation has its
// own.
//
//go:linkname settleGetV7State
func settleGetV7State(secs, stamp *uint64) (_, _ *uint64) {
	if task := settleGetTaskOrController(); task != nil {
		return &task.sim.lastV7[0], &task.sim.lastV7[1]
	}
	return secs, stamp
}

// settleDrawSelectIndex replaces cheaprandn in select.
func settleDrawSelectIndex(n uint32) uint32 {
	if task := settleGetTaskOrController(); task != nil {
		return uint32(task.drawOrder() >> 32 * uint64(n) >> 32)
	}
	return cheaprandn(n)
}

// settleDrawMapSalt returns the seed of one range over a map, if the caller is in a simulation.
//
//go:linkname settleDrawMapSalt
func settleDrawMapSalt() (salt uint64, simulated bool) {
	task := settleGetTaskOrController()
	if task == nil {
		return 0, false
	}
	if task.atomicDepth > 0 || settleFindSite(settleOpMap, task.origin) == 0 {
		return settleMix(^task.order[0]), true // The caller may be filling a cache, so the stream must not advance.
	}
	return task.drawOrder(), true
}

// settleReorder gives the next range in ignored code another order than the last.
//
//go:linkname settleReorder
func settleReorder() {
	if task := settleGetTaskOrController(); task != nil && task.atomicDepth == 0 {
		task.drawOrder()
	}
}

// settleRecordKey records that key is being assigned. Addresses differ from run to
// run, so keys that hold one are put in order by when this last happened.
//
//go:linkname settleRecordKey
func settleRecordKey(t *abi.Type, key unsafe.Pointer) {
	task := settleGetTaskOrController()
	if task == nil {
		return
	}
	var h settleKeyHash
	if h.add(t, key); h.hasAddress {
		task.sim.assignmentCount++
		*task.sim.keys.slot(h.sum | 1) = task.sim.assignmentCount
	}
}

// settleOrderKeys returns the order in which to visit an array of n keys. It depends
// on the keys and the salt alone: not on the process, the CPU or the Go version.
//
//go:linkname settleOrderKeys
func settleOrderKeys(t *abi.Type, keys unsafe.Pointer, n int, salt uint64) []int {
	var assignments settleTable[uint64]
	if task := settleGetTaskOrController(); task != nil { // A range may continue after its goroutine was released.
		assignments = task.sim.keys
	}
	ranks := make([]settleRank, n)
	for i := range ranks {
		var h settleKeyHash
		h.add(t, add(keys, uintptr(i)*t.Size_))
		ranks[i] = settleRank{h.sum >> 1, i}
		if when := assignments.get(h.sum | 1); h.hasAddress && when != 0 {
			ranks[i].rank = 1<<63 | when
		}
	}
	// This is heapsort, with each key moved to a random index as it leaves the heap.
	for i := n/2 - 1; i >= 0; i-- {
		settleSiftDown(ranks, i)
	}
	order := make([]int, n)
	for i := range order {
		j := settleNext(&salt) % uint64(i+1)
		order[i] = order[j]
		order[j] = ranks[0].index
		ranks[0], ranks = ranks[len(ranks)-1], ranks[:len(ranks)-1]
		settleSiftDown(ranks, 0)
	}
	return order
}

// settleSampleAddedKeys keeps each index of order with probability 1/2, and maxCount at
// most. It draws from the salt of the range, so it advances none of the task's streams.
//
//go:linkname settleSampleAddedKeys
func settleSampleAddedKeys(order []int, salt *uint64, maxCount int) []int {
	*salt = settleMix(*salt)
	count := 0
	for _, index := range order {
		if count < maxCount && settleNext(salt)&1 != 0 {
			order[count] = index
			count++
		}
	}
	return order[:count]
}

// The next two functions are for sync.Map, which cannot name an abi.Type.

//go:linkname settleRecordAnyKey
func settleRecordAnyKey(key any) { settleRecordKey(abi.TypeFor[any](), unsafe.Pointer(&key)) }

//go:linkname settleOrderAnyKeys
func settleOrderAnyKeys(keys []any, salt uint64) []int {
	return settleOrderKeys(abi.TypeFor[any](), unsafe.Pointer(unsafe.SliceData(keys)), len(keys), salt)
}

type settleRank struct {
	rank  uint64
	index int
}

func settleSiftDown(heap []settleRank, i int) {
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].rank < heap[child].rank {
			child++
		}
		if heap[i].rank <= heap[child].rank {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}

// A settleKeyHash hashes a comparable value with no secret key.
type settleKeyHash struct {
	sum        uint64
	hasAddress bool
}

func (h *settleKeyHash) word(w uint64) { h.sum = settleMix(h.sum + settleGolden ^ w) }

func (h *settleKeyHash) bytes(s string) {
	h.word(uint64(len(s)))
	for ; len(s) > 0; s = s[min(8, len(s)):] {
		var w uint64
		for i := range min(8, len(s)) {
			w = w<<8 | uint64(s[i])
		}
		h.word(w)
	}
}

func (h *settleKeyHash) add(t *abi.Type, p unsafe.Pointer) {
	switch t.Kind() {
	case abi.String:
		h.bytes(*(*string)(p))
	case abi.Pointer, abi.UnsafePointer, abi.Chan:
		address := *(*uintptr)(p)
		h.hasAddress = h.hasAddress || address != 0
		if address >= firstmoduledata.text && address < firstmoduledata.end {
			address -= firstmoduledata.text // This offset does not depend on the load address.
		}
		h.word(uint64(address))
	case abi.Array:
		array := t.ArrayType()
		for i := range array.Len {
			h.add(array.Elem, add(p, i*array.Elem.Size_))
		}
	case abi.Struct:
		for _, field := range t.StructType().Fields {
			if !field.Name.IsBlank() {
				h.add(field.Typ, add(p, field.Offset))
			}
		}
	case abi.Interface:
		e := (*eface)(p)
		dynamic := e._type
		if dynamic == nil {
			return
		}
		if len(t.InterfaceType().Methods) > 0 {
			dynamic = (*iface)(p).tab.Type
		}
		h.bytes(toRType(dynamic).string())
		h.bytes(toRType(dynamic).pkgpath())
		if dynamic.IsDirectIface() {
			h.add(dynamic, unsafe.Pointer(&e.data))
		} else {
			h.add(dynamic, e.data)
		}
	default:
		h.bytes(unsafe.String((*byte)(p), t.Size_))
	}
}
