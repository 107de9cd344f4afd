package executor

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A CheckID identifies one search in a test binary.
type CheckID struct {
	Test  string // Test is the name that testing.T.Name returns.
	Index int    // Index counts the searches that the test made before this one.
}

// String returns the name of the test, followed by "~2" for its second search, and so on.
func (id CheckID) String() string {
	if id.Index == 0 {
		return id.Test
	}
	return fmt.Sprintf("%s~%d", id.Test, id.Index+1)
}

// FormatRunPattern returns the value of -run that selects only the test.
func (id CheckID) FormatRunPattern() string {
	parts := strings.Split(id.Test, "/")
	for i, part := range parts {
		parts[i] = "^" + regexp.QuoteMeta(part) + "$"
	}
	return strings.Join(parts, "/")
}

// ListTestFlags returns, as arguments, the flags that were set and that the test itself defines,
// together with those of package testing that are named in included.
func ListTestFlags(included ...string) (arguments []string) {
	flag.Visit(func(f *flag.Flag) {
		if slices.Contains(included, f.Name) || !strings.HasPrefix(f.Name, "test.") && !strings.HasPrefix(f.Name, "sim.") {
			arguments = append(arguments, "-"+f.Name+"="+f.Value.String())
		}
	})
	return arguments
}
