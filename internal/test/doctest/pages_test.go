package doctest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../../.."

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, path))
	require.NoError(t, err)
	return string(data)
}

func filesEndingIn(t *testing.T, suffix string) (paths []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && d.Name() == ".git" {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// A block is fenced code. One that names a file is run by strangers_test.go.
type block struct{ language, file, text string }

var fence = regexp.MustCompile("(?ms)^ *```(\\w*)(?: file=(\\S+))?\n(.*?)^ *```$")

func blocks(page string) (all []block) {
	for _, m := range fence.FindAllStringSubmatch(page, -1) {
		all = append(all, block{language: m[1], file: m[2], text: m[3]})
	}
	return all
}

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestCodeIsQuotedFromRealFiles(t *testing.T) {
	var sources strings.Builder
	for _, path := range filesEndingIn(t, ".go") {
		sources.WriteString(squeeze(read(t, path)) + "\n")
	}
	quoted := 0
	for _, page := range filesEndingIn(t, ".md") {
		for _, b := range blocks(read(t, page)) {
			if b.language != "go" || b.file != "" && (page == "README.md" || page == "docs/tutorial.md") {
				continue
			}
			if quoted++; !strings.Contains(sources.String(), squeeze(b.text)) {
				t.Errorf("%s: no Go file has this:\n%s", page, b.text)
			}
		}
	}
	require.Positive(t, quoted)
}

var link = regexp.MustCompile(`\]\(([^)#:]+)(?:#[^)]*)?\)`)

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range filesEndingIn(t, ".md") {
		prose := regexp.MustCompile("`[^`\n]*`").ReplaceAllString(fence.ReplaceAllString(read(t, page), ""), "")
		for _, m := range link.FindAllStringSubmatch(prose, -1) {
			if _, err := os.Stat(filepath.Join(root, filepath.Dir(page), m[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		if strings.HasPrefix(page, "docs/") {
			require.Contains(t, read(t, "README.md"), "("+page+")", "the README's table lacks a page")
		}
	}
}
