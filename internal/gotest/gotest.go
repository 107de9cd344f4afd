package gotest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	module     = "github.com/settlesim/settle"
	simPackage = module + "/sim"
	addedFile  = "settle_synctest_test.go"
)

// ToolexecFlag returns the go command's flag that routes its tools through the subcommand toolexec of the program at self.
func ToolexecFlag(self string) (string, error) {
	if strings.ContainsAny(self, `"'`) {
		return "", fmt.Errorf("the go command cannot be given a program whose path has quotes in it: %s", self)
	}
	return `-toolexec="` + self + `" toolexec`, nil
}

// Args returns the arguments of a go command that runs go test with args under full
// control. It writes into the directory scratch, and tells warnings of any tests
// whose bubbles will not be explored.
func Args(self string, args []string, scratch string, warnings io.Writer) ([]string, error) {
	c := parse(args)
	if _, ok := c.values["toolexec"]; ok {
		return nil, errors.New("full control needs -toolexec for itself; leave that flag out")
	}
	toolexec, err := ToolexecFlag(self)
	if err != nil {
		return nil, err
	}
	if os.Getenv("SIM_SYNCTEST") != "off" {
		if err := c.linkSim(scratch, warnings); err != nil {
			return nil, err
		}
	}
	return slices.Concat([]string{"test"}, c.flags(rewritten...), []string{toolexec}, c.head, c.packages, c.tail), nil
}

// A listed is what go list says of a package.
type listed struct {
	ImportPath, Name, Dir string
	Deps                  []string
	Error                 *struct{}
	DepsErrors            []struct{}
}

// list returns nothing if go list fails: go test will then say why.
func (c *commandLine) list(env []string, args ...string) (packages []listed) {
	args = slices.Concat([]string{"list"}, c.flags(listingFlags...), c.flags(listingSwitches...),
		[]string{"-e", "-json=ImportPath,Name,Dir,Deps,Error,DepsErrors"}, args)
	cmd := exec.Command("go", args...)
	cmd.Env = env
	out, _ := cmd.Output()
	for decoder := json.NewDecoder(bytes.NewReader(out)); ; {
		var p listed
		if decoder.Decode(&p) != nil {
			return packages
		}
		packages = append(packages, p)
	}
}

// env returns a variable of the go command's environment, or "".
func (c *commandLine) env(name string) string {
	out, _ := exec.Command("go", slices.Concat([]string{"env"}, c.flags("C"), []string{name})...).Output()
	return strings.TrimSpace(string(out))
}

// offline returns the environment for a go command that must ask no server.
func offline() []string { return append(os.Environ(), "GOPROXY=off", "GONOPROXY=none") }

// findsSim reports whether the module can build sim. It downloads only what go.mod requires.
func (c *commandLine) findsSim() bool {
	sound := func(found []listed) bool {
		return len(found) == 1 && found[0].Error == nil && len(found[0].DepsErrors) == 0
	}
	return sound(c.list(offline(), simPackage)) || sound(c.list(nil, "-m", module)) && sound(c.list(nil, simPackage))
}

// inModuleCache spares the usual case a call of the go command.
func (c *commandLine) inModuleCache(dir string) bool {
	return strings.Contains(dir, "@v") && strings.HasPrefix(dir, c.env("GOMODCACHE")+string(filepath.Separator))
}

// bubbled returns the packages whose tests use synctest and do not link sim.
func (c *commandLine) bubbled() (found []listed) {
	all := c.list(nil, append([]string{"-test"}, c.packages...)...)
	needy := map[string]bool{}
	for _, p := range all {
		if tested, ok := strings.CutSuffix(p.ImportPath, ".test"); ok && p.Name == "main" {
			links := func(path string) bool {
				return slices.ContainsFunc(p.Deps, func(dep string) bool { return dep == path || strings.HasPrefix(dep, path+" [") })
			}
			needy[tested] = links("testing/synctest") && !links(simPackage)
		}
	}
	return slices.DeleteFunc(all, func(p listed) bool { return !needy[p.ImportPath] })
}

// linkSim adds a file that imports sim to each package that needs one.
func (c *commandLine) linkSim(scratch string, warnings io.Writer) error {
	packages := c.bubbled()
	if len(packages) == 0 {
		return nil
	}
	inherited := parse(splitWords(c.env("GOFLAGS")))
	for _, name := range []string{"modfile", "overlay"} { // Our values for these would override those in GOFLAGS.
		if _, isGiven := c.values[name]; !isGiven && inherited.values[name] != "" {
			c.values[name] = inherited.values[name]
		}
	}
	skip := func(p listed, why string) {
		_, _ = fmt.Fprintf(warnings, "settle: the synctest tests of %s run once, and are not explored: %s\n", p.ImportPath, why)
	}
	if !c.findsSim() && !c.lendSettle(scratch) {
		for _, p := range packages {
			skip(p, "this module does not have Settle; run: go get -tool github.com/settlesim/settle/cmd/settle")
		}
		return nil
	}
	overlay, err := c.readOverlay()
	if err != nil {
		return err
	}
	for i, p := range packages {
		if c.inModuleCache(p.Dir) {
			skip(p, "the go command allows no overlay in the module cache")
			continue
		}
		file := filepath.Join(scratch, fmt.Sprintf("%d.go", i))
		if err := os.WriteFile(file, fmt.Appendf(nil, "package %s_test\n\nimport _ %q\n", p.Name, simPackage), 0o666); err != nil {
			return err
		}
		overlay.Replace[filepath.Join(p.Dir, addedFile)] = file
		if p.ImportPath == "command-line-arguments" {
			dir, _ := filepath.Split(c.packages[0])
			c.packages = append(c.packages, dir+addedFile)
		}
	}
	data, err := json.Marshal(overlay)
	if err != nil {
		return err
	}
	c.values["overlay"] = filepath.Join(scratch, "overlay.json")
	return os.WriteFile(c.values["overlay"], data, 0o666)
}

type overlay struct{ Replace map[string]string }

// readOverlay returns the user's own overlay, which ours has to include.
func (c *commandLine) readOverlay() (overlay, error) {
	o := overlay{Replace: map[string]string{}}
	path := c.values["overlay"]
	if path == "" {
		return o, nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.values["C"], path)
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &o)
	}
	if err != nil {
		return o, fmt.Errorf("cannot read the overlay: %w", err)
	}
	if o.Replace == nil {
		o.Replace = map[string]string{}
	}
	return o, nil
}
