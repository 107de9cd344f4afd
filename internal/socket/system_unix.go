//go:build linux || darwin

package socket

import (
	"errors"
	"runtime"
	"syscall"
	"time"
)

const truncatedFlag = syscall.MSG_TRUNC

// openDescriptors calls open, and makes the descriptors that it returns nonblocking and close-on-exec.
func openDescriptors(open func() ([2]int, error)) (*descriptor, error) {
	ends, err := open()
	if err != nil {
		return nil, err
	}
	for _, end := range ends {
		if end >= 0 {
			syscall.CloseOnExec(end)
			_ = syscall.SetNonblock(end, true) // It cannot fail on a new socket.
		}
	}
	return &descriptor{user: ends[0], model: ends[1]}, nil
}

func openPair() (*descriptor, error) {
	return openDescriptors(func() ([2]int, error) { return syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0) })
}

// openUnbound opens a socket that has no address. A Unix socket gets a peer, so that it has peer credentials.
func openUnbound(family, socketType int) (*descriptor, error) {
	return openDescriptors(func() ([2]int, error) {
		if family == syscall.AF_UNIX {
			return syscall.Socketpair(family, socketType, 0)
		}
		end, err := syscall.Socket(family, socketType, 0)
		if err != nil { // The host may lack IPv6.
			end, err = syscall.Socket(syscall.AF_INET, socketType, 0)
		}
		return [2]int{end, -1}, err
	})
}

func closeDescriptor(end int) {
	if end >= 0 {
		_ = syscall.Close(end)
	}
}

// readDescriptor returns the number of bytes read, which is 0 after any error.
func readDescriptor(end int, buffer []byte) int {
	count, _ := syscall.Read(end, buffer)
	return max(count, 0)
}

// writeDescriptor returns the number of bytes written, which is 0 after any error.
func writeDescriptor(end int, data []byte) int {
	count, _ := syscall.Write(end, data)
	return max(count, 0)
}

func hasReusePort(end int) bool {
	option := 0x200 // Package syscall lacks SO_REUSEPORT on linux/amd64.
	if runtime.GOOS == "linux" {
		option = 0xf
	}
	value, err := syscall.GetsockoptInt(end, syscall.SOL_SOCKET, option)
	return err == nil && value != 0
}

// createSocketFile leaves a socket's file at path, or returns the error of bind(2).
func createSocketFile(path string) error {
	end, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer closeDescriptor(end)
	return syscall.Bind(end, &syscall.SockaddrUnix{Name: path})
}

// isReadable reports whether a read from a nonblocking socket would return at once.
func isReadable(descriptor uintptr) bool {
	_, _, err := syscall.Recvfrom(int(descriptor), make([]byte, 1), syscall.MSG_PEEK)
	return !errors.Is(err, syscall.EAGAIN)
}

func sleepRealTime(duration time.Duration) {
	timeout := syscall.NsecToTimeval(int64(duration))
	syscall.Select(0, nil, nil, nil, &timeout) //nolint:errcheck // Its results differ between platforms, and an early return is harmless.
}
