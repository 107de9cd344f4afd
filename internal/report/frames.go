package report

import (
	"path"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/site"
)

// This file selects the frames of a stack that a report shows. Frames are innermost first.

// findUserFrame returns the index of the innermost frame outside the framework, or -1.
func findUserFrame(frames []site.Site) int {
	return slices.IndexFunc(frames, func(f site.Site) bool { return f.Origin() > site.Framework })
}

// dropUserFakeFrames removes the frames of a fake that the user wrote: those of its package,
// or in a test file, the methods of its type. The stack must be that of a call on a fake.
// Only a fake calls package sched, so a user's frame that does is in the fake.
func dropUserFakeFrames(frames []site.Site) []site.Site {
	i := findUserFrame(frames)
	if i < 1 || frames[i-1].SettleDirectory() != "sched" {
		return frames
	}
	fake := frames[i]
	receiver, _, isMethod := strings.Cut(fake.Func, ").")
	remaining := slices.DeleteFunc(slices.Clone(frames), func(f site.Site) bool {
		if strings.HasSuffix(f.File, "_test.go") {
			return isMethod && strings.HasPrefix(f.Func, receiver+").")
		}
		return !strings.HasSuffix(fake.File, "_test.go") && path.Dir(f.File) == path.Dir(fake.File)
	})
	if findUserFrame(remaining) < 0 {
		return frames
	}
	return remaining
}

// dropLockFrames removes the frames of a library's lock that is written in Go, such as a
// spin lock, so that its operations are shown as the call of Lock or Unlock.
func dropLockFrames(frames []site.Site) []site.Site {
	i := findUserFrame(frames)
	if i >= 0 && frames[i].Origin() == site.Library && strings.HasSuffix(strings.ToLower(frames[i].Func), "lock") {
		return frames[i+1:]
	}
	return frames
}

// dropFramesAboveTest removes the frames of any helper that calls the test's code.
func dropFramesAboveTest(frames []site.Site) []site.Site {
	for i, f := range slices.Backward(frames) {
		if f.Origin() == site.Test {
			return frames[:i+1]
		}
	}
	return frames
}

// moduleDirectory returns the directory of the library that contains s, without its version.
func moduleDirectory(s site.Site) string {
	directory, _, _ := strings.Cut(s.File, "@v")
	return directory
}

func formatFrame(s site.Site) string { return s.ShortFunc() + " (" + s.String() + ")" }

// maxCalls limits the result of formatCalls.
const maxCalls = 8

// formatCalls lists the frames outside the framework. Of consecutive frames in libraries
// it keeps the innermost.
func formatCalls(frames []site.Site) []string {
	var calls []string
	for frames = site.Users(frames); len(frames) > 0 && len(calls) < maxCalls; {
		text, n := formatFrame(frames[0]), 1
		for n < len(frames) && frames[0].Origin() == site.Library && frames[n].Origin() == site.Library {
			n++
		}
		if n > 1 {
			text += ", under " + FormatCount(n-1, "more library frame")
		}
		calls, frames = append(calls, text), frames[n:]
	}
	return calls
}

// findLibraryFrame returns the innermost frame outside the framework, if it is in a
// library and is not caller itself. Otherwise it returns the zero value.
func findLibraryFrame(frames []site.Site, caller site.Site) site.Site {
	if i := findUserFrame(frames); i >= 0 && frames[i] != caller && frames[i].Origin() == site.Library {
		return frames[i]
	}
	return site.Site{}
}

// isDirectOperation reports whether caller made a channel or lock operation itself, and
// not through some other package.
func isDirectOperation(frames []site.Site, caller site.Site) bool {
	callees := frames[:max(slices.Index(frames, caller), 0)]
	return !slices.ContainsFunc(callees, func(f site.Site) bool { return !isPrimitiveFrame(f) })
}

// isPrimitiveFrame reports whether f is in the implementation of Go's own operations, or
// in the scheduler.
func isPrimitiveFrame(f site.Site) bool {
	if top, _, _ := strings.Cut(f.SettleDirectory(), "/"); top == "sched" || top == "sim" || top == "internal" {
		return true
	}
	return slices.ContainsFunc([]string{"runtime.", "internal/", "sync.", "sync/atomic.", "time."},
		func(prefix string) bool { return strings.HasPrefix(f.Func, prefix) })
}

// findAtomicFunction returns the name of the function of sync/atomic that caller is calling, or "".
func findAtomicFunction(frames []site.Site, caller site.Site) string {
	if i := slices.Index(frames, caller); i > 0 && strings.HasPrefix(frames[i-1].Func, "sync/atomic.") {
		return path.Ext(frames[i-1].Func)[1:]
	}
	return ""
}
