// Package site finds the user's file and line in a call stack.
package site

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"

	"github.com/settlesim/settle/internal/digest"
)

// A Site is a line of source code. The zero value is an unknown one.
type Site struct {
	Func string
	File string
	Line int
}

// String returns "file.go:12", or "" for an unknown site.
func (s Site) String() string {
	if s.File == "" {
		return ""
	}
	return path.Base(s.File) + ":" + strconv.Itoa(s.Line)
}

// ShortFunc returns the function's name without its import path.
func (s Site) ShortFunc() string {
	name := majorVersion.ReplaceAllString(s.Func, ".")
	return name[strings.LastIndexByte(name, '/')+1:]
}

var majorVersion = regexp.MustCompile(`/v\d+\.`)

// Key identifies the site in any build of the same source.
func (s Site) Key() uint64 { return uint64(digest.Sum(0).Text(path.Base(s.File)).Int(s.Line)) }

// A Stack is a list of return addresses, innermost first.
type Stack []uintptr

// Capture returns the caller's stack.
func Capture() Stack {
	const maxDepth = 512 // An SDK's middleware alone can take a hundred frames.
	var pcs [maxDepth]uintptr
	return append(Stack(nil), pcs[:runtime.Callers(2, pcs[:])]...)
}

// Frames resolves the stack.
func (s Stack) Frames() []Site {
	var sites []Site
	for frames, more := runtime.CallersFrames(s), len(s) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		sites = append(sites, Site{Func: f.Function, File: f.File, Line: f.Line})
	}
	return sites
}

// An Origin says whose code a site is. A greater one tells a reader more.
type Origin int

// The origins.
const (
	Framework  Origin = iota // Framework is the standard library, and Settle.
	Library                  // Library is a dependency.
	Test                     // Test is the user's test code.
	Production               // Production is the user's other code.
)

// Origin returns whose code the site is.
func (s Site) Origin() Origin {
	roots := sourceRoots()
	if strings.HasSuffix(s.File, "_test.go") {
		return Test
	}
	user := Production
	if strings.HasSuffix(path.Dir(s.File), "test") { // It is a package of test helpers, named like httptest.
		user = Test
	}
	if rest, ok := strings.CutPrefix(s.File, roots.settle); ok {
		if strings.Contains(rest, "examples/") {
			return user
		}
		return Framework
	}
	switch first, _, _ := strings.Cut(s.File, "/"); {
	case s.File == "" || s.File[0] == '<' || s.File == "_testmain.go":
		return Framework
	case roots.std != "" && strings.HasPrefix(s.File, roots.std):
		return Framework
	case strings.Contains(s.File, "@v"):
		return Library
	case roots.std == "" && !strings.Contains(first, ".") && !strings.HasPrefix(s.File, roots.main):
		return Framework // Under -trimpath the standard library has no prefix.
	}
	return user
}

// SettleDirectory returns the directory of s relative to the root of Settle's module, as in
// "sched" or "internal/engine". It returns "" unless s is in Settle's own code.
func (s Site) SettleDirectory() string {
	if relative, ok := strings.CutPrefix(s.File, sourceRoots().settle); ok && s.Origin() == Framework {
		return path.Dir(relative)
	}
	return ""
}

// Best returns the innermost of the frames with the greatest origin, counting
// no origin as greater than limit. It never returns a framework frame.
func Best(frames []Site, limit Origin) Site {
	best, rank := Site{}, Framework
	for _, f := range frames {
		if o := min(f.Origin(), limit); o > rank {
			best, rank = f, o
		}
	}
	return best
}

// Users returns the frames that are outside the framework.
func Users(frames []Site) []Site {
	var users []Site
	for _, f := range frames {
		if f.Origin() > Framework {
			users = append(users, f)
		}
	}
	return users
}

// InGOROOT reports whether dir is in the source of the standard library.
func InGOROOT(dir string) bool {
	if module, err := os.ReadFile(filepath.Join(dir, "go.mod")); err == nil {
		return bytes.HasPrefix(module, []byte("module std\n")) || bytes.HasPrefix(module, []byte("module cmd\n"))
	}
	return filepath.Dir(dir) != dir && InGOROOT(filepath.Dir(dir))
}

type roots struct{ std, settle, main string }

var sourceRoots = sync.OnceValue(func() roots {
	pc := reflect.ValueOf(strings.Clone).Pointer()
	std, _ := runtime.FuncForPC(pc).FileLine(pc)
	_, self, _, _ := runtime.Caller(0)
	r := roots{
		std:    strings.TrimSuffix(std, "strings/clone.go"),
		settle: path.Dir(path.Dir(path.Dir(self))) + "/",
		main:   "command-line-arguments/",
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Path != "" {
		r.main = info.Main.Path + "/"
	}
	return r
})
