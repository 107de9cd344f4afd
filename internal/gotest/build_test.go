package gotest

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParseBuild(t *testing.T) {
	build := ParseBuild(`-json -tags=a '-toolexec="/a b/tool" verb' -gcflags=all=-l`,
		strings.Fields("-a -x -gcflags p=-N -coverprofile c.out -cpuprofile=cpu.out -run X ./... -race -args -tags=b"))
	require.Equal(t, Build{
		Flags:    []string{"-tags=a", "-gcflags=all=-l", "-gcflags=p=-N", "-cover=true", "-o=" + os.DevNull, "-race=true"},
		Toolexec: []string{"/a b/tool", "verb"},
		Packages: []string{"./..."},
	}, build)
}

func TestSelectPackages(t *testing.T) {
	for line, expected := range map[string]string{
		"-race ./...":            "p",
		"-gcflags=all=-N ./...":  "p",
		"-cover":                 "p",
		"-gcflags=-N ./...":      "./...",
		"-coverpkg=./... a b -v": "a b",
	} {
		require.Equal(t, strings.Fields(expected), ParseBuild("", strings.Fields(line)).SelectPackages("p"), line)
	}
}

func FuzzSplitWords(f *testing.F) {
	f.Add(`a "b c"  'd "e"' "unterminated`)
	f.Fuzz(func(t *testing.T, text string) {
		words := splitWords(text)
		for _, word := range words {
			require.Contains(t, text, word)
		}
		if !strings.ContainsAny(text, `"'`) {
			require.ElementsMatch(t, strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n", r) }), words)
		}
	})
}
