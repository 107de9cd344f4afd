// Package goroutine identifies goroutines and reads their states, on
// the stock runtime.
package goroutine

import (
	"runtime"
	"strconv"
	"strings"

	"github.com/settlesim/settle/internal/site"
)

// Info is one goroutine of a stack dump.
type Info struct {
	ID      int
	State   string // It is the runtime's term, such as "running" or "chan receive".
	Durable bool   // Only its own synctest bubble can wake it.
	Bubble  int    // It is 0 outside any bubble.
	Frames  []site.Site
	Creator site.Site // It is the go statement.
}

// IsRunning reports whether the goroutine is using a CPU or is queued for one.
func (g Info) IsRunning() bool {
	return g.State == "running" || g.State == "runnable" || g.State == "preempted" ||
		g.State == "copystack" || g.State == "semacquire" || strings.HasPrefix(g.State, "GC ")
}

// IsWaitingForLock reports whether the goroutine waits for a sync.Mutex or RWMutex.
func (g Info) IsWaitingForLock() bool {
	return strings.HasPrefix(g.State, "sync.Mutex") || strings.HasPrefix(g.State, "sync.RWMutex")
}

// ID returns the number of the calling goroutine. It costs microseconds.
func ID() int { return readHeader().ID }

// Bubble returns the number of the caller's synctest bubble, or 0.
func Bubble() int { return readHeader().Bubble }

func readHeader() Info {
	var buf [96]byte
	line, _, _ := strings.Cut(string(buf[:runtime.Stack(buf[:], false)]), "\n")
	return parseHeader(line)
}

// Self describes the calling goroutine.
func Self() Info { return parseDump(dumpStacks(false))[0] }

// All describes every goroutine, the caller first. It stops the world.
func All() []Info { return parseDump(dumpStacks(true)) }

// Split separates the goroutines of one bubble from the rest.
func Split(all []Info, bubble int) (inside, outside []Info) {
	for _, g := range all {
		if bubble != 0 && g.Bubble == bubble {
			inside = append(inside, g)
		} else {
			outside = append(outside, g)
		}
	}
	return inside, outside
}

func dumpStacks(all bool) string {
	size := 4 << 10
	if all {
		size *= runtime.NumGoroutine()
	}
	for ; ; size *= 2 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, all); n < size {
			return string(buf[:n])
		}
	}
}

func parseDump(dump string) []Info {
	var all []Info
	for block := range strings.SplitSeq(dump, "\n\n") {
		header, body, _ := strings.Cut(block, "\n")
		g := parseHeader(header)
		function := ""
		for line := range strings.SplitSeq(body, "\n") {
			location, indented := strings.CutPrefix(line, "\t")
			if !indented {
				function = line
				continue
			}
			if creator, ok := strings.CutPrefix(function, "created by "); ok {
				creator, _, _ = strings.Cut(creator, " in goroutine ")
				g.Creator = parseFrame(creator, location)
				break // The stacks of its ancestors follow.
			}
			if args := strings.LastIndexByte(function, '('); args > 0 {
				function = function[:args]
			}
			g.Frames = append(g.Frames, parseFrame(function, location))
		}
		all = append(all, g)
	}
	return all
}

// parseHeader reads "goroutine 7 [chan receive (durable), synctest bubble 1]:".
func parseHeader(header string) Info {
	var g Info
	g.ID = parseLeadingInt(strings.TrimPrefix(header, "goroutine "))
	_, status, _ := strings.Cut(header, "[")
	if _, bubble, ok := strings.Cut(status, ", synctest bubble "); ok {
		g.Bubble = parseLeadingInt(bubble)
	}
	if end := strings.IndexAny(status, ",]"); end >= 0 {
		status = status[:end]
	}
	status, _, _ = strings.Cut(status, " labels:")
	status = strings.TrimSuffix(status, " (scan)")
	g.State, g.Durable = strings.CutSuffix(status, " (durable)")
	return g
}

// parseFrame reads "/dir/file.go:12 +0x1d".
func parseFrame(function, location string) site.Site {
	location, _, _ = strings.Cut(location, " +0x")
	file, line, found := strings.CutLast(location, ":")
	if !found {
		return site.Site{Func: function}
	}
	return site.Site{Func: function, File: file, Line: parseLeadingInt(line)}
}

func parseLeadingInt(s string) int {
	n, _ := strconv.Atoi(s[:len(s)-len(strings.TrimLeft(s, "0123456789"))])
	return n
}
