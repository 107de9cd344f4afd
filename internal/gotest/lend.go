package gotest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// lendSettle serves a settle that was installed apart from the module under test.
// It points the go command at a copy of go.mod that also requires the source from
// which this program was built, and reports whether that works.
func (c *commandLine) lendSettle(scratch string) bool {
	goMod := c.env("GOMOD")
	_, self, _, _ := runtime.Caller(0)
	source := filepath.Join(self, "..", "..", "..")
	mod, modErr := os.ReadFile(goMod)
	ourSums, sumErr := os.ReadFile(filepath.Join(source, "go.sum"))
	if modErr != nil || sumErr != nil || !filepath.IsAbs(source) || c.values["modfile"] != "" {
		return false
	}
	theirSums, _ := os.ReadFile(strings.TrimSuffix(goMod, ".mod") + ".sum") // a module with no dependencies has none
	mod = fmt.Appendf(mod, "\nrequire %s v0.0.0\n\nreplace %s => %q\n", module, module, source)
	copied := filepath.Join(scratch, "go.mod")
	if os.WriteFile(copied, mod, 0o666) != nil || os.WriteFile(filepath.Join(scratch, "go.sum"), append(ourSums, theirSums...), 0o666) != nil {
		return false
	}
	c.values["modfile"] = copied
	// The first call downloads what sim needs, and the second records it. That one
	// would also ask a proxy about Settle itself, if it were let.
	c.list(nil, "-mod=mod", simPackage)
	complete := exec.Command("go", slices.Concat([]string{"get"}, c.flags("C", "modfile"), []string{simPackage + "@v0.0.0"})...)
	complete.Env = offline()
	if complete.Run() != nil || !c.findsSim() {
		delete(c.values, "modfile")
		return false
	}
	return true
}
