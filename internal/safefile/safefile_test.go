package safefile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzEscapeName(f *testing.F) {
	f.Add("..", "%2E%2E")
	f.Add("a/b", "")
	f.Add(strings.Repeat("é", 100), strings.Repeat("é", 101))
	f.Fuzz(func(t *testing.T, first, second string) {
		name := EscapeName(first)
		require.True(t, filepath.IsLocal(name) && filepath.Base(name) == name && name[0] != '.' && len(name) < 200, name)
		require.Equal(t, first == second, name == EscapeName(second))
	})
}

func TestOnlyReplaceOverwrites(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file")
	require.NoError(t, Create(path, []byte("first")))
	require.ErrorIs(t, Create(path, []byte("second")), os.ErrExist)
	require.NoError(t, Replace(path, []byte("third")))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "third", string(data))
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, entries, 1)
}
