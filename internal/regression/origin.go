package regression

import (
	"errors"
	"fmt"
	"go/ast"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// An Origin is the test function that a history came from.
type Origin struct {
	Func          string
	Package       string // Package is the name in its file's package clause.
	Constraint    string // Constraint is that file's build constraint.
	declaredNames map[string]bool
}

// FindOrigin looks in dir for the function of a test, which may be a subtest.
func FindOrigin(dir, test string) (Origin, error) {
	name := test[:strings.IndexAny(test+"/", "/~")]
	switch {
	case name == "":
		return Origin{}, errors.New(`the history does not name its "test"`)
	case strings.HasPrefix(name, "Fuzz"):
		return Origin{}, fmt.Errorf(`%s is a fuzz test, which a test cannot call; give its scenario to sim.Check in a test, and put that test's name in the history's "test"`, name)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return Origin{}, err
	}
	o := Origin{declaredNames: map[string]bool{}}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".go") {
			continue
		}
		// A file that does not parse, such as the one that the output is going to, is no reason to stop.
		file, _ := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, entry.Name()), nil, parser.ParseComments|parser.SkipObjectResolution)
		if file == nil {
			continue
		}
		o.addDeclaredNames(file)
		if strings.HasSuffix(entry.Name(), "_test.go") && declaresFunc(file, name) {
			o.Func, o.Package, o.Constraint = name, file.Name.Name, findBuildConstraint(file)
		}
	}
	if o.Func == "" {
		return o, fmt.Errorf("there is no func %s in %s; name the directory of its package with -C", name, dir)
	}
	return o, nil
}

func declaresFunc(file *ast.File, name string) bool {
	return slices.ContainsFunc(file.Decls, func(declaration ast.Decl) bool {
		f, ok := declaration.(*ast.FuncDecl)
		return ok && f.Recv == nil && f.Name.Name == name
	})
}

// addDeclaredNames records the names that file declares in its package's scope.
func (o *Origin) addDeclaredNames(file *ast.File) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.File, *ast.GenDecl:
			return true
		case *ast.FuncDecl:
			if node.Recv == nil {
				o.declaredNames[node.Name.Name] = true
			}
		case *ast.TypeSpec:
			o.declaredNames[node.Name.Name] = true
		case *ast.ValueSpec:
			for _, name := range node.Names {
				o.declaredNames[name.Name] = true
			}
		}
		return false
	})
}

func findBuildConstraint(file *ast.File) string {
	for _, group := range file.Comments {
		for _, c := range group.List {
			if expression, err := constraint.Parse(c.Text); err == nil && c.Pos() < file.Package && constraint.IsGoBuild(c.Text) {
				return expression.String()
			}
		}
	}
	return ""
}

// FreeName returns a name for a regression test that the package does not have.
func (o Origin) FreeName() string { return o.findUnusedName(o.Func + "Regression") }

// findUnusedName returns base, with a number after it if the package declares that name.
func (o Origin) findUnusedName(base string) string {
	name := base
	for n := 2; o.declaredNames[name]; n++ {
		name = base + strconv.Itoa(n)
	}
	return name
}
