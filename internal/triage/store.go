package triage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/safefile"
	"github.com/settlesim/settle/internal/site"
)

// storeRoot is the directory, relative to that of a package, that holds its saved histories.
const storeRoot = "testdata/sim"

// A Store keeps the histories of one search.
type Store struct{ Check executor.CheckID }

// getDirectory returns the directory that holds the histories of the test or search with that name.
func getDirectory(name string) string {
	directory := storeRoot
	for part := range strings.SplitSeq(name, "/") {
		directory = filepath.Join(directory, safefile.EscapeName(part))
	}
	return directory
}

// ListPaths returns the paths of the saved histories.
func (s *Store) ListPaths() ([]string, error) {
	directory := getDirectory(s.Check.String())
	entries, err := os.ReadDir(directory)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var paths []string
	for _, entry := range entries {
		if isHistoryFile(entry) {
			paths = append(paths, filepath.Join(directory, entry.Name()))
		}
	}
	return paths, err
}

func isHistoryFile(entry fs.DirEntry) bool {
	return !entry.IsDir() && strings.HasSuffix(entry.Name(), ".json") && !strings.HasPrefix(entry.Name(), ".")
}

// LoadHistory reads a history file.
func LoadHistory(path string) (history.History, error) {
	file, err := os.Open(path)
	if err != nil {
		return history.History{}, fmt.Errorf("cannot read the history: %w", err)
	}
	defer func() { _ = file.Close() }()
	var h history.History
	var data bytes.Buffer
	if info, err := file.Stat(); err == nil { // A buffer that grows would take twice the memory.
		data.Grow(int(min(info.Size(), history.MaxSize+1)) + bytes.MinRead)
	}
	if _, err = data.ReadFrom(io.LimitReader(file, history.MaxSize+1)); err == nil {
		h, err = history.Decode(data.Bytes())
	}
	if err != nil {
		return h, fmt.Errorf("cannot read the history %s: %w", path, err)
	}
	return h, nil
}

// save writes a history, and then removes the file at replacedPath, if there is one. If testdata
// cannot be written, it returns a path in the temporary directory together with an error.
func (s *Store) save(h history.History, replacedPath string) (path string, err error) {
	data, directory := history.Encode(h), getDirectory(s.Check.String())
	if workingDirectory, _ := os.Getwd(); site.InGOROOT(workingDirectory) {
		err = errors.New("it is inside GOROOT")
	} else {
		path, err = writeHistory(directory, data)
	}
	if err != nil {
		var fallbackErr error
		if path, fallbackErr = writeHistory(filepath.Join(os.TempDir(), "settle-"+safefile.EscapeName(s.Check.String())), data); fallbackErr != nil {
			return replacedPath, fmt.Errorf("the history could not be saved (%w), so here it is:\n%s", errors.Join(err, fallbackErr), data)
		}
		err = fmt.Errorf("the history could not be saved in %s (%w); copy it there from %s", directory, err, path)
	}
	if replacedPath != "" && replacedPath != path {
		_ = os.Remove(replacedPath) // At worst, a longer history of the same failure remains.
	}
	return path, err
}

// writeHistory names a file after its contents. It never replaces a file that was edited, so it
// tries at most one name more than the directory has files.
func writeHistory(directory string, data []byte) (string, error) {
	for name := safefile.HashName(data); ; name = safefile.HashName([]byte(name)) {
		path := filepath.Join(directory, name+".json")
		if existing, err := os.ReadFile(path); err != nil || bytes.Equal(existing, data) {
			return path, safefile.Replace(path, data)
		}
	}
}
