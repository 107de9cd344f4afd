package launch

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func listPackages(t *testing.T, args ...string) []string {
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Env = append(cmd.Environ(), "GOOS=linux")
	output, err := cmd.Output()
	require.NoError(t, err)
	return strings.Fields(string(output))
}

// Any other import could let os, and the user's packages after it, be initialized first.
func TestImportsAreInitializedBeforeOS(t *testing.T) {
	// strconv sorts before syscall, and imports nothing that os does not.
	allowed := slices.DeleteFunc(listPackages(t, "-deps", "os", "strconv"), func(path string) bool { return path == "os" })
	require.Subset(t, allowed, listPackages(t, "-f", `{{join .Deps " "}}`, "."))
}

func TestGetModuleFlags(t *testing.T) {
	for line, expected := range map[string][]string{
		"go test ./... --modfile a.mod -v -mod=vendor": {"-modfile=a.mod", "-mod=vendor"},
		"go -C directory test -overlay=o.json":         {"-overlay=o.json"},
		"go -C=directory test -mod":                    nil,
		"go test -args -mod=x":                         nil,
	} {
		args, ok := CutTestArgs(strings.Fields(line))
		require.True(t, ok, line)
		require.Equal(t, expected, GoCommand{Args: args}.GetModuleFlags(), line)
	}
	for _, line := range []string{"", "go", "go run test", "go -C test"} {
		_, ok := CutTestArgs(strings.Fields(line))
		require.False(t, ok, line)
	}
}
