// Package compact formats users' values for one line of a trace.
package compact

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	maxWidth = 60 // maxWidth limits a value, in runes.
	maxDepth = 4
	maxParts = 8
)

// Format returns v on one short line. It leaves out the zero fields of a struct, and
// gives a time as its offset from the start of the run. It prints no address, so
// the text is the same in each run.
func Format(v any) string {
	text := []rune(formatValue(reflect.ValueOf(v), 0))
	if len(text) > maxWidth {
		text = append(text[:maxWidth], '…')
	}
	return string(text)
}

// Join joins the first maxParts parts with commas, and counts the others.
func Join(parts []string) string {
	if len(parts) > maxParts {
		return fmt.Sprintf("%s, and %d more", strings.Join(parts[:maxParts], ", "), len(parts)-maxParts)
	}
	return strings.Join(parts, ", ")
}

func formatValue(v reflect.Value, depth int) string {
	if !v.IsValid() || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && v.IsNil() {
		return "nil"
	}
	if depth > maxDepth {
		return "…"
	}
	if v.CanInterface() {
		switch x := v.Interface().(type) {
		case time.Time:
			return formatTime(x)
		case error, fmt.Stringer:
			return quoteUnprintable(fmt.Sprint(x))
		}
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return formatValue(v.Elem(), depth+1)
	case reflect.Struct:
		return "{" + strings.Join(formatFields(v, depth), " ") + "}"
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
			return quoteUnprintable(string(v.Bytes()))
		}
		parts := make([]string, min(v.Len(), maxWidth))
		for i := range parts {
			parts[i] = formatValue(v.Index(i), depth+1)
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Map:
		var parts []string
		for key, value := range v.Seq2() {
			parts = append(parts, formatValue(key, depth+1)+":"+formatValue(value, depth+1))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, " ") + "}"
	case reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return v.Kind().String()
	default:
		return quoteUnprintable(fmt.Sprint(v))
	}
}

func formatFields(v reflect.Value, depth int) (parts []string) {
	for i := range v.NumField() {
		if field := v.Field(i); !field.IsZero() {
			parts = append(parts, v.Type().Field(i).Name+":"+formatValue(field, depth+1))
		}
	}
	return parts
}

func formatTime(t time.Time) string {
	start := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // Every bubble starts at this time.
	if t.Before(start) || t.Year() > start.Year()+10 {
		return t.Format(time.RFC3339Nano)
	}
	return "+" + t.Sub(start).String()
}

// quoteUnprintable quotes text that is empty or has unprintable characters.
func quoteUnprintable(text string) string {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}
