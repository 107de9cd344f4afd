package patch

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Rewrite returns the arguments with which the go command's call of a tool builds
// with the patch. It writes the files that it changes next to the tool's output.
func (t Toolchain) Rewrite(tool string, args []string) ([]string, error) {
	if !isCompiler(tool) {
		return args, nil
	}
	if len(args) > 0 && strings.HasPrefix(args[0], "@") {
		return nil, errors.New("the go command passed the compiler's arguments in a file, which the runtime patch cannot read")
	}
	c := compilation{args: slices.Clone(args), pkg: flagValue(args, "-p"), dir: filepath.Join(filepath.Dir(flagValue(args, "-o")), "settle")}
	var err error
	if slices.Contains(args, "-std") {
		t.Version = flagValue(args, "-goversion")
		err = c.patchStd(t)
	} else {
		err = c.change(func(_, src string) (string, error) { return renameAtomics(src), nil })
	}
	return c.args, err
}

// AsksVersion reports whether the go command is asking the compiler for the version
// that goes into its cache keys, which it does before it builds anything.
func AsksVersion(tool string, args []string) bool {
	return isCompiler(tool) && slices.Equal(args, []string{"-V=full"})
}

// MarkVersion returns the compiler's answer to that, with the patch in it.
func MarkVersion(answer string) string { return strings.TrimSpace(answer) + " settle=" + hashPatch() }

func isCompiler(tool string) bool {
	return strings.TrimSuffix(filepath.Base(tool), ".exe") == "compile"
}

func flagValue(args []string, name string) string {
	if i := slices.Index(args, name); i >= 0 && i+1 < len(args) {
		return args[i+1]
	}
	return ""
}

// A compilation is one call of the compiler.
type compilation struct {
	args []string
	pkg  string
	dir  string // The edited files are written here.
}

func (c *compilation) patchStd(t Toolchain) error {
	pending := map[string][]edit{}
	for name, list := range edits() {
		if path.Dir(name) == c.pkg {
			pending[path.Base(name)] = list
		}
	}
	if len(pending) == 0 {
		return nil
	}
	err := c.change(func(name, src string) (string, error) {
		name = strings.Replace(name, ".cover.go", ".go", 1)
		list, ok := pending[name]
		if !ok {
			return src, nil
		}
		delete(pending, name)
		return applyEdits(src, list)
	})
	for name := range pending {
		err = errors.Join(err, fmt.Errorf("%s/%s is not part of this build", c.pkg, name))
	}
	if err != nil {
		return t.mismatch(err)
	}
	for name, src := range listAddedFiles(c.pkg) {
		written, err := c.write(filepath.Join(t.Root, "src", c.pkg, "settle_"+name), src)
		if err != nil {
			return err
		}
		c.args = append(c.args, written)
	}
	return nil
}

// listAddedFiles yields the base name and text of each file that the patch adds to the standard package pkg.
func listAddedFiles(pkg string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		dir := path.Join("goroot", pkg)
		for name, src := range readFiles(added, dir) {
			if path.Dir(name) == dir && !yield(path.Base(name), src) {
				return
			}
		}
		if slices.Contains(constantPackages, pkg) {
			yield("constants.go", "package "+pkg+"\n"+formatConstants())
		}
	}
}

// change gives the compiler what edit makes of each of its source files.
func (c *compilation) change(edit func(name, src string) (string, error)) error {
	for i := len(c.args) - 1; i >= 0 && strings.HasSuffix(c.args[i], ".go"); i-- {
		original := c.args[i]
		src, err := os.ReadFile(original)
		if err != nil {
			return err
		}
		changed, err := edit(filepath.Base(original), string(src))
		if err == nil && changed != string(src) {
			c.args[i], err = c.write(original, changed)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", original, err)
		}
	}
	return nil
}

// write saves src under the same base name as original, to which stacks and debuggers will point.
func (c *compilation) write(original, src string) (string, error) {
	original, err := filepath.Abs(original)
	if err != nil {
		return "", err
	}
	if strings.ContainsAny(original, "\r\n") {
		return "", fmt.Errorf("%q cannot be named in a line directive", original)
	}
	if err := os.MkdirAll(c.dir, 0o777); err != nil {
		return "", err
	}
	name := filepath.Join(c.dir, filepath.Base(original))
	return name, os.WriteFile(name, []byte("//line "+original+":1:1\n"+strings.TrimPrefix(src, "\ufeff")), 0o666)
}

// readFiles yields the name and text of each embedded file under dir.
func readFiles(tree embed.FS, dir string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		_ = fs.WalkDir(tree, dir, func(name string, _ fs.DirEntry, _ error) error {
			if data, err := tree.ReadFile(name); err == nil && !yield(name, string(data)) {
				return fs.SkipAll
			}
			return nil
		})
	}
}
