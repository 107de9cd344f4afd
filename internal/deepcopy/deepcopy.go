// Package deepcopy copies a value with all that it refers to, unexported fields
// included, so that a fake shares no memory with its callers. Functions, channels,
// errors, contexts and values whose identity matters are shared instead.
package deepcopy

import (
	"context"
	"reflect"
	"strings"
	"unsafe"
)

// Of returns a deep copy of v.
func Of[T any](v T) T {
	new(copyState).detach(reflect.ValueOf(&v).Elem())
	return v
}

// A Copier makes many copies of one type, at no cost if assignment suffices.
type Copier[T any] struct{ flat bool }

// For returns the copier of a type.
func For[T any]() Copier[T] { return Copier[T]{flat: isFlat(reflect.TypeFor[T]())} }

// Copy returns a deep copy of v.
func (c Copier[T]) Copy(v T) T {
	if c.flat {
		return v
	}
	return Of(v)
}

// isFlat reports whether assignment copies all that there is to copy.
func isFlat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer:
		return isShared(t.Elem())
	case reflect.Slice, reflect.Map, reflect.Interface:
		return false
	case reflect.Array:
		return isFlat(t.Elem())
	case reflect.Struct:
		if isShared(t) {
			return true
		}
		for i := range t.NumField() {
			if !isFlat(t.Field(i).Type) {
				return false
			}
		}
	}
	return true
}

// isShared reports whether a type comes from a package that compares its pointers,
// or keeps tables of types behind them.
func isShared(t reflect.Type) bool {
	switch path := t.PkgPath(); path {
	case "time":
		return t.Name() == "Location" || t.Name() == "Timer" || t.Name() == "Ticker"
	case "unique", "weak", "reflect", "os":
		return t.Kind() == reflect.Struct
	default:
		return strings.HasPrefix(path, "google.golang.org/protobuf/internal/") && t.Name() == "MessageInfo"
	}
}

// A copyState is one copy in progress. It keeps cycles and shared parts as they are.
type copyState struct{ seen map[reference]reflect.Value }

type reference struct {
	to     unsafe.Pointer
	length int
	typ    reflect.Type
}

// detach replaces all that v, which is addressable, refers to with copies.
func (c *copyState) detach(v reflect.Value) {
	if !v.CanSet() {
		v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem() // It is an unexported field.
	}
	switch v.Kind() {
	case reflect.Struct:
		if !isShared(v.Type()) {
			for i := range v.NumField() {
				c.detach(v.Field(i))
			}
		}
	case reflect.Array:
		c.detachElements(v)
	case reflect.Interface:
		switch v.Interface().(type) {
		case nil, error, context.Context:
		default:
			v.Set(c.copyValue(v.Elem()))
		}
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if !v.IsNil() && !isFlat(v.Type()) {
			c.replace(v)
		}
	}
}

func (c *copyState) detachElements(v reflect.Value) {
	if !isFlat(v.Type().Elem()) {
		for i := range v.Len() {
			c.detach(v.Index(i))
		}
	}
}

func (c *copyState) copyValue(v reflect.Value) reflect.Value {
	duplicate := reflect.New(v.Type()).Elem()
	duplicate.Set(v)
	c.detach(duplicate)
	return duplicate
}

// replace sets a pointer, a slice or a map to its copy.
func (c *copyState) replace(v reflect.Value) {
	t := v.Type()
	ref := reference{to: v.UnsafePointer(), typ: t}
	if t.Kind() == reflect.Slice {
		ref.length = v.Len()
	}
	duplicate, seen := c.seen[ref]
	switch {
	case seen:
	case t.Kind() == reflect.Pointer:
		duplicate = c.recordCopy(ref, reflect.New(t.Elem()))
		duplicate.Elem().Set(v.Elem())
		c.detach(duplicate.Elem())
	case t.Kind() == reflect.Slice:
		duplicate = reflect.MakeSlice(t, v.Len(), v.Len())
		reflect.Copy(duplicate, v)
		if !isFlat(t.Elem()) {
			c.detachElements(c.recordCopy(ref, duplicate))
		}
	default:
		duplicate = c.recordCopy(ref, reflect.MakeMapWithSize(t, v.Len()))
		for key, value := range v.Seq2() {
			duplicate.SetMapIndex(c.copyValue(key), c.copyValue(value))
		}
	}
	v.Set(duplicate)
}

func (c *copyState) recordCopy(ref reference, duplicate reflect.Value) reflect.Value {
	if c.seen == nil {
		c.seen = map[reference]reflect.Value{}
	}
	c.seen[ref] = duplicate
	return duplicate
}
