// Package safefile names files after arbitrary text, and writes them atomically.
package safefile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var unsafeCharacter = regexp.MustCompile(`[^A-Za-z0-9_.~=+-]|^\.|\.$`)

// EscapeName returns one safe path element for any text, and different ones for different texts.
func EscapeName(text string) string {
	const maxLength = 120
	name := unsafeCharacter.ReplaceAllStringFunc(text, func(character string) string {
		return strings.ReplaceAll(fmt.Sprintf(" % X", character), " ", "%")
	})
	if len(name) > maxLength || name == "" {
		name = name[:min(len(name), maxLength)] + "%" + HashName([]byte(text))
	}
	return name
}

// HashName returns eight hexadecimal digits that depend on data.
func HashName(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data))[:8] }

// Replace writes the file at path, and creates its directory. No reader sees a partial file.
func Replace(path string, data []byte) error { return write(path, data, os.Rename) }

// Create is like [Replace], but fails if path exists, so only one of several writers succeeds.
func Create(path string, data []byte) error { return write(path, data, os.Link) }

func write(path string, data []byte, publish func(temporaryPath, path string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".settle-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); err != nil {
		return err
	}
	return publish(file.Name(), path)
}
