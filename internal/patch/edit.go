package patch

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
)

// An edit changes one declaration, and keeps every line where it was.
type edit struct {
	in       string // It is "f", "T" or "T.m"; "*.*" is every method that names its receiver, and "" the whole file.
	old, new string // If old is empty, new goes first in a function and last in a struct or file.
	times    int    // The text old must occur this many times.
}

// first puts statements at the start of a function.
func first(in, code string) edit { return edit{in: in, new: code + ";"} }

// field adds fields to a struct.
func field(in, code string) edit { return edit{in: in, new: code + ";"} }

// declare adds declarations to the end of the file.
func declare(code string) edit { return edit{new: code + "\n"} }

// linkRuntime declares a function that the patch adds to package runtime.
func linkRuntime(name, signature string) edit {
	return declare("//go:linkname " + name + " runtime." + name + "\nfunc " + name + signature)
}

func replace(in, old, code string) edit { return edit{in: in, old: old, new: code, times: 1} }

func before(in, anchor, code string) edit { return replace(in, anchor, code+"; "+anchor) }

// after ends code with a semicolon, because -cover may put a counter on the same line.
func after(in, anchor, code string) edit { return replace(in, anchor, anchor+"; "+code+";") }

func (e edit) occurring(times int) edit {
	e.times = times
	return e
}

// A splice replaces the bytes from start to end.
type splice struct {
	start, end int
	text       string
}

func applySplices(src string, splices []splice) (string, error) {
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for _, s := range splices {
		if s.start < done {
			return "", fmt.Errorf("two edits overlap at %q", src[s.start:s.end])
		}
		out.WriteString(src[done:s.start])
		out.WriteString(s.text)
		done = s.end
	}
	return out.String() + src[done:], nil
}

// parse leaves errors to the compiler, which may know a newer Go than this program does.
func parse(src string, mode parser.Mode) *ast.File {
	file, _ := parser.ParseFile(token.NewFileSet(), "", src, mode|parser.AllErrors)
	return file
}

// applyEdits fails unless every edit finds exactly what it expects.
func applyEdits(src string, edits []edit) (string, error) {
	file := parse(src, parser.SkipObjectResolution)
	var splices []splice
	var problems []error
	for _, e := range edits {
		regions := e.regions(file)
		if len(regions) == 0 {
			problems = append(problems, fmt.Errorf("%s is not declared", e.in))
		}
		for _, r := range regions {
			found := e.splices(src, r)
			if e.old != "" && len(found) != e.times {
				problems = append(problems, fmt.Errorf("%s has %q %d times, expected %d", cmp.Or(e.in, "the file"), e.old, len(found), e.times))
			}
			splices = append(splices, found...)
		}
	}
	if len(problems) > 0 {
		return "", errors.Join(problems...)
	}
	return applySplices(src, splices)
}

// A region is the inside of a declaration, and the offset in it for new code.
type region struct{ start, end, insert int }

func (e edit) regions(file *ast.File) (regions []region) {
	offset := func(p token.Pos) int { return int(p - file.FileStart) }
	if e.in == "" {
		return []region{{0, offset(file.FileEnd), offset(file.FileEnd)}}
	}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			if n.Body != nil && (e.in == funcName(n) || e.in == "*.*" && n.Recv.NumFields() == 1 && len(n.Recv.List[0].Names) == 1) {
				start := offset(n.Body.Lbrace) + 1
				regions = append(regions, region{start, offset(n.Body.Rbrace), start})
			}
			return false
		case *ast.TypeSpec:
			if s, ok := n.Type.(*ast.StructType); ok && e.in == n.Name.Name {
				end := offset(s.Fields.Closing)
				regions = append(regions, region{offset(s.Fields.Opening) + 1, end, end})
			}
		}
		return true
	})
	return regions
}

func (e edit) splices(src string, r region) (splices []splice) {
	if e.old == "" {
		return []splice{{r.insert, r.insert, e.new}}
	}
	for at := r.start; ; {
		i := strings.Index(src[at:r.end], e.old)
		if i < 0 {
			return splices
		}
		at += i + len(e.old)
		splices = append(splices, splice{at - len(e.old), at, e.new})
	}
}

func funcName(f *ast.FuncDecl) string {
	if f.Recv == nil || len(f.Recv.List) == 0 {
		return f.Name.Name
	}
	for n := range ast.Preorder(f.Recv.List[0].Type) {
		if receiver, ok := n.(*ast.Ident); ok {
			return receiver.Name + "." + f.Name.Name
		}
	}
	return f.Name.Name
}
