package patch

import (
	"go/ast"
	"regexp"
	"strconv"
	"strings"
)

var atomicFunc = regexp.MustCompile(`^(Add|And|Or|CompareAndSwap|Load|Store|Swap)(Int32|Int64|Uint32|Uint64|Uintptr|Pointer)$`)

// coverImport is the name under which -cover imports sync/atomic for its counters.
// They must not be points, or coverage would change the schedule.
const coverImport = "_cover_atomic_"

// renameAtomics makes src use sync/atomic's SettleAddInt32 for AddInt32, and so on.
func renameAtomics(src string) string {
	if !strings.Contains(src, "sync/atomic") {
		return src
	}
	file := parse(src, 0)
	names := map[string]bool{}
	for _, spec := range file.Imports {
		switch path, _ := strconv.Unquote(spec.Path.Value); {
		case path != "sync/atomic":
		case spec.Name == nil:
			names["atomic"] = true
		case spec.Name.Name != coverImport:
			names[spec.Name.Name] = true
		}
	}
	// The parser leaves unresolved just those identifiers that no local name shadows.
	unresolved := map[*ast.Ident]bool{}
	for _, id := range file.Unresolved {
		unresolved[id] = true
	}
	var splices []splice
	for n := range ast.Preorder(file) {
		var function *ast.Ident
		switch n := n.(type) {
		case *ast.SelectorExpr:
			if pkg, ok := n.X.(*ast.Ident); ok && names[pkg.Name] && unresolved[pkg] {
				function = n.Sel
			}
		case *ast.Ident:
			if names["."] && unresolved[n] {
				function = n
			}
		}
		if function != nil && atomicFunc.MatchString(function.Name) {
			at := int(function.Pos() - file.FileStart)
			splices = append(splices, splice{at, at, "Settle"})
		}
	}
	renamed, _ := applySplices(src, splices) // insertions cannot overlap
	return renamed
}
