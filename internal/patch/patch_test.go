package patch

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const sample = `package p

type T struct {
	n int
}

func (t *T) get() int {
	return t.n
}

func (*T) unused() {}

func twice() { f(); f() }
`

func TestEditsKeepEveryLine(t *testing.T) {
	actual, err := applyEdits(sample, []edit{
		field("T", "hook int"), first("*.*", "enter(t)"), before("T.get", "return t.n", "leave()"),
		replace("twice", "f()", "g()").occurring(2), declare("func enter(*T)"),
	})
	require.NoError(t, err)
	expected := strings.NewReplacer("n int\n", "n int\nhook int;", "int {", "int {enter(t);", "return", "leave(); return", "f()", "g()").Replace(sample)
	require.Equal(t, expected+"func enter(*T)\n", actual)
}

func TestMismatchedEditIsError(t *testing.T) {
	for expected, e := range map[string]edit{
		"T.set is not declared":               first("T.set", "x()"),
		`T.get has "t.m" 0 times, expected 1`: replace("T.get", "t.m", "x"),
		`twice has "f()" 2 times, expected 1`: replace("twice", "f()", "x"),
	} {
		_, err := applyEdits(sample, []edit{e})
		require.EqualError(t, err, expected)
	}
}

func TestRenameAtomics(t *testing.T) {
	for _, expected := range []string{
		`import "sync/atomic"; var a, b = atomic.@AddInt32, atomic.Int32{}`,
		"import a `sync/atomic`; var _ = a.@LoadPointer(nil); var _ = atomic.LoadPointer",
		`import . "sync/atomic"; func f() { @StoreInt64(nil, 0); x.StoreInt64() }`,
		`import "sync/atomic"; func f(atomic T) { atomic.AddInt32() }`,
		`import _cover_atomic_ "sync/atomic"; func f() { _cover_atomic_.AddUint32(&counter, 1) }`,
		`import "go.uber.org/atomic"; var _ = atomic.AddInt32 // unlike sync/atomic`,
		`import "sync/atomic"; func (T) Generic[E any]() { atomic.@AddInt32(nil, 1) }`,
	} {
		expected = "package p; " + expected
		require.Equal(t, strings.ReplaceAll(expected, "@", "Settle"), renameAtomics(strings.ReplaceAll(expected, "@", "")))
	}
}

// Whatever the source, renaming only inserts.
func FuzzRenameAtomics(f *testing.F) {
	f.Add(`package p; import . "sync/atomic"; func { AddInt32`)
	f.Add(`"sync/atomic"`)
	f.Fuzz(func(t *testing.T, src string) {
		require.Equal(t, strings.ReplaceAll(src, "Settle", ""), strings.ReplaceAll(renameAtomics(src), "Settle", ""))
	})
}

// copyToolchain returns the toolchain that runs this test, with a copy of the files to be edited.
func copyToolchain(t *testing.T) Toolchain {
	out, err := exec.Command("go", "env", "GOROOT", "GOVERSION").Output()
	require.NoError(t, err)
	root, version, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	copied := Toolchain{Root: t.TempDir(), Version: version, Arch: "arm64"}
	for name := range edits() {
		src, err := os.ReadFile(filepath.Join(root, "src", name))
		require.NoError(t, err)
		path := filepath.Join(copied.Root, "src", name)
		require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, src, 0o666)))
	}
	return copied
}

func TestUnsupportedToolchainIsRefused(t *testing.T) {
	require.NoError(t, copyToolchain(t).Check())
	for expected, modify := range map[string]func(*Toolchain){
		"this is go1.28.0":     func(t *Toolchain) { t.Version = "go1.28.0" },
		"this is go1.27rc1":    func(t *Toolchain) { t.Version = "go1.27rc1" },
		"this is go1.26.8":     func(t *Toolchain) { t.Version = "go1.26.8" },
		"this is devel":        func(t *Toolchain) { t.Version = "devel go1.27-abc" },
		"but not on 386":       func(t *Toolchain) { t.Arch = "386" },
		"runtime/chan.go: ope": func(t *Toolchain) { _ = os.Remove(filepath.Join(t.Root, "src/runtime/chan.go")) },
		"sync/cond.go: Cond.Wait is not declared": func(t *Toolchain) {
			_ = os.WriteFile(filepath.Join(t.Root, "src/sync/cond.go"), []byte("package sync"), 0o666)
		},
	} {
		toolchain := copyToolchain(t)
		modify(&toolchain)
		err := toolchain.Check()
		require.ErrorContains(t, err, expected)
		require.ErrorIs(t, err, ErrUnsupported)
	}
}

func TestEditedFileMissingFromBuildIsError(t *testing.T) {
	toolchain := copyToolchain(t)
	_, err := toolchain.Rewrite("compile", []string{
		"-o", filepath.Join(t.TempDir(), "_pkg_.a"), "-p", "sync/atomic", "-std", "-goversion", toolchain.Version,
		filepath.Join(toolchain.Root, "src/sync/atomic/type.go"),
	})
	require.ErrorContains(t, err, "sync/atomic/value.go is not part of this build")
}
