package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// A fileTable holds the files of Unix sockets. Programs stat, chmod and remove those, and
// must clear away the one that a crash leaves, so they are real. No real socket is behind them.
type fileTable struct{ files []socketFile }

type socketFile struct {
	path string // It is absolute.
	info fs.FileInfo
}

// create makes the file for path, and returns the key that stands for it.
func (t *fileTable) create(path string) (bindingKey, error) {
	if err := createSocketFile(path); err != nil {
		return bindingKey{}, err
	}
	info, err := os.Stat(path)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return bindingKey{}, unwrapPathError(err)
	}
	t.files = append(t.files, socketFile{path, info})
	return getFileKey(len(t.files) - 1), nil
}

// getFileKey returns the key of the file at index, which no abstract address equals.
func getFileKey(index int) bindingKey { return bindingKey{path: fmt.Sprint("file ", index)} }

// findKey returns the key of a Unix address. It is the zero key if the file is not the run's.
func (t *fileTable) findKey(a address) (bindingKey, error) {
	if a.isAbstract() {
		return bindingKey{path: "@" + a.path[1:]}, nil
	}
	info, err := os.Stat(a.path)
	if err != nil {
		return bindingKey{}, unwrapPathError(err)
	}
	for index, file := range slices.Backward(t.files) { // An older entry may have had the same inode.
		if os.SameFile(file.info, info) {
			return getFileKey(index), nil
		}
	}
	return bindingKey{}, nil
}

// removeAll removes the files that the run has left, which would make the next run differ.
func (t *fileTable) removeAll() {
	for _, file := range t.files {
		if info, err := os.Lstat(file.path); err == nil && info.Mode().Type() == fs.ModeSocket && os.SameFile(file.info, info) {
			_ = os.Remove(file.path)
		}
	}
	t.files = nil
}

func unwrapPathError(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

func (s *Socket) bindPath(local address) (err error) {
	n := s.network
	if local.path == "" { // Linux then picks an abstract address.
		n.bindings.serverCount++
		local.path = fmt.Sprintf("@%05x", n.bindings.serverCount)
	}
	var key bindingKey
	if local.isAbstract() {
		key, err = n.files.findKey(local)
	} else if key, err = n.files.create(local.path); errors.Is(err, errNoDescriptors) {
		n.AbortUnsupported("the file of a Unix socket on this platform")
	}
	if err != nil {
		return err
	}
	if len(n.bindings.listSockets(key)) > 0 {
		return syscall.EADDRINUSE
	}
	s.local = local
	s.addTo(n.bindings.ensure(key))
	return nil
}

// findUnixTarget returns the socket that is bound to destination.
func (s *Socket) findUnixTarget(destination address) (*Socket, error) {
	key, err := s.network.files.findKey(destination)
	if err != nil {
		return nil, err
	}
	switch bound := s.network.bindings.listSockets(key); {
	case len(bound) == 0 || s.network.isTerminated:
		return nil, syscall.ECONNREFUSED
	case bound[0].socketType != s.socketType:
		return nil, syscall.EPROTOTYPE
	default:
		return bound[0], nil
	}
}
