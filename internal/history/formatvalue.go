package history

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	addressPattern  = regexp.MustCompile(`0x[0-9a-f]{6,}`)
	unquotedPattern = regexp.MustCompile(`^[\pL\pN_./:@-]+$`)
)

// FormatValue returns v as a report shows it: never empty, and the same in every process.
// A history recognizes a value by this text. So unlike %+v, which it resembles, it
// shows the type in an interface, the data behind a pointer and where a string ends.
func FormatValue[V any](v V) string { return formatValue(reflect.ValueOf(&v).Elem(), 0) }

func formatValue(v reflect.Value, depth int) string {
	if text, ok := formatByMethod(v); ok {
		return text
	}
	if depth > maxDepth {
		return "..."
	}
	var parts []string
	switch v.Kind() {
	case reflect.String:
		if unquotedPattern.MatchString(v.String()) {
			return v.String()
		}
		return strconv.Quote(v.String())
	case reflect.Interface:
		if v.IsNil() {
			return "<nil>"
		}
		return formatDynamicValue(v.Elem(), depth)
	case reflect.Pointer:
		switch {
		case v.IsNil():
			return "<nil>"
		case !isData(v.Type().Elem(), nil):
			return "&" + formatEntity(v.Elem())
		}
		return "&" + formatValue(v.Elem(), depth+1)
	case reflect.Struct:
		for field, value := range v.Fields() {
			parts = append(parts, field.Name+":"+formatValue(value, depth+1))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			parts = append(parts, formatValue(v.Index(i), depth+1))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Map:
		for key, value := range v.Seq2() {
			parts = append(parts, formatValue(key, depth+1)+":"+formatValue(value, depth+1))
		}
		slices.Sort(parts)
		return "map[" + strings.Join(parts, " ") + "]"
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return "&"
	}
	return fmt.Sprint(v)
}

// formatDynamicValue names the type of a value in an interface, if the program declared it.
func formatDynamicValue(v reflect.Value, depth int) string {
	t := v.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	text := formatValue(v, depth)
	switch _, own := formatByMethod(v); {
	case own || t.PkgPath() == "":
		return text
	case v.Kind() == reflect.Struct:
		return t.Name() + text
	}
	return t.Name() + "(" + text + ")"
}

// formatEntity formats the fields that distinguish one object of the system from another,
// and omits its locks, channels and pointers.
func formatEntity(v reflect.Value) string {
	if v.Kind() != reflect.Struct {
		return ""
	}
	var parts []string
	for field, value := range v.Fields() {
		if value.Kind() == reflect.String || field.IsExported() && isData(field.Type, nil) {
			parts = append(parts, field.Name+":"+formatValue(value, 1))
		}
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// formatByMethod returns the text of a plain data value that has a formatting method. Any other
// value's method might wait for a lock, and only a replay would call it.
func formatByMethod(v reflect.Value) (string, bool) {
	if !v.CanInterface() || !isData(v.Type(), nil) {
		return "", false
	}
	switch value := v.Interface().(type) {
	case time.Time:
		return value.UTC().Format(time.RFC3339Nano), true // The local zone differs between machines.
	case fmt.Stringer, fmt.Formatter, error:
		text := addressPattern.ReplaceAllString(fmt.Sprintf("%+v", value), "&")
		if quoted := strconv.Quote(text); text == "" || quoted[1:len(quoted)-1] != text {
			return quoted, true
		}
		return text, true
	}
	return "", false
}

// isData reports whether a type holds only values, and so is no service or fake
// whose internal state would differ from run to run. One that can hold a cycle does not count.
func isData(t reflect.Type, outer []reflect.Type) bool {
	if slices.Contains(outer, t) || t == reflect.TypeFor[time.Location]() || strings.HasPrefix(t.PkgPath(), "sync") {
		return false
	}
	switch outer = append(outer, t); t.Kind() {
	case reflect.Func, reflect.Chan, reflect.Interface, reflect.UnsafePointer:
		return false
	case reflect.Map:
		return isData(t.Key(), outer) && isData(t.Elem(), outer)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return isData(t.Elem(), outer)
	case reflect.Struct:
		for field := range t.Fields() {
			if t != reflect.TypeFor[time.Time]() && !isData(field.Type, outer) {
				return false
			}
		}
	}
	return true
}
