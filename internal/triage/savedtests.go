package triage

import (
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
)

// A SavedTest is a test that has saved histories.
type SavedTest struct {
	// Name is the name of the test, without the suffixes that number its searches and its duplicates.
	Name      string
	Directory string
}

var numberSuffix = regexp.MustCompile(`#\d+(/|~\d+$|$)|~\d+$`)

// ListSavedTests returns the tests that have histories in the package with that directory. It omits
// those whose names were too long for a directory.
func ListSavedTests(packageDirectory string) (tests []SavedTest) {
	root := filepath.Join(packageDirectory, storeRoot)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !isHistoryFile(entry) {
			return nil // A search reports any error in the directory that it needs.
		}
		directory, _ := filepath.Rel(root, filepath.Dir(path))
		if name, err := url.PathUnescape(filepath.ToSlash(directory)); err == nil && getDirectory(name) == filepath.Join(storeRoot, directory) {
			test := SavedTest{Name: TrimNumbers(name), Directory: getDirectory(name)}
			if !slices.Contains(tests, test) {
				tests = append(tests, test)
			}
		}
		return nil
	})
	return tests
}

// TrimNumbers removes from the name of a search the suffixes that number it and its tests.
func TrimNumbers(name string) string {
	return numberSuffix.ReplaceAllStringFunc(name, func(suffix string) string {
		if suffix[len(suffix)-1] == '/' {
			return "/"
		}
		return ""
	})
}
