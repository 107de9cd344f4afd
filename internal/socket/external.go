package socket

import (
	"context"
	"slices"
	"time"

	"github.com/settlesim/settle/sched"
)

// This file deals with reads from the real sockets of dials that were not simulated. No
// other task runs during a real read, so it must not start before they have all blocked:
// net/http begins to read a reply before another goroutine has written the request.

// If several reads wait, their sockets are polled at this interval, at most this often.
const (
	externalPollInterval = 200 * time.Microsecond
	maxExternalPollCount = 25_000
)

type externalRead struct {
	rawRead    func(func(uintptr) bool) error
	isReleased bool
	released   sched.Signal
}

// AwaitExternal blocks until the caller may make a real read. The function rawRead is the
// Read of the socket's syscall.RawConn.
func (n *Network) AwaitExternal(rawRead func(func(uintptr) bool) error) {
	call := n.getCurrentProcess().Call(sched.Op{On: FakeName, Name: "external read"})
	defer call.End()
	read := &externalRead{rawRead: rawRead}
	n.externalReads = append(n.externalReads, read)
	n.setBeforeIdle(n.releaseExternalRead)
	for !read.isReleased && call.Wait(context.Background(), &read.released, time.Time{}) == nil {
	}
}

// releaseExternalRead lets one read begin. If its socket stays silent, the watchdog reports the task as stuck.
func (n *Network) releaseExternalRead() {
	n.externalReads = slices.DeleteFunc(n.externalReads, func(read *externalRead) bool { return read.released.Waiters() == 0 })
	if len(n.externalReads) == 0 {
		return
	}
	index := -1
	for pollCount := 0; len(n.externalReads) > 1 && pollCount < maxExternalPollCount; pollCount++ {
		if index = slices.IndexFunc(n.externalReads, (*externalRead).isReady); index >= 0 {
			break
		}
		sleepRealTime(externalPollInterval)
	}
	read := n.externalReads[max(index, 0)]
	read.isReleased = true
	read.released.Wake()
}

// isReady reports whether the read would return at once, with data or with an error.
func (read *externalRead) isReady() (isReady bool) {
	err := read.rawRead(func(descriptor uintptr) bool {
		isReady = isReadable(descriptor)
		return true
	})
	return isReady || err != nil
}
