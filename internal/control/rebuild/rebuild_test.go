package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestGetRebuildTimeout(t *testing.T) {
	for line, expected := range map[string]time.Duration{
		"-test.timeout=30s -test.v=true":  85 * time.Second,
		"-test.timeout=0s":                maxRebuildTime,
		"-test.timeout=30s -test.bench=.": maxRebuildTime,
		"-test.fuzz=X -test.timeout=30s":  maxRebuildTime,
	} {
		require.Equal(t, expected, getRebuildTimeout(strings.Fields(line)), line)
	}
}

func TestCacheKeepsLatestBinaryOfEachPackage(t *testing.T) {
	c, directory := cache{root: t.TempDir()}, t.TempDir()
	getEntry := func(importPath, version string) binaryEntry {
		return c.getBinaryEntry(stockBinary{importPath: importPath, contents: []byte(version)})
	}
	for i, key := range [][2]string{{"a", "1"}, {"b", "1"}, {"a", "2"}} {
		source := filepath.Join(directory, fmt.Sprint(i))
		require.NoError(t, os.WriteFile(source, []byte(key[0]+key[1]), 0o777))
		require.NoError(t, getEntry(key[0], key[1]).store(source))
	}
	require.Error(t, getEntry("a", "1").load(filepath.Join(directory, "a1")))
	for _, name := range []string{"a2", "b1"} {
		require.NoError(t, getEntry(name[:1], name[1:]).load(filepath.Join(directory, name)))
		contents, err := os.ReadFile(filepath.Join(directory, name))
		require.NoError(t, err)
		require.Equal(t, name, string(contents))
	}
	c.programID[0]++
	require.Error(t, getEntry("a", "2").load(filepath.Join(directory, "stale")), "another patch got the same binary")
}

func TestFirstBuildHoldsLock(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there is no lock on Windows")
	}
	marker := configurationMarker(filepath.Join(t.TempDir(), "marker"))
	defer marker.lockUnlessSet(t.Context())()

	ctx, cancel := context.WithTimeout(t.Context(), pollInterval)
	defer cancel()
	marker.lockUnlessSet(ctx)()
	require.Error(t, ctx.Err(), "a second build did not wait for the first")

	marker.set()
	marker.lockUnlessSet(t.Context())() // This blocks if a set marker still needs the lock.
}

func TestListModuleAncestors(t *testing.T) {
	workspace := t.TempDir()
	module := filepath.Join(workspace, "module")
	require.NoError(t, os.Mkdir(module, 0o777))
	require.NoError(t, os.WriteFile(filepath.Join(workspace, "go.work"), nil, 0o666))
	require.Equal(t, []string{module, workspace}, listModuleAncestors(module)[:2])
}
