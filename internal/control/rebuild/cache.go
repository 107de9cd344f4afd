package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// A cache keeps files in Go's build cache, under names of the form that the go command uses.
// The go command therefore removes them in go clean -cache, and after five days without use.
type cache struct {
	root      string
	programID [sha256.Size]byte // of this program, which contains the patch
}

func openCache(root string) (cache, error) {
	self, err := os.Executable()
	if err != nil {
		return cache{}, err
	}
	contents, err := os.ReadFile(self)
	return cache{root, sha256.Sum256(contents)}, err
}

func (c cache) getPath(key string) string {
	name := fmt.Sprintf("%x-d", sha256.Sum256([]byte("settle "+key)))
	return filepath.Join(c.root, name[:2], name)
}

// recordUse postpones the removal of path by the go command.
func recordUse(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

// A binaryEntry is the path of the patched counterpart of one stock binary. Its directory
// holds only the latest binary of a package in a configuration, which bounds the cache's size.
type binaryEntry string

func (c cache) getBinaryEntry(stock stockBinary) binaryEntry {
	directory := c.getPath(fmt.Sprintf("binary %q %q", stock.importPath, stock.describeConfiguration()))
	hash := sha256.New()
	hash.Write(c.programID[:])
	hash.Write(stock.contents)
	return binaryEntry(filepath.Join(directory, fmt.Sprintf("%x", hash.Sum(nil))))
}

// load creates the file destination, which stays valid if the entry is evicted.
func (e binaryEntry) load(destination string) error {
	recordUse(filepath.Dir(string(e)))
	return linkOrCopy(string(e), destination)
}

// store adds the file source, and evicts the other binaries in the entry's directory.
func (e binaryEntry) store(source string) error {
	directory := filepath.Dir(string(e))
	previous, _ := os.ReadDir(directory)
	for _, file := range previous {
		_ = os.Remove(filepath.Join(directory, file.Name()))
	}
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return err
	}
	return linkOrCopy(source, string(e))
}

// linkOrCopy creates the executable file destination atomically.
func linkOrCopy(source, destination string) error {
	if os.Link(source, destination) == nil {
		return nil
	}
	contents, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(destination), "partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }()
	_, err = temporary.Write(contents)
	if err := errors.Join(err, temporary.Close(), os.Chmod(temporary.Name(), 0o755)); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), destination)
}

// A configurationMarker is the path of a file that is not empty once a test has been
// built with the patch in one configuration, and has passed any self-check.
type configurationMarker string

func (c cache) getConfigurationMarker(stock stockBinary) configurationMarker {
	return configurationMarker(c.getPath(fmt.Sprintf("configuration %x %q", c.programID, stock.describeConfiguration())))
}

func (m configurationMarker) isSet() bool {
	info, err := os.Stat(string(m))
	return err == nil && info.Size() > 0
}

func (m configurationMarker) set() { _ = os.WriteFile(string(m), []byte("built\n"), 0o666) }

const pollInterval = 100 * time.Millisecond

// lockUnlessSet waits until the marker is set, this process holds its lock, or ctx ends.
// The lock only avoids duplicate work: the go command's cache is safe without it.
func (m configurationMarker) lockUnlessSet(ctx context.Context) (unlock func()) {
	file, err := os.OpenFile(string(m), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return func() {}
	}
	for ctx.Err() == nil && !m.isSet() && !tryLock(file) {
		time.Sleep(pollInterval)
	}
	recordUse(string(m))
	return func() { _ = file.Close() }
}
