package testinfo

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/site"
)

// This test fails on a Go release whose package testing has other fields.
func TestRootKnowsTheSubtests(t *testing.T) {
	root := GetRoot(t)
	require.NotNil(t, root)
	require.Empty(t, root.Name())
	t.Run("a b", func(t *testing.T) { require.Same(t, root, GetRoot(t)) })
	names, known := ListSubtests(root)
	require.True(t, known)
	require.Contains(t, names, t.Name()+"/a_b")
	require.Nil(t, GetRoot(new(testing.T)))
}

func TestSourcesFindTestsAndSubtests(t *testing.T) {
	sources := ReadSources(".")
	require.True(t, sources.DeclaresTest(t.Name()))
	require.False(t, sources.DeclaresTest(t.Name()[:8]))
	require.True(t, sources.MentionsSubtest("a"+"_b"))
	require.False(t, sources.MentionsSubtest("a"+"_c"))
}

func TestOnlyLoopsThatMayBeOverMapsAreUnordered(t *testing.T) {
	check := func(expected bool, _ ...func()) {
		t.Helper()
		inLoop, known := IsInUnorderedLoop(site.Capture().Frames(), "")
		require.True(t, known)
		require.Equal(t, expected, inLoop)
	}
	check(false)
	list, table := []int{1}, map[int]int{1: 1}
	for range 1 {
		for range list {
			check(false)
		}
		for range table {
			check(true, func() {
			})
			t.Run("subtest", func(*testing.T) {
				check(false)
			})
		}
	}
	_, known := IsInUnorderedLoop([]site.Site{{File: "/missing/a_test.go", Line: 1}}, "")
	require.False(t, known)
}
