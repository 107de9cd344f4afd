//go:build ignore

package runtime

// A heap walk finds what package-level variables reach, or hashes what a closure reaches.

import (
	"internal/goarch"
	"unsafe"
)

type settleWalk struct {
	seen    settleTable[uint8]
	pending []uintptr
	targets []uintptr // These are the objects to which the one being scanned points.
	sum     uint64    // If hash is set, it covers the contents of all objects reached.
	hash    bool
}

// These are the values of settleWalk.seen.
const (
	settleReached  = 1 + iota
	settleBoundary // The walk does not enter this object.
	settleOwner    // The walk enters neither this object nor any that points to it.
)

// run calls roots and follows what it visits, with the world stopped and no
// collection under way. It keeps out of the scheduler's own structures, through
// which every goroutine can be reached.
func (w *settleWalk) run(roots func()) {
	stw := stopTheWorldGC(stwWriteHeapDump)
	forEachGRace(func(gp *g) { w.addBoundary(unsafe.Pointer(gp)) })
	for mp := allm; mp != nil; mp = mp.alllink {
		w.addBoundary(unsafe.Pointer(mp))
	}
	for _, pp := range allp {
		w.addBoundary(unsafe.Pointer(pp))
	}
	roots()
	for len(w.pending) > 0 {
		base := w.pending[len(w.pending)-1]
		w.pending = w.pending[:len(w.pending)-1]
		w.scan(base)
	}
	startTheWorldGC(stw)
}

func (w *settleWalk) scan(base uintptr) {
	span := spanOfUnchecked(base)
	if w.hash {
		h := settleKeyHash{sum: w.sum}
		h.bytes(unsafe.String((*byte)(unsafe.Pointer(base)), span.elemsize))
		w.sum = h.sum
	}
	if span.spanclass.noscan() {
		return
	}
	w.targets = w.targets[:0]
	for pointers := span.typePointersOfUnchecked(base); ; {
		var slot uintptr
		if pointers, slot = pointers.next(base + span.elemsize); slot == 0 {
			break
		}
		if target := settleFindObject(*(*uintptr)(unsafe.Pointer(slot))); target != 0 {
			if w.seen.get(uint64(target)) == settleOwner {
				return
			}
			w.targets = append(w.targets, target)
		}
	}
	for _, target := range w.targets {
		w.visit(target)
	}
}

// settleFindObject returns the start of the heap object that p points into, or 0.
func settleFindObject(p uintptr) uintptr {
	span := spanOfHeap(p)
	if span == nil {
		return 0
	}
	return span.base() + span.objIndex(p)*span.elemsize
}

func (w *settleWalk) visit(p uintptr) {
	if base := settleFindObject(p); base != 0 {
		if seen := w.seen.slot(uint64(base)); *seen == 0 {
			*seen = settleReached
			w.pending = append(w.pending, base)
		}
	}
}

func (w *settleWalk) addBoundary(p unsafe.Pointer) { w.mark(p, settleBoundary) }

func (w *settleWalk) mark(p unsafe.Pointer, as uint8) {
	if base := settleFindObject(uintptr(p)); base != 0 {
		*w.seen.slot(uint64(base)) = as
	}
}

func (w *settleWalk) markAll(pointers []any, as uint8) {
	for i := range pointers {
		w.mark(efaceOf(&pointers[i]).data, as)
	}
}

// isReached is false for tiny objects, which share their allocation with unrelated ones.
func (w *settleWalk) isReached(p unsafe.Pointer) bool {
	base := settleFindObject(uintptr(p))
	if base == 0 {
		return settleIsStatic(uintptr(p))
	}
	return w.seen.get(uint64(base)) == settleReached && spanOfUnchecked(base).spanclass != tinySpanClass
}

func (sim *settleSimulation) walkPackageVariables() *settleWalk {
	w := new(settleWalk)
	w.run(func() {
		w.addBoundary(unsafe.Pointer(sim))
		w.addBoundary(unsafe.Pointer(sim.bubble))
		w.markAll(sim.boundaries, settleOwner)
		for _, module := range activeModules() {
			w.visitSegment(module.data, module.edata, module.gcdatamask)
			w.visitSegment(module.bss, module.ebss, module.gcbssmask)
		}
	})
	return w
}

func (w *settleWalk) visitSegment(start, end uintptr, mask bitvector) {
	semaphores := uintptr(unsafe.Pointer(&semtable)) // This table leads to every object on which a goroutine waits.
	for i := uintptr(0); i < (end-start)/goarch.PtrSize; i++ {
		if slot := start + i*goarch.PtrSize; mask.ptrbit(i) != 0 && slot-semaphores >= unsafe.Sizeof(semtable) {
			w.visit(*(*uintptr)(unsafe.Pointer(slot)))
		}
	}
}

// SettleFingerprint returns a hash of all heap memory that root reaches without entering boundaries.
func (*MemStats) SettleFingerprint(root any, boundaries []any) uint64 {
	start := efaceOf(&root).data
	if settleFindObject(uintptr(start)) == 0 {
		return 0
	}
	w := &settleWalk{hash: true}
	w.run(func() {
		w.markAll(boundaries, settleBoundary)
		w.visit(uintptr(start))
	})
	return w.sum
}
