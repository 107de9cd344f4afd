package testinfo

import (
	"flag"
	"os"
	"reflect"
	"testing"
)

// getField follows a path of field names through pointers and structs. It returns the zero Value
// if there is no such path.
func getField(value reflect.Value, path ...string) reflect.Value {
	for _, name := range path {
		if value = reflect.Indirect(value); value.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		value = value.FieldByName(name)
	}
	return value
}

// GetRoot returns the hidden test of which all top-level tests are subtests, or nil if it is unknown.
// Its cleanups run when all of them have ended, and its failure fails the test binary.
func GetRoot(t *testing.T) *testing.T {
	// A parent is a pointer to the struct that its T embeds.
	embedded, ok := reflect.TypeFor[testing.T]().FieldByName("common")
	if !ok || embedded.Offset != 0 {
		return nil
	}
	var root *testing.T
	for parent := getField(reflect.ValueOf(t), "parent"); parent.Kind() == reflect.Pointer && !parent.IsNil(); parent = getField(parent, "parent") {
		root = (*testing.T)(parent.UnsafePointer())
	}
	return root
}

// ListSubtests returns the full name of every subtest for which Run has been called, even if -run
// excluded it. The names lack the suffix that distinguishes duplicates. No test may be running.
func ListSubtests(root *testing.T) (names []string, known bool) {
	table := getField(reflect.ValueOf(root), "tstate", "match", "subNames")
	if table.Kind() != reflect.Map {
		return nil, false
	}
	for _, key := range table.MapKeys() {
		names = append(names, key.String())
	}
	return names, true
}

// DisableResultCache keeps go test from caching the result of this process. The go command caches
// a result only if it can read the log of the inputs of the test, so that log is emptied.
func DisableResultCache() {
	logFlag := flag.Lookup("test.testlogfile")
	if logFlag == nil || logFlag.Value.String() == "" {
		return
	}
	// Package testing continues to write to the removed file. Where an open file cannot be
	// removed, the result is cached as usual.
	if path := logFlag.Value.String(); os.Remove(path) == nil {
		_ = os.WriteFile(path, nil, 0o666)
	}
}
