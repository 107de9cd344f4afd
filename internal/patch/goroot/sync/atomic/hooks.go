//go:build ignore

package atomic

import "unsafe"

//go:linkname settlePoint runtime.settleAtomicPoint
//go:noescape
func settlePoint(object unsafe.Pointer)

// after returns p after a point.
func after[T any](p *T) *T {
	settlePoint(unsafe.Pointer(p))
	return p
}

// The compiler turns AddInt32 and its kin into single instructions, so no edit
// here could reach their callers. Instead, the callers are renamed to these.

func SettleLoadInt32(p *int32) int32          { return LoadInt32(after(p)) }
func SettleStoreInt32(p *int32, v int32)      { StoreInt32(after(p), v) }
func SettleSwapInt32(p *int32, v int32) int32 { return SwapInt32(after(p), v) }
func SettleCompareAndSwapInt32(p *int32, old, v int32) bool {
	return CompareAndSwapInt32(after(p), old, v)
}
func SettleAddInt32(p *int32, v int32) int32 { return AddInt32(after(p), v) }
func SettleAndInt32(p *int32, v int32) int32 { return AndInt32(after(p), v) }
func SettleOrInt32(p *int32, v int32) int32  { return OrInt32(after(p), v) }

func SettleLoadInt64(p *int64) int64          { return LoadInt64(after(p)) }
func SettleStoreInt64(p *int64, v int64)      { StoreInt64(after(p), v) }
func SettleSwapInt64(p *int64, v int64) int64 { return SwapInt64(after(p), v) }
func SettleCompareAndSwapInt64(p *int64, old, v int64) bool {
	return CompareAndSwapInt64(after(p), old, v)
}
func SettleAddInt64(p *int64, v int64) int64 { return AddInt64(after(p), v) }
func SettleAndInt64(p *int64, v int64) int64 { return AndInt64(after(p), v) }
func SettleOrInt64(p *int64, v int64) int64  { return OrInt64(after(p), v) }

func SettleLoadUint32(p *uint32) uint32           { return LoadUint32(after(p)) }
func SettleStoreUint32(p *uint32, v uint32)       { StoreUint32(after(p), v) }
func SettleSwapUint32(p *uint32, v uint32) uint32 { return SwapUint32(after(p), v) }
func SettleCompareAndSwapUint32(p *uint32, old, v uint32) bool {
	return CompareAndSwapUint32(after(p), old, v)
}
func SettleAddUint32(p *uint32, v uint32) uint32 { return AddUint32(after(p), v) }
func SettleAndUint32(p *uint32, v uint32) uint32 { return AndUint32(after(p), v) }
func SettleOrUint32(p *uint32, v uint32) uint32  { return OrUint32(after(p), v) }

func SettleLoadUint64(p *uint64) uint64           { return LoadUint64(after(p)) }
func SettleStoreUint64(p *uint64, v uint64)       { StoreUint64(after(p), v) }
func SettleSwapUint64(p *uint64, v uint64) uint64 { return SwapUint64(after(p), v) }
func SettleCompareAndSwapUint64(p *uint64, old, v uint64) bool {
	return CompareAndSwapUint64(after(p), old, v)
}
func SettleAddUint64(p *uint64, v uint64) uint64 { return AddUint64(after(p), v) }
func SettleAndUint64(p *uint64, v uint64) uint64 { return AndUint64(after(p), v) }
func SettleOrUint64(p *uint64, v uint64) uint64  { return OrUint64(after(p), v) }

func SettleLoadUintptr(p *uintptr) uintptr            { return LoadUintptr(after(p)) }
func SettleStoreUintptr(p *uintptr, v uintptr)        { StoreUintptr(after(p), v) }
func SettleSwapUintptr(p *uintptr, v uintptr) uintptr { return SwapUintptr(after(p), v) }
func SettleCompareAndSwapUintptr(p *uintptr, old, v uintptr) bool {
	return CompareAndSwapUintptr(after(p), old, v)
}
func SettleAddUintptr(p *uintptr, v uintptr) uintptr { return AddUintptr(after(p), v) }
func SettleAndUintptr(p *uintptr, v uintptr) uintptr { return AndUintptr(after(p), v) }
func SettleOrUintptr(p *uintptr, v uintptr) uintptr  { return OrUintptr(after(p), v) }

func SettleLoadPointer(p *unsafe.Pointer) unsafe.Pointer     { return LoadPointer(after(p)) }
func SettleStorePointer(p *unsafe.Pointer, v unsafe.Pointer) { StorePointer(after(p), v) }
func SettleSwapPointer(p *unsafe.Pointer, v unsafe.Pointer) unsafe.Pointer {
	return SwapPointer(after(p), v)
}
func SettleCompareAndSwapPointer(p *unsafe.Pointer, old, v unsafe.Pointer) bool {
	return CompareAndSwapPointer(after(p), old, v)
}
