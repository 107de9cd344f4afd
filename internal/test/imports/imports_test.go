// Package imports_test enforces the import rules of docs/architecture.md.
package imports_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

const modulePrefix = "github.com/settlesim/settle/"

// A rule lists the packages of this module that some packages may import, besides the leaves
// if allowsLeaves is set. A name in packages includes its subdirectories, and the first match applies.
type rule struct {
	packages     []string
	allowed      []string
	allowsLeaves bool
}

// The leaves are values and utilities that know nothing of a run.
var leaves = strings.Fields("internal/record internal/digest internal/site internal/safefile internal/goroutine")

func listRules() []rule {
	list := strings.Fields
	const (
		formats = "internal/history internal/shrink internal/report internal/timeline "
		public  = "sim sched fakeclock fakequeue outbox simsql simsql/sqltext simnet simhttp "
	)
	return []rule{
		{leaves, nil, true},
		{list(formats), list(formats), true},
		{list("internal/engine/full"), list("internal/engine internal/rt"), true},
		{list("internal/engine"), list("internal/engine"), true},
		{list("internal/strategy"), nil, true},
		{list("internal/executor"), list(formats + "internal/executor internal/engine internal/strategy internal/control"), true},
		{list("internal/triage"), list(formats + "internal/executor internal/strategy internal/control"), true},
		{list("internal/search"), list(formats + "internal/executor internal/strategy internal/triage"), true},
		{list("adapters/examples"), list(public + "examples/booking"), false},
		{list("simnet simhttp"), list(public + "internal/socket"), false},
		{list("fakeclock fakequeue outbox simsql adapters"), list(public), false},
	}
}

// findViolations returns each import of a non-test file that a rule forbids, and the names in the rules that matched no file.
func findViolations(t *testing.T, tree fs.FS) (violations, unmatched []string) {
	t.Helper()
	rules := listRules()
	for _, r := range rules {
		unmatched = append(unmatched, r.packages...)
	}
	err := fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		containsFile := func(directory string) bool { return strings.HasPrefix(name, directory+"/") }
		index := slices.IndexFunc(rules, func(r rule) bool { return slices.ContainsFunc(r.packages, containsFile) })
		if index < 0 {
			return nil
		}
		unmatched = slices.DeleteFunc(unmatched, containsFile)
		for _, imported := range listModuleImports(t, tree, name) {
			isAllowed := slices.Contains(rules[index].allowed, imported) || rules[index].allowsLeaves && slices.Contains(leaves, imported)
			if !isAllowed && !strings.HasPrefix(imported, "adapters/") {
				violations = append(violations, name+" imports "+imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return violations, unmatched
}

func listModuleImports(t *testing.T, tree fs.FS, name string) (imports []string) {
	t.Helper()
	source, err := fs.ReadFile(tree, name)
	if err != nil {
		t.Fatal(err)
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value) // The parser has checked the literal.
		if relative, found := strings.CutPrefix(importPath, modulePrefix); found {
			imports = append(imports, relative)
		}
	}
	return imports
}

func TestPackagesKeepTheImportRules(t *testing.T) {
	violations, unmatched := findViolations(t, os.DirFS("../../.."))
	for _, violation := range violations {
		t.Error(violation)
	}
	if len(unmatched) > 0 {
		t.Errorf("the rules name packages that do not exist: %v", unmatched)
	}
}

func TestForbiddenImportsAreFound(t *testing.T) {
	for directory, imported := range map[string]string{
		"internal/report":       "internal/engine",
		"internal/engine/plain": "internal/rt",
		"internal/search":       "sim",
		"fakequeue":             "internal/record",
	} {
		tree := fstest.MapFS{directory + "/a.go": {Data: []byte("package a\nimport _ " + strconv.Quote(modulePrefix+imported))}}
		if violations, _ := findViolations(t, tree); len(violations) != 1 {
			t.Errorf("%s imports %s: violations=%v, expected one", directory, imported, violations)
		}
	}
}
