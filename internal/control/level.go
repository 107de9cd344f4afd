package control

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/control/launch"
	"github.com/settlesim/settle/internal/rt"
)

const settlePackage = "github.com/settlesim/settle/cmd/settle"

// Explain returns whole sentences that say why this process is under plain control
// and how to get full control. Under full control it returns "".
func Explain() string {
	if rt.Patched() {
		return ""
	}
	return "Plain control is in use because " + getFallbackReason()
}

// ExploresSynctest reports whether the user asked for synctest.Test to be explored,
// with settle test or the flags that settle goflags prints.
func ExploresSynctest() bool { return launch.GetBuildKind() == launch.ExplicitBuild }

// ReplayCommand returns the leading words, unquoted, of a shell command that builds
// and runs this test as it was built this time. The caller appends -run and the package.
func ReplayCommand() []string {
	words := []string{"go", "test"}
	switch {
	case ExploresSynctest() && os.Getenv("SIM_SYNCTEST") != "off":
		words = append(findSettleCommand(), "test")
	case launch.GetRequestedLevel() == launch.Plain:
		words = []string{launch.Variable + "=plain", "go", "test"}
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			switch setting.Key {
			case "-tags", "-gcflags", "-ldflags", "-asmflags":
				words = append(words, setting.Key+"="+setting.Value)
			case "-race", "-asan", "-msan":
				words = append(words, setting.Key)
			}
		}
	}
	return append(words, getModuleFlags()...)
}

// getModuleFlags returns the flags of go test that build information omits, with absolute paths.
func getModuleFlags() (flags []string) {
	// settle test passes temporary files in these flags.
	if ExploresSynctest() || !slices.Contains(os.Args, launch.GoTestArgument) {
		return nil
	}
	command := launch.FindGoCommand(os.Getppid())
	for _, flag := range command.GetModuleFlags() {
		if name, path, _ := strings.Cut(flag, "="); name != "-mod" && path != "" && !filepath.IsAbs(path) {
			flag = name + "=" + filepath.Join(command.Directory, path)
		}
		flags = append(flags, flag)
	}
	return flags
}

// findSettleCommand returns the words that run settle: as the module's tool if it is
// one, and otherwise from the version of Settle that the module requires.
func findSettleCommand() []string {
	for directory, _ := os.Getwd(); ; directory = filepath.Dir(directory) {
		module, err := os.ReadFile(filepath.Join(directory, "go.mod"))
		if err == nil && !strings.Contains(string(module), settlePackage) {
			return []string{"go", "run", settlePackage}
		}
		if err == nil || directory == filepath.Dir(directory) {
			return []string{"go", "tool", "settle"}
		}
	}
}
