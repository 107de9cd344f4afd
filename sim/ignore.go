package sim

import (
	"strings"
)

// defaultIgnoredPackages fill package-level caches on first use, with locks and atomics.
const defaultIgnoredPackages = "google.golang.org/protobuf/... github.com/golang/protobuf/... " +
	"github.com/hashicorp/go-msgpack/... github.com/ugorji/go/codec github.com/aws/smithy-go"

// IgnorePackages makes the channel, lock and atomic operations of these packages no
// scheduling points. A pattern is an import path, which may end in "/..." to include the
// packages below it.
//
// Use it for a library that fills a package-level cache on first use, as serializers do.
// Its first run differs from later ones, which can keep a failure from shrinking. Races
// inside an ignored package are not explored. The protobuf, go-msgpack, ugorji codec and
// smithy-go packages are always ignored.
func IgnorePackages(patterns ...string) Option {
	return func(s *settings) {
		for _, pattern := range patterns {
			if path := strings.TrimSuffix(pattern, "/..."); path == "" || strings.Contains(path, "...") || strings.ContainsAny(path, "* ") {
				s.addErrorf(`sim.IgnorePackages is given %q; a pattern is an import path, which may end in "/..."`, pattern)
			}
			s.ignoredFunctions = appendFunctionPrefixes(s.ignoredFunctions, pattern)
		}
	}
}

func listDefaultIgnoredFunctions() (prefixes []string) {
	for pattern := range strings.FieldsSeq(defaultIgnoredPackages) {
		prefixes = appendFunctionPrefixes(prefixes, pattern)
	}
	return prefixes
}

// appendFunctionPrefixes appends the prefixes of the names that the runtime has for the functions that pattern matches.
func appendFunctionPrefixes(prefixes []string, pattern string) []string {
	path, hasWildcard := strings.CutSuffix(pattern, "/...")
	if hasWildcard {
		prefixes = append(prefixes, path+"/")
	}
	last := strings.LastIndexByte(path, '/') + 1
	return append(prefixes, path[:last]+strings.ReplaceAll(path[last:], ".", "%2e")+".") // The linker escapes these dots.
}
