package testinfo

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/site"
)

// Sources is the text of all the test files of a package, whatever their build constraints.
// It is empty if they are not available.
type Sources string

// ReadSources reads the test files in the directory.
func ReadSources(directory string) Sources {
	var text strings.Builder
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), "_test.go") {
			data, _ := os.ReadFile(filepath.Join(directory, entry.Name()))
			text.Write(data)
		}
	}
	return Sources(text.String())
}

// DeclaresTest reports whether there is a function with that name.
func (s Sources) DeclaresTest(name string) bool {
	return s.matches(`\bfunc\s+` + regexp.QuoteMeta(name) + `\s*\(`)
}

// MentionsSubtest reports whether a string literal, or a method of a suite, could name that subtest.
func (s Sources) MentionsSubtest(name string) bool {
	return s.matches("[\"`/]"+strings.ReplaceAll(regexp.QuoteMeta(name), "_", "[_ ]")+"[\"`/]") || strings.Contains(string(s), ") "+name+"(")
}

func (s Sources) matches(pattern string) bool {
	matched, _ := regexp.MatchString(pattern, string(s)) // The only error is a name that is not UTF-8.
	return matched
}

// IsInUnorderedLoop reports whether any of the frames is in the body of a range statement whose
// order may differ between processes. A file that is not at its path is looked for in directory.
func IsInUnorderedLoop(frames []site.Site, directory string) (inLoop, known bool) {
	known = true
	for _, frame := range site.Users(frames) {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, frame.File, nil, parser.SkipObjectResolution)
		if err != nil {
			file, err = parser.ParseFile(files, filepath.Join(directory, filepath.Base(frame.File)), nil, parser.SkipObjectResolution)
		}
		if err != nil {
			known = false
			continue
		}
		if slices.ContainsFunc(listEnclosingRanges(files, file, frame.Line), func(e ast.Expr) bool { return !isOrdered(file, e) }) {
			return true, true
		}
	}
	return false, known
}

// listEnclosingRanges returns the operands of the range statements around a line, within its function.
func listEnclosingRanges(files *token.FileSet, file *ast.File, line int) (operands []ast.Expr) {
	for node := range ast.Preorder(file) {
		if first, last := files.Position(node.Pos()).Line, files.Position(node.End()).Line; first <= line && line <= last {
			switch node := node.(type) {
			case *ast.RangeStmt:
				operands = append(operands, node.X)
			case *ast.FuncLit:
				if first < line { // A function that begins on the line may be an argument of the call.
					operands = nil
				}
			}
		}
	}
	return operands
}

// isOrdered reports whether the operand is a number or a slice literal, or a variable that the file
// only ever sets to one.
func isOrdered(file *ast.File, operand ast.Expr) bool {
	variable, ok := operand.(*ast.Ident)
	if !ok {
		return isOrderedLiteral(operand)
	}
	var values []ast.Expr
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.AssignStmt:
			if name, ok := node.Lhs[0].(*ast.Ident); ok && name.Name == variable.Name {
				values = append(values, node.Rhs[0])
			}
		case *ast.ValueSpec:
			if node.Names[0].Name == variable.Name {
				values = append(values, node.Values...)
			}
		}
	}
	return len(values) > 0 && !slices.ContainsFunc(values, func(value ast.Expr) bool { return !isOrderedLiteral(value) })
}

func isOrderedLiteral(expression ast.Expr) (ordered bool) {
	switch expression := expression.(type) {
	case *ast.BasicLit:
		ordered = true
	case *ast.CompositeLit:
		_, ordered = expression.Type.(*ast.ArrayType)
	}
	return ordered
}
