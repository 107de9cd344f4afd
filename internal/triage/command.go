package triage

import (
	"fmt"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/settlesim/settle/internal/control"
	"github.com/settlesim/settle/internal/executor"
)

func (t *Triage) formatReplayCommand(path string) string {
	return t.formatCommand("-sim.replay=" + filepath.ToSlash(path))
}

// FormatSeedCommand returns the command that repeats the search up to the run with that number,
// with any further flags. It returns "" for a search without a store, which reads no flags.
func (t *Triage) FormatSeedCommand(runNumber int, flags ...string) string {
	if t.Store == nil {
		return ""
	}
	searchFlags := []string{fmt.Sprintf("-sim.seed=%d", t.Seed), fmt.Sprintf("-sim.runs=%d", runNumber)}
	if t.Shard.IsPartial() {
		searchFlags = append(searchFlags, "-sim.shard="+t.Shard.String())
	}
	return t.formatCommand(append(searchFlags, flags...)...)
}

// formatCommand returns a shell command that builds and runs the test as it was this time.
func (t *Triage) formatCommand(flags ...string) string {
	words := append(control.ReplayCommand(), "-run", t.Check.FormatRunPattern(), GetPackagePath())
	for _, argument := range executor.ListTestFlags("test.short") {
		words = append(words, "-"+strings.TrimPrefix(argument[1:], "test."))
	}
	words = append(words, flags...)
	for i, word := range words {
		words[i] = quoteForShell(word)
	}
	return strings.Join(words, " ")
}

// GetPackagePath returns the import path of the package under test, which identifies it from any
// directory of its module. It returns "." if the package has none.
func GetPackagePath() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		if path, ok := strings.CutSuffix(info.Path, ".test"); ok && path != "command-line-arguments" {
			return path
		}
	}
	return "."
}

var safeShellWord = regexp.MustCompile(`^[A-Za-z0-9_./=+%-]+$`)

func quoteForShell(word string) string {
	if safeShellWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
