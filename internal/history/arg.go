package history

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"time"
)

// NewArg returns the argument for a value that the seed generated.
func NewArg[V any](label string, seed uint64, v V) Arg {
	a := Arg{Label: label, Seed: seed, Printed: FormatValue(v)}
	if !ContainsPointer(v) {
		a.JSON = encodeLossless(v)
	}
	switch r := reflect.ValueOf(v); {
	case r.CanInt():
		a.Size = rankInteger(float64(r.Int()))
	case r.CanUint():
		a.Size = float64(r.Uint())
	case r.CanFloat() && !math.IsNaN(r.Float()):
		a.Size = float64(len(a.Printed)) + 1 - 1/(2+math.Abs(r.Float())) // The shorter numeral is simpler.
	case r.Kind() == reflect.Bool && !r.Bool():
	default:
		a.Size = float64(len(a.Printed))
	}
	return a
}

// encodeLossless returns the JSON of v if it decodes to v, and otherwise nil.
func encodeLossless[V any](v V) []byte {
	data, err := marshalValue(v)
	if err != nil {
		return nil
	}
	if back, err := DecodeValue[V](data); err != nil || !reflect.DeepEqual(back, v) {
		return nil
	}
	return data
}

// rankInteger orders -n just after n.
func rankInteger(n float64) float64 {
	if n < 0 {
		return 0.5 - n
	}
	return n
}

func marshalValue[V any](v V) ([]byte, error) {
	if d, ok := any(&v).(*time.Duration); ok {
		return json.Marshal(d.String())
	}
	return json.Marshal(v)
}

// DecodeValue decodes the JSON of an argument.
func DecodeValue[V any](data []byte) (v V, err error) {
	if d, ok := any(&v).(*time.Duration); ok {
		var text string
		if err = json.Unmarshal(data, &text); err == nil {
			*d, err = time.ParseDuration(text)
		}
		return v, err
	}
	if string(data) == "null" && !isNullable(v) {
		return v, fmt.Errorf("null is not a value of type %v", reflect.TypeFor[V]())
	}
	return v, unmarshalStrict(data, &v)
}

// isNullable reports whether null encodes the zero value. The decoder accepts it for any type.
func isNullable[V any](zero V) bool {
	data, err := json.Marshal(zero)
	return err == nil && string(data) == "null"
}

// maxDepth bounds a walk over a value that may be cyclic.
const maxDepth = 32

// ContainsPointer reports whether v holds a pointer. A copy of one is equal to it, but is
// not the object that the model knows.
func ContainsPointer[V any](v V) bool { return containsPointer(reflect.ValueOf(&v).Elem(), 0) }

func containsPointer(v reflect.Value, depth int) bool {
	found := depth > maxDepth
	switch v.Kind() {
	case reflect.Pointer:
		return !v.IsNil()
	case reflect.Interface:
		return !v.IsNil() && containsPointer(v.Elem(), depth+1)
	case reflect.Struct:
		for i := 0; i < v.NumField() && !found && v.Type() != reflect.TypeFor[time.Time](); i++ {
			found = containsPointer(v.Field(i), depth+1)
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && !found; i++ {
			found = containsPointer(v.Index(i), depth+1)
		}
	case reflect.Map:
		for entries := v.MapRange(); !found && entries.Next(); {
			found = containsPointer(entries.Value(), depth+1)
		}
	}
	return found
}
