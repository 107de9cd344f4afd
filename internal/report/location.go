package report

import (
	"os"
	"regexp"
	"strings"

	"github.com/settlesim/settle/internal/site"
)

// A Location is a line of the user's code, or of a library's.
type Location struct {
	site.Site
	Code string `json:",omitempty"` // Code is the line itself, if its file could be read.
}

// Sources caches the lines of source files, by path.
type Sources map[string][]string

// ReadLines returns the lines of a Go file, or nil if it cannot be read, as after a
// build with -trimpath.
func (s Sources) ReadLines(file string) []string {
	lines, ok := s[file]
	if !ok && strings.HasSuffix(file, ".go") {
		if data, err := os.ReadFile(file); err == nil {
			lines = strings.Split(string(data), "\n")
		}
		s[file] = lines
	}
	return lines
}

func (s Sources) locate(at site.Site) Location {
	l := Location{Site: at}
	if lines := s.ReadLines(at.File); at.Line >= 1 && at.Line <= len(lines) {
		l.Code = strings.TrimSpace(lines[at.Line-1])
	}
	return l
}

// statement returns l.Code without its comment. It returns "" for a line that has only
// punctuation, such as the brace at which deferred calls are made.
func (l Location) statement() string {
	code := l.Code
	if before, _, found := strings.Cut(code, " //"); found && strings.Count(before, `"`)%2 == 0 {
		code = strings.TrimSpace(before)
	}
	if _, body, found := strings.Cut(code, " { "); found && strings.HasPrefix(code, "func ") {
		code = strings.TrimSuffix(body, " }")
	}
	if strings.Trim(code, "})(") == "" {
		return ""
	}
	return code
}

// functionName returns the name of the declared function that contains l, as in "Relay.Run".
func (l Location) functionName() string {
	_, name, _ := strings.Cut(nameDecoration.ReplaceAllString(l.ShortFunc(), ""), ".")
	if match := closureSuffix.FindStringIndex(name); match != nil {
		// The name of a closure begins with those of the functions that it was inlined into.
		return name[strings.LastIndexByte(name[:match[0]], '.')+1 : match[0]]
	}
	return name
}

// These match what the compiler adds to the name of a function.
var (
	nameDecoration = regexp.MustCompile(`[(*)]|\[\.\.\.\]`)
	closureSuffix  = regexp.MustCompile(`(\.func|\.gowrap|\.deferwrap|-range)\d`)
)
